"""LightGBM, XGBoost and their like select as they do on a plain table, whatever its names and their options."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from jaxfs import FeatureSelector, assess, score_subsets

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 120)
X = pd.DataFrame(RNG.normal(size=(120, 3)) + np.outer(Y, [0, 2, 1]), columns=list("abc"))
MASKS = np.array([[0, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]], bool)


def booster(library, **options):
    if library == "forest":
        return RandomForestClassifier(3, random_state=0, **options)
    if library == "histogram":
        return HistGradientBoostingClassifier(max_iter=3, random_state=0, **options)
    module = pytest.importorskip(library)
    if library == "catboost":
        quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        return module.CatBoostClassifier(3, **quiet, **options)
    if library == "lightgbm":
        return module.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1, **options)
    return module.XGBClassifier(n_estimators=3, n_jobs=1, **options)


def scores(model, table, **options):
    return score_subsets(
        table, Y, MASKS, evaluator=model, cv=KFold(2), scoring="accuracy", n_jobs=1, **options
    )


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    "labels",
    [
        ["a", "Hb [g/dL]", "p<0.5: x"],
        ["a", "b c", "b_c"],
        pd.interval_range(0, 3),
        [("a", 1), ("a", 2), ("b", 1)],
    ],
)
def test_names_change_no_score(library, labels):
    model = booster(library)
    assert scores(model, X.set_axis(labels, axis=1)).tolist() == scores(model, X).tolist()


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_refused_name_from_an_earlier_step_gets_advice(library):
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), booster(library))
    with pytest.raises(ValueError, match="Rename the column"):
        scores(model, X.rename(columns={"a": "a [g]"}))


@pytest.mark.parametrize(
    ("library", "option", "value"),
    [
        ("xgboost", "monotone_constraints", {"c": -1, "a [g]": 1}),
        ("xgboost", "monotone_constraints", "(1,0,-1)"),
        ("lightgbm", "monotone_constraints", [1, 0, -1]),
        ("catboost", "monotone_constraints", [1, 0, -1]),
        ("catboost", "monotone_constraints", {0: 1, 2: -1}),
        ("forest", "monotonic_cst", [1, 0, -1]),
        ("histogram", "monotonic_cst", {"c": -1, "a [g]": 1}),
    ],
)
def test_monotone_constraints_follow_the_subset(library, option, value):
    def by_hand(mask):
        signs = np.array([1, 0, -1])[mask].tolist()
        model = booster(library, **{option: tuple(signs) if library == "xgboost" else signs})
        halves = KFold(2).split(X)
        table = X.loc[:, mask]
        return np.mean([model.fit(table.iloc[a], Y[a]).score(table.iloc[b], Y[b]) for a, b in halves])

    found = scores(booster(library, **{option: value}), X.rename(columns={"a": "a [g]"}))
    assert found == pytest.approx([by_hand(mask) for mask in MASKS])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (booster("forest", monotonic_cst=[1, 0]), "has 2 values"),
        (make_pipeline(StandardScaler(), booster("forest", monotonic_cst=[1, 0, 0])), "vary by subset"),
        (booster("histogram", interaction_cst=[[0, 1]]), "cannot be narrowed"),
    ],
)
def test_options_that_cannot_follow_the_subset_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        scores(model, X)


def test_a_scorers_failure_is_not_blamed_on_missing_values():
    selector = FeatureSelector("forward", DecisionTreeClassifier(), scoring=make_scorer(f1_score), n_jobs=1)
    with pytest.raises(ValueError, match="pos_label") as raised:
        selector.fit(X.mask(X > 1.5), np.array(["no", "yes"])[Y])
    assert "missing values" not in str(raised.value)


@pytest.mark.parametrize("wrap", [lambda model: RFECV(model, cv=2), SelectFromModel])
def test_another_selector_around_xgboost_takes_text_classes_and_any_names(wrap):
    selector = wrap(booster("xgboost"))
    report = assess(selector, X.rename(columns={"b": "b [g]"}), np.array(["no", "yes"])[Y], cv=2, n_random=0)
    assert report.masks.tolist() == assess(selector, X, Y, cv=2, n_random=0).masks.tolist()
