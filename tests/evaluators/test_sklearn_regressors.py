"""scikit-learn's regressors as evaluators."""

import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss, r2_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict, cross_val_score

import jaxfs

X, y = make_regression(40, 4, n_informative=2, noise=20, bias=500, random_state=0)
MASKS, CV = np.array([[1, 1, 0, 0], [0, 1, 1, 1], [0, 0, 0, 0]], bool), KFold(3)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 40)


def scores(model, y=y, cv=CV, **options):
    return jaxfs.score_subsets(X, y, MASKS, model, cv, n_jobs=1, **options)


def cases(model):
    """The model and the columns that each mask stands for."""
    return [(model, X[:, mask]) if mask.any() else (DummyRegressor(), X) for mask in MASKS]


@pytest.mark.parametrize(
    "scoring",
    [
        "r2",
        "neg_root_mean_squared_error",
        "neg_median_absolute_error",
        "neg_mean_poisson_deviance",
        make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False),
    ],
    ids=str,
)
def test_equals_cross_val_score(scoring):
    expected = [cross_val_score(*case, y, cv=CV, scoring=scoring).mean() for case in cases(Ridge())]
    np.testing.assert_allclose(scores(Ridge(), scoring=scoring), expected)


def test_weights_reach_the_fit_and_the_scorer():
    def weighted(model, columns, train, query):
        predicted = model.fit(columns[train], y[train], WEIGHTS[train]).predict(columns[query])
        return r2_score(y[query], predicted, sample_weight=WEIGHTS[query])

    expected = [np.mean([weighted(*case, *fold) for fold in CV.split(X)]) for case in cases(Ridge())]
    np.testing.assert_allclose(scores(Ridge(), sample_weight=WEIGHTS), expected)


@pytest.mark.parametrize("scoring", ["r2", lambda model, X, y: model.score(X, y)], ids=["name", "method"])
def test_leave_one_out_pools_its_predictions(scoring):
    groups = np.arange(40) % 7
    pooled = [cross_val_predict(*case, y, groups=groups, cv=LeaveOneGroupOut()) for case in cases(Ridge())]
    expected = [r2_score(y, each) for each in pooled]
    np.testing.assert_allclose(scores(Ridge(), cv="loo", groups=groups, scoring=scoring), expected)


def test_a_refused_target_is_not_renumbered_and_gets_no_advice_on_classes():
    with pytest.raises(ValueError, match="out of the valid range") as error:
        scores(PoissonRegressor(), y=-y)
    assert "class" not in str(error.value)


def test_folds_too_small_for_r2_are_named():
    with pytest.warns(match="less than two samples"), pytest.raises(ValueError, match="two rows or more"):
        scores(Ridge(), cv=KFold(40))


@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("lightgbm", "LGBMRegressor", {"n_jobs": 1, "verbose": -1, "min_child_samples": 3}),
        ("xgboost", "XGBRegressor", {"n_jobs": 1}),
        ("catboost", "CatBoostRegressor", {"thread_count": 1, "verbose": 0, "allow_writing_files": False}),
    ],
)
def test_boosters_take_whole_numbers_as_numbers(library, name, options):
    model = getattr(pytest.importorskip(library), name)(n_estimators=3, random_state=0, **options)
    grades = (y - y.min()) // 30 * 7
    expected = [cross_val_score(*case, grades, cv=CV).mean() for case in cases(model)]
    np.testing.assert_allclose(scores(model, grades), expected)
