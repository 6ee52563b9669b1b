"""A model, or the user's own scores, as a search's ``measure``."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import jaxfs

X, y = make_regression(60, 5, n_informative=3, noise=5, random_state=0)
X = pd.DataFrame(X, columns=list("abcde"))
SIZES = np.abs(Ridge().fit(X, y).coef_)


def selector(measure, **options):
    return jaxfs.FeatureSelector(jaxfs.Ranker(measure=measure, size=2), "cfs", random_state=0, **options)


def top(scores):
    return sorted(X.columns[np.argsort(-scores)[:2]])


def test_a_model_is_cloned_and_fitted_with_the_weights():
    model, weights = DecisionTreeRegressor(random_state=0), np.arange(1.0, 61)
    expected = clone(model).fit(X, y, weights).feature_importances_
    np.testing.assert_allclose(jaxfs.score_features(X, y, model, sample_weight=weights), expected)
    assert selector(model).fit(X, y, sample_weight=weights).result_.selected == top(expected)
    assert not hasattr(model, "tree_")


def test_a_model_does_not_see_an_excluded_leak():
    fitted = selector(DecisionTreeRegressor(max_depth=3), exclude=["leak"]).fit(X.assign(leak=y), y)
    tree = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, y)
    assert fitted.result_.selected == top(tree.feature_importances_)


def test_a_model_sees_only_each_folds_training_rows():
    class Counting(RidgeClassifier):
        def fit(self, X, y):
            seen.append(len(X))
            return super().fit(X, y)

    seen = []
    jaxfs.assess(selector(Counting()), X, y > np.median(y), cv=3, model=RidgeClassifier(), random_state=0)
    assert seen.count(40) == 3


def test_importances_follow_columns_that_a_pipeline_moves_or_drops():
    moving = make_column_transformer((StandardScaler(with_std=False), ["e", "c"]), remainder="passthrough")
    model = make_pipeline(
        moving,
        SimpleImputer(),
        FunctionTransformer(np.negative, feature_names_out="one-to-one"),
        "passthrough",
        Ridge(),
    )
    with pytest.warns(UserWarning, match="Skipping features"):
        scores = jaxfs.score_features(X.reindex(columns=["empty", *X]), y, model)
    np.testing.assert_allclose(scores, [0, *SIZES])


def test_an_encoded_column_has_the_sum_of_its_parts_importances():
    table = X[["a"]].assign(sign=np.where(X["b"] > 0, "up", "down"))
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["sign"]), remainder="passthrough"), Ridge()
    )
    down, up, a = abs(model.fit(table, y)[-1].coef_)
    np.testing.assert_allclose(jaxfs.score_features(table, y, model), [a, down + up])


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (make_pipeline(PCA(), Ridge()), "PCA makes new features from all the columns"),
        (
            make_pipeline(FunctionTransformer(lambda X: np.c_[X, X]), Ridge()),
            "Cannot trace the columns through FunctionTransformer",
        ),
        (KNeighborsRegressor(), "KNeighborsRegressor has no feature_importances_"),
        (RidgeClassifier(), "needs classes"),
        (Ridge, "an instance of a model"),
        ([1, 2], "one score for each of 5 features"),
        (list("abcde"), "a number for each feature"),
        ({"z": 1}, "Unknown column in measure 'z'"),
        ({"class": "Ridge", "options": {}}, "must be supplied again"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_rank_is_refused(measure, message):
    with pytest.raises(ValueError, match=message):
        selector(measure).fit(X, y)


@pytest.mark.parametrize(
    "scores",
    [
        np.array([np.nan, np.inf, -1, 3, 0]),
        pd.Series([0, 5, -1, 3, 0]),
        pd.Series({"d": -2, "b": -1}),
        {"d": 2, "a": 0, "b": 1},
    ],
    ids=["array", "positions", "series", "dict"],
)
def test_scores_survive_a_clone_and_a_results_settings(scores, tmp_path):
    clone(selector(scores)).fit(X, y).result_.save(tmp_path / "result.json")
    result = jaxfs.load_result(tmp_path / "result.json")
    again = jaxfs.Ranker(**result.provenance.settings["search"]["options"])
    assert result.selected == jaxfs.FeatureSelector(again, "cfs").fit(X, y).result_.selected == ["b", "d"]


@pytest.mark.parametrize(
    ("measure", "other"),
    [(Ridge(), Ridge(alpha=2)), (pd.Series(SIZES, X.columns), pd.Series(-SIZES, X.columns))],
)
def test_a_checkpoint_knows_its_measure(measure, other, tmp_path):
    for _ in range(2):
        assert selector(measure, checkpoint=tmp_path / "run").fit(X, y).result_.selected == top(SIZES)
    with pytest.raises(ValueError, match=r"differs in its search\.measure"):
        selector(other, checkpoint=tmp_path / "run").fit(X, y)
