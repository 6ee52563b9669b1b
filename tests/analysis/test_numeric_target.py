import re

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import RFECV, SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline

import jaxfs
from jaxfs.analysis.final_model import FinalModel
from jaxfs.analysis.outer_folds import outer_folds
from jaxfs.data.splits import Fold

pytestmark = pytest.mark.usefixtures("in_one_process")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)), columns=list("abcd"))
Y = 3 * X.a - 2 * X.b + RNG.normal(size=120)
GRADES = (Y > 0).astype(int) + (Y > 2)
BEST_TWO, LINE = SelectKBest(f_regression, k=2), LinearRegression()


def assess(selector=BEST_TWO, y=Y, **options):
    return jaxfs.assess(selector, X, y, **{"cv": 2, "model": LINE, "n_random": 0} | options)


def forward(kind=jaxfs.FeatureSelector, **options):
    return kind("forward", LINE, cv=2, max_features=2, n_jobs=1, **options)


@pytest.mark.parametrize(("scoring", "name"), [("auto", "r2"), ("mae", "neg_mean_absolute_error")])
def test_scores_are_scikit_learns(scoring, name):
    cv = PredefinedSplit(np.arange(120) % 3)
    report = assess(cv=cv, scoring=scoring)
    assert (report.task, report.scoring, report.summary.index[-1]) == ("regression", name, "the mean")
    models = {
        "score": make_pipeline(BEST_TWO, LINE),
        "baseline_score": LINE,
        "majority_score": DummyRegressor(),
    }
    for column, model in models.items():
        np.testing.assert_allclose(report.folds[column], cross_val_score(model, X, Y, cv=cv, scoring=name))


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_change_only_the_figures(unit, offset):
    plain, moved = (
        assess(SelectKBest(f_regression, k=1), y, scoring="rmse", model="SVR") for y in (Y, Y * unit + offset)
    )
    np.testing.assert_allclose(moved.summary, plain.summary * unit, rtol=0.02)
    assert (moved.outcome, moved.margin) == (plain.outcome, pytest.approx(plain.margin * unit))
    np.testing.assert_allclose(moved.gain_interval, np.multiply(plain.gain_interval, unit), atol=0.02 * unit)
    gap = re.search(r"SVR's error is (\S+) higher than with all features", moved.verdict)[1]
    assert float(gap.replace(",", "")) == pytest.approx(-moved.gain, rel=1e-3)


@pytest.mark.parametrize("model", ["Lasso", "ElasticNet", "PoissonRegressor"])
def test_a_named_regressor_learns_with_its_settings(model):
    assert assess(y=Y + 20, model=model).score > 0.8


def test_noise_does_not_beat_the_mean():
    assert assess(y=RNG.normal(size=120)).verdict.endswith("always predicting the mean.")


@pytest.mark.parametrize("n_rows", [4, 9, 25, 200])
@pytest.mark.parametrize("n_folds", [2, 5, 12])
@pytest.mark.parametrize("block", [1, 2])
def test_outer_folds_cover_the_rows_and_the_range(n_rows, n_folds, block):
    y, blocks = np.random.default_rng(0).lognormal(size=n_rows), np.arange(n_rows) // block
    folds, _ = outer_folds(n_folds, jaxfs.Dataset.of(y[:, None], y), blocks, None, 0)
    assert sorted(np.concatenate(folds.queries)) == list(range(n_rows))
    assert not any(np.isin(blocks[train], blocks[query]).any() for train, query in folds)
    if (n_rows, block) == (200, 1):
        assert len(folds) == n_folds
        assert np.ptp([np.sum(y[query] > np.quantile(y, 0.9)) for query in folds.queries]) <= 1


def test_r2_of_single_rows_is_refused():
    with pytest.raises(ValueError, match=r"R2 is undefined.*rmse"):
        assess(cv=LeaveOneOut())


def test_the_task_is_the_whole_targets_in_every_fold():
    tasks = []

    class Own(jaxfs.FeatureSelector):
        def fit(self, X, y, **options):
            tasks.append(super().fit(X, y, **options).result_.task)
            return self

    class Either(jaxfs.SklearnModel):
        tasks = ("classification", "regression")

    for selector in (
        Own("forward", Either(LINE), n_jobs=1),
        make_pipeline(Own("forward", Either(LINE), n_jobs=1)),
    ):
        assert assess(selector, GRADES).task == "regression"
    assert tasks == ["regression"] * 4


def test_the_task_comes_from_the_option_the_selector_or_the_model():
    assert assess(y=GRADES, model="Ridge").task == "regression"
    assert assess(y=GRADES, model="GaussianNB").task == "classification"
    with pytest.raises(ValueError, match="GaussianNB needs classes"):
        assess(y=GRADES, model="GaussianNB", task="regression")
    with pytest.raises(ValueError, match="LinearRegression needs numbers"):
        assess(jaxfs.FeatureSelector(task="classification"), GRADES)
    with pytest.raises(ValueError, match="both"):
        assess(forward(task="regression"), GRADES, task="classification")
    with pytest.raises(ValueError, match="f_classif needs classes"):
        assess(SelectKBest(k=1))


def test_a_comparison_resumes_and_keeps_its_task(tmp_path):
    methods = {"forward": forward(), "RFECV": RFECV(LINE, cv=2)}
    options = {"model": LINE, "checkpoint": tmp_path / "run", "sample_weight": 1 + np.arange(120) % 2}
    first, again = (jaxfs.compare(methods, X, Y, 2, **options) for _ in range(2))
    pd.testing.assert_frame_equal(first, again)
    assert (first.attrs["task"], first.attrs["notices"]) == ("regression", ())
    assert (first["score"] > 0.85).all()


def test_a_tall_folds_sample_estimates_the_score_of_all_its_queries(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4_000)
    y = x + 3 * (rng.random(4_000) < 0.05) * rng.lognormal(size=4_000)
    task = jaxfs.Task(jaxfs.Dataset.of(x[:, None], y), scoring="neg_mean_squared_error")
    fold, mask = Fold(*np.split(np.arange(4_000), 2)), np.ones((1, 1), bool)
    model = FinalModel.of(LINE)
    exact = model.score(task, fold, mask, rng)
    monkeypatch.setattr(FinalModel, "max_rows", lambda *_: 500)
    sampled = [model.score(task, fold, mask, rng)[0] for _ in range(10)]
    assert len(set(sampled)) == 10
    np.testing.assert_allclose(sampled, exact[0], rtol=0.06)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_substitutes_and_relevance(unit):
    table, y = X.assign(c=X.a + RNG.normal(size=120) / 100), Y * unit
    selector = forward(scoring="rmse").fit(table, y)
    pairs = jaxfs.substitutes(selector, table, y)
    assert [{*pair} for pair in zip(pairs.feature, pairs.substitute, strict=True)] == [{"a", "c"}]
    found = jaxfs.relevance(
        table, y, LINE, 2, "rmse", n_subsets=0, n_shuffles=5, min_gain=unit / 20, n_jobs=1
    )
    assert found["relevance"].tolist() == ["weak", "strong", "weak", "irrelevant"]
