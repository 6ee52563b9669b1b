"""The default's own promises. Most tables have 400 rows and 12 columns, so that the tests share one compilation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import jaxfs
from jaxfs import FeatureSelector, SeededCHC
from jaxfs.selection import sampling
from jaxfs.selection.default import recipe

N = 400
ROWS = np.arange(N)


def noise(n_rows=N, n_features=12, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_features))).add_prefix("x")


X = noise()
ERRORS = np.random.default_rng(1).normal(size=N)
y = (X.x0 + X.x1 + X.x2).to_numpy() + ERRORS / 2
PLANTED = ["x0", "x1", "x2"]
BENT = (X.x0 + 3 * (X.x1.abs() > 0.7)).to_numpy() + ERRORS / 4  # No line can use x1.


def fit(X, y, sample_weight=None, **options):
    return FeatureSelector(**{"random_state": 0} | options).fit(X, y, sample_weight=sample_weight).result_


def test_the_score_is_that_of_the_best_family_in_the_users_folds():
    cv = KFold(4)
    result = fit(X, y, cv=cv)
    assert (result.selected, result.model, result.notices) == (PLANTED, "linear", ())
    expected = cross_val_score(make_pipeline(StandardScaler(), Ridge()), X[PLANTED], y, cv=cv).mean()
    assert result.score == pytest.approx(expected, abs=1e-4)
    assert result.trade_off.index.tolist() == list(range(1, 13))
    assert result.trade_off.loc[3, "score"] == result.score > result.trade_off.loc[2, "score"] + 0.2
    assert list(result.shortfalls) == ["trees", "linear", "neighbours"]
    assert max(result.shortfalls.values()) <= 0.004


def test_each_family_gets_what_it_needs():
    assert [fit(X, BENT, model=each).selected for each in (None, "trees", "linear")] == [
        ["x0", "x1"],
        ["x0", "x1"],
        ["x0"],
    ]


def test_weak_additive_features_are_kept_beside_a_strong_one():
    table = noise(3000, 30)
    target = 4 * table.x0 + 0.5 * table.iloc[:, 1:11].sum(axis=1) + noise(3000, 1, seed=1).x0
    assert fit(table, target).support.tolist() == [True] * 11 + [False] * 19


def test_the_models_share_one_copy_of_each_signal():
    copies = pd.concat(
        [X[PLANTED] + noise(N, 3, seed) / 100 for seed in range(2, 6)], axis=1, ignore_index=True
    )
    assert sorted(np.flatnonzero(fit(copies, y).support) % 3) == [0, 1, 2]


def test_a_nominal_feature_is_judged_by_all_its_levels():
    rng = np.random.default_rng(2)
    useful, useless = rng.integers(0, 8, N), rng.integers(0, 30, N)
    table = X.assign(x4=pd.Categorical(useful), x5=pd.Categorical(useless))
    assert fit(table, X.x0 + useful % 3 + ERRORS / 2, model="linear").selected == ["x0", "x4"]


def test_allowed_loss_is_in_the_units_of_the_score():
    # Without the last one or two features, R2 falls by 0.045 or 0.23, and the error rises from 500 to 1,118 or 2,291.
    target = 1000 * (4 * X.x0 + 2 * X.x1 + X.x2 + ERRORS / 2)
    assert [fit(X, target, model="linear", allowed_loss=each).support.sum() for each in (0.02, 0.1, 0.4)] == [
        3,
        2,
        1,
    ]
    results = [
        fit(X, target, model="linear", scoring="rmse", allowed_loss=each) for each in (300, 1000, 2500)
    ]
    assert [each.support.sum() for each in results] == [3, 2, 1]
    assert results[1].shortfalls["linear"] == pytest.approx(1118 - 500, rel=0.15)


def test_constraints_minimise_the_worst_shortfall_and_report_it():
    result = fit(X, X.x0 + 2 * (X.x1.abs() > 0.7) + X.x2 / 2 + ERRORS / 4, max_features=2)
    assert result.selected == ["x0", "x1"]
    assert result.shortfalls["linear"] == pytest.approx(
        0.25 / 2.3, abs=0.04
    )  # This is x2's share of the variance.
    (notice,) = result.notices
    assert f"linear {result.shortfalls['linear']:.3g}" in notice
    assert "would keep 3 features" in notice


def test_a_cheap_substitute_is_found():
    table = X.assign(x7=X.x0 + X.x7 / 4)
    result = fit(table, y, costs={"x0": 10, "x1": 1, "x2": 1, "x7": 1}, max_cost=5)
    assert {"x1", "x2", "x7"} <= set(result.selected) <= {"x1", "x2", "x7", *X.columns[3:]}
    assert result.support.sum() <= 4


def test_included_and_grouped_features_count_towards_what_the_models_have():
    table = X.assign(x7=X.x0 + X.x7 / 100)
    assert fit(table, y, include=["x7"], feature_groups=[["x1", "x9"]]).selected == ["x1", "x2", "x7", "x9"]


@pytest.mark.parametrize("scoring", ["auto", "f1", "roc_auc", "average_precision"])
def test_a_rare_class_in_a_sample_is_scored_as_in_the_whole_table(scoring, monkeypatch):
    monkeypatch.setattr(sampling, "_SEARCHED_ROWS", (1000, 1000))
    tall = noise(8000)
    labels = tall.x0 + tall.x1 + noise(8000, 1, seed=1).x0 / 2 > 3
    result = fit(tall, labels, scoring=scoring, model="trees")
    assert result.selected == ["x0", "x1"]
    model = LogisticRegression(class_weight="balanced" if scoring == "auto" else None)
    # Unweighted, a sample that is a fifth positive would have an average precision of over 0.9, and not 0.7.
    expected = cross_val_score(model, tall[result.selected], labels, scoring=result.scoring).mean()
    assert expected - 0.12 < result.score < expected + 0.05


def test_units_and_threads_change_nothing():
    hard = y + 4 * ERRORS
    plain = fit(X, hard, scoring="mse", n_jobs=1)
    for unit, offset in (1e-9, 0), (1e9, 0), (1, 1e6):
        moved = fit(X, hard * unit + offset, scoring="mse", n_jobs=3)
        assert moved.selected == plain.selected
        np.testing.assert_allclose(moved.trade_off["score"] / unit**2, plain.trade_off["score"], 1e-5)


def test_a_size_is_not_chosen_by_rows_that_ranked_the_features():
    """Ranked on all rows, five of 300 features would seem to be enough, though the signal is spread over 60."""
    wide, labels = noise(100, 300), ROWS[:100] % 2
    wide.iloc[:, :60] += 0.45 * labels[:, None]
    assert fit(wide, labels, model="linear").support.sum() >= 30


@pytest.mark.parametrize("options", [{}, {"max_features": 2}, {"model": "trees", "allowed_loss": 0.05}])
def test_the_recorded_settings_repeat_a_run_and_the_file_holds_the_shortfalls(options, tmp_path):
    fit(X, y, **options).save(tmp_path / "result.json")
    result = jaxfs.load_result(tmp_path / "result.json")
    settings = dict(result.provenance.settings)
    for part in "search", "evaluator":
        settings[part] = getattr(jaxfs, settings[part]["class"])(**settings[part]["options"])
    again = FeatureSelector(**settings, random_state=result.seed).fit(X, y).result_
    for name in "trials", "selected", "score", "model", "shortfalls":
        assert getattr(again, name) == getattr(result, name)


def test_the_options_of_the_search_and_of_the_neighbours_still_apply():
    selector = FeatureSelector(random_state=0).set_params(search__trials=60, evaluator__k=5)
    result = clone(selector).fit(X, y).result_
    assert (result.selected, result.trials) == (PLANTED, 60)
    assert result.provenance.settings["evaluator"]["options"]["k"] == 5
    assert fit(X, y, search=SeededCHC(trials=5)).trials == 5
    assert FeatureSelector(model="neighbours").set_params(evaluator__k=5).evaluator.k == 5


def test_many_classes_get_a_smaller_sample(monkeypatch):
    monkeypatch.setattr(recipe, "_MAX_ROWS_TIMES_CLASSES", 3000)
    monkeypatch.setattr(recipe, "_MIN_ROWS", 400)
    tall = noise(2000)
    (notice,) = fit(tall, pd.qcut(tall.x0 + tall.x1, 5), model="linear").notices
    assert "600 of 2,000" in notice


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tree"}, "Did you mean 'trees'"),
        ({"model": Ridge}, "an instance of a scikit-learn"),
        ({"model": "trees", "evaluator": "knn"}, "only one of them"),
        ({"model": LogisticRegression()}, "LogisticRegression needs classes"),
        ({"allowed_loss": -1}, "allowed_loss"),
        ({"allowed_loss": 0.01, "search": "forward"}, "option of the default"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, **options)


def test_beside_a_named_search_the_model_scores_every_subset():
    by_model = fit(X, y, search="forward", model=Ridge(), max_features=1, n_jobs=1)
    assert by_model.score == fit(X, y, search="forward", evaluator=Ridge(), max_features=1, n_jobs=1).score
    assert fit(X, BENT, search="forward", model="trees", max_features=2).selected == ["x0", "x1"]


class Counted(RegressorMixin, BaseEstimator):
    """A line that counts its fits, and that jaxfs cannot tell to be linear."""

    n_fits = 0

    def fit(self, X, y):
        Counted.n_fits += 1
        self.line_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.line_.predict(X)


@pytest.mark.parametrize("scoring", ["auto", "rmse", "neg_median_absolute_error"])
def test_the_users_model_is_fitted_a_bounded_number_of_times(scoring):
    Counted.n_fits = 0
    result = fit(X, y, model=Counted(), scoring=scoring)
    assert (result.model, result.selected[:3]) == ("Counted", PLANTED)
    assert 6 <= Counted.n_fits == 3 * result.trials <= 18


def test_the_users_model_decides():
    assert fit(X, y, model=DecisionTreeRegressor(max_depth=1)).support.sum() == 3
    assert fit(X, y, model=DecisionTreeRegressor(max_depth=1), allowed_loss=0.05).support.sum() == 1
    assert fit(X, BENT, model=make_pipeline(StandardScaler(), Ridge())).selected == ["x0"]
    assert fit(X, BENT, model=KNeighborsRegressor()).selected == ["x0", "x1"]


def test_a_pipeline_that_names_columns_gets_the_users_own_table():
    table = X.assign(x4=np.array(["red", "green", "blue"])[np.random.default_rng(2).integers(0, 3, N)])
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["x4"]), remainder="passthrough"), Ridge()
    )
    result = fit(table, X.x0 + 2 * (table.x4 == "red") + ERRORS / 2, model=model, max_features=3)
    assert result.selected == ["x0", "x4"]


def test_an_interrupted_choice_resumes_without_fitting_again(tmp_path):
    def interrupt(progress):
        if progress.generation == 3:
            raise KeyboardInterrupt

    options = {"model": Counted(), "checkpoint": tmp_path / "run"}
    expected = fit(X, y, model=Counted())
    Counted.n_fits = 0
    with pytest.raises(KeyboardInterrupt):
        fit(X, y, callbacks=interrupt, **options)
    result = fit(X, y, **options)
    assert (result.selected, result.score, Counted.n_fits) == (
        expected.selected,
        expected.score,
        3 * result.trials,
    )
    with pytest.raises(ValueError, match="another run"):
        fit(X, y, checkpoint=tmp_path / "run")


@pytest.mark.parametrize("name", ["LGBMRegressor", "XGBRegressor", "CatBoostRegressor"])
def test_the_boosting_libraries_work_by_object(name):
    package, options = {
        "LGBMRegressor": ("lightgbm", {"verbose": -1, "n_jobs": 1}),
        "XGBRegressor": ("xgboost", {"n_jobs": 1}),
        "CatBoostRegressor": ("catboost", {"verbose": 0, "thread_count": 1, "allow_writing_files": False}),
    }[name]
    model = getattr(pytest.importorskip(package), name)(n_estimators=20, **options)
    result = clone(FeatureSelector(model=model, random_state=0)).fit(X, BENT).result_
    assert (result.selected, result.model) == (["x0", "x1"], name)


@pytest.mark.parametrize("model", ["linear", Ridge()], ids=["family", "own"])
def test_a_budget_may_reach_past_the_shortlist(model):
    costs = [5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 1, 1]
    result = fit(
        X, y, search=SeededCHC(shortlist=3, trials=32), model=model, costs=costs, max_cost=12, min_features=4
    )
    assert result.selected[2:] == ["x10", "x11"]
    assert set(result.selected[:2]) < set(PLANTED)


def test_the_scale_of_the_weights_changes_nothing():
    hard = BENT + 2 * ERRORS[::-1]
    plain, heavy = (fit(X, hard, np.full(N, weight), model="trees") for weight in (1, 64))
    pd.testing.assert_frame_equal(plain.trade_off, heavy.trade_off)


@pytest.mark.parametrize("model", [None, "trees"])
def test_near_copies_of_a_strong_feature_go_before_a_weak_one(model):
    table = X.assign(x7=X.x0 + X.x7 / 30, x8=X.x0 + X.x8 / 30)
    result = fit(table, 3 * X.x0 + X.x1 + ERRORS / 4, model=model)
    assert set(result.trade_off.loc[2, "features"]) - {"x0", "x7", "x8"} == {"x1"}
    assert model == "trees" or result.support.sum() == 2


@pytest.mark.parametrize("model", ["linear", "Ridge"])
def test_the_loss_of_a_feature_that_costs_too_much_is_reported(model):
    result = fit(X, y, model=model, costs={"x0": 50}, max_cost=10)
    assert result.selected[:2] == ["x1", "x2"]
    assert result.shortfalls["linear"] == pytest.approx(1 / 3.25, abs=0.06)
    assert "would keep 3 features" in result.notices[0]


def test_folds_that_lack_a_rare_class_do_not_flatter_the_score():
    assert fit(X, ROWS == 5).score <= 0.5
