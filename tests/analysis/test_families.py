"""With no model of the selector's own, the verdict is by one scikit-learn model of each family."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import jaxfs
from jaxfs.analysis.final_model import final_models
from jaxfs.cli.assess import assessment_fields, assessment_lines
from jaxfs.cli.output import as_json

TREES = "HistGradientBoostingClassifier"
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(500, 4)) * [1, 1e6, 1e-6, 1], columns=list("abcd"))
NUMBER = X.a + X.b / 1e6 + (X.c > 0) + RNG.normal(size=500)
HALVES = [(np.arange(250), np.arange(250, 500))]


def fixed(*positions):
    return SelectKBest(lambda X, y: np.isin(range(X.shape[1]), positions) * 1.0, k=len(positions))


def by_one(family, X, y, cv=HALVES, **options):
    return jaxfs.assess(fixed(0), X, y, cv, model=family, n_random=0, **options)


def linear(model):
    return make_pipeline(StandardScaler(), model)


@pytest.mark.parametrize(
    ("family", "y", "scoring", "same"),
    [
        ("linear", NUMBER, "r2", linear(Ridge())),
        ("linear", NUMBER.clip(-1, 1).round().astype(str), "neg_log_loss", linear(LogisticRegression())),
        ("linear", NUMBER > 2, "balanced_accuracy", linear(LogisticRegression(class_weight="balanced"))),
        ("trees", NUMBER, "r2", HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=15)),
        ("trees", NUMBER > 0, "roc_auc", HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15)),
    ],
)
def test_a_family_scores_as_its_scikit_learn_model(family, y, scoring, same):
    report = by_one(family, X, y, scoring=scoring)
    expected = [cross_val_score(same, table, y, cv=HALVES, scoring=scoring)[0] for table in (X[["a"]], X)]
    # With class weights the columns are standardised by those weights too, which may move a row or two.
    tolerance = 0.005 if scoring == "balanced_accuracy" else 1e-4
    assert [report.score, report.baseline_score] == pytest.approx(expected, abs=tolerance)
    assert report.model.removesuffix(" (balanced)") == type(same[-1] if family == "linear" else same).__name__


def test_the_linear_model_imputes_and_encodes():
    table = X[["a"]].assign(d=X.d.mask(X.c > 1e-6), site=pd.cut(X.b, 5, labels=list("vwxyz")).astype(str))
    encoder = make_column_transformer(
        (make_pipeline(StandardScaler(), SimpleImputer()), ["a", "d"]),
        (MissingIndicator(), ["d"]),
        (OneHotEncoder(handle_unknown="ignore"), ["site"]),
    )
    expected = cross_val_score(make_pipeline(encoder, Ridge()), table, NUMBER, cv=HALVES)[0]
    selector = make_pipeline(make_column_transformer(("passthrough", ["a"])), fixed(0))
    report = jaxfs.assess(selector, table, NUMBER, HALVES, model="linear", n_random=0)
    assert report.baseline_score == pytest.approx(expected)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("family", ["trees", "linear"])
@pytest.mark.parametrize("kind", ["many levels", "gaps", "tiny", "huge"])
def test_a_family_finds_the_signal_in_an_awkward_column(family, kind):
    rows = np.arange(16 if kind == "tiny" else 500)
    y = rows % 2 == 0
    column = {
        "many levels": pd.Categorical(rows % 12),
        "gaps": np.where(y, np.nan, 1.0),
        "tiny": pd.Categorical(np.where(y, "p", "q")),
        "huge": (y + rows / 5_000) * 1e300,
    }[kind]
    table = pd.DataFrame({"signal": column, "empty": np.nan, "constant": 7.0})
    task = jaxfs.Task(jaxfs.Dataset.of(table, y))
    fold = jaxfs.data.splits.Fold(*np.split(rows, 2))
    scores = final_models(family)[0].score(task, fold, np.array([[1, 1, 1], [0, 1, 1]], bool), RNG)
    assert scores.tolist() == [1, 0.5]


@pytest.mark.parametrize("family", ["trees", "linear"])
def test_a_targets_units_change_nothing(family):
    plain, moved = (by_one(family, X, y).by_model for y in (NUMBER, NUMBER * 1e-12 + 1e-8))
    np.testing.assert_allclose(moved, plain, atol=1e-6)


@pytest.fixture(scope="module")
def mixed():
    """The trees need a column that matters only where it is extreme. The linear model cannot use it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 6))).add_prefix("x")
    y = (table.x0 > 0) ^ (table.x1.abs() > 1.3)
    return table, y, jaxfs.assess(fixed(0), table, y, 2, n_random=1)


def test_the_headline_is_the_best_family_and_every_view_shows_them_all(mixed, tmp_path):
    report = mixed[2]
    assert report.by_model.index.tolist() == [TREES, "LogisticRegression", "5-NN"]
    assert report.by_model.iloc[0, :3].tolist() == [report.score, report.baseline_score, report.gain]
    assert (report.model, report.outcome, report.helped) == (TREES, "worse", False)
    page = jaxfs.write_report(tmp_path, assessment=report).read_text()
    fields = json.loads(as_json(assessment_fields(report)))
    for name, row in report.by_model.iterrows():
        assert fields["by_model"][name] == row.to_dict()
        for view in page, repr(report), report._repr_html_(), "\n".join(assessment_lines(report)):
            assert all(text in view for text in (name, f"{row.score:.4f}", f"{row.baseline_score:.4f}"))


def test_held_out_rows_do_not_choose_the_headline():
    """The training rows follow a line, and the held-out rows a step that the trees' errors happen to suit."""
    x = np.random.default_rng(0).normal(size=(500, 2))
    y = x[:, 0] + 0.01 * x[:, 1]
    x[250:, 0] *= 10
    y[250:] = x[250:, 0].clip(-2, 2)
    report = jaxfs.assess(SelectKBest(f_regression, k=1), x, y, HALVES, n_random=0)
    assert report.model == "Ridge" == report.by_model["score"].idxmin()


def test_a_comparison_has_one_headline_and_resumes(mixed, tmp_path, monkeypatch):
    table, y, report = mixed

    def compare():
        return jaxfs.compare({"one": fixed(0), "two": fixed(0, 1)}, table, y, 2, checkpoint=tmp_path / "run")

    compared = compare()
    assert compared.attrs["model"] == TREES
    assert compared["score"].tolist()[::2] == [report.score, report.baseline_score]
    assert compared.loc["two", "score"] > 0.93
    monkeypatch.delattr("jaxfs.analysis.final_model.FinalModel.jackknife")
    pd.testing.assert_frame_equal(compare(), compared)


@pytest.mark.parametrize(
    ("model", "evaluator", "expected"),
    [
        (None, "auto", ["linear", "trees", "neighbours"]),
        (None, "cfs", ["linear", "trees", "neighbours"]),
        (None, "smooth", ["linear", "trees", "neighbours"]),
        (None, "naive_bayes", ["NaiveBayes"]),
        ("trees", "auto", ["trees"]),
        ("Lasso", "auto", ["Lasso"]),
        (linear(Ridge()), "auto", ["Ridge"]),
    ],
)
def test_auto_is_the_selectors_own_model_if_it_has_one(model, evaluator, expected):
    selector = jaxfs.FeatureSelector(evaluator=evaluator)
    selector.model = model
    assert [each.name for each in final_models("auto", selector)] == expected


def test_a_rare_classes_signal_is_seen():
    """A shift of 1.5 allows a balanced accuracy of 0.77, though the rare class is nowhere the likelier."""
    rng = np.random.default_rng(0)
    y = np.arange(3_000) % 50 == 0
    report = by_one("linear", rng.normal(size=(3_000, 3)) + np.outer(y, [1.5, 0, 0]), y, 3)
    assert report.score > 0.72
    assert report.outcome != "no signal"


def test_on_sick_the_verdict_agrees_with_lightgbm(data_folder):
    """Selecting for neighbours keeps about these features. They help 5-NN, and cost boosted trees some points."""
    lightgbm = pytest.importorskip("lightgbm")
    table, y = jaxfs.read_table(data_folder / "sick.arff")
    kept = ["T3", "FTI", "referral source"]
    selector = jaxfs.FeatureSelector("forward", "cfs", include=kept, max_features=3, screen=False)
    # Without copies of rows, the folds are scikit-learn's.
    table = table.drop_duplicates()
    y, cv = y[table.index], StratifiedKFold(3, shuffle=True, random_state=0)
    report = jaxfs.assess(selector, table, y, cv, n_random=0)
    for name, class_weight in (TREES, None), (f"{TREES} (balanced)", "balanced"):
        model = lightgbm.LGBMClassifier(
            n_estimators=60, num_leaves=15, class_weight=class_weight, n_jobs=1, verbose=-1
        )
        expected = [
            cross_val_score(model, each, y, cv=cv, scoring="balanced_accuracy").mean()
            for each in (table[kept], table)
        ]
        assert report.by_model.loc[name].iloc[:2].tolist() == pytest.approx(expected, abs=0.015)
    assert report.by_model.loc["5-NN (balanced)", "gain"] > 0.02
    assert not report.helped
    assert f"{TREES} scores {-report.by_model.loc[TREES, 'gain']:.4f} below all features" in report.verdict
