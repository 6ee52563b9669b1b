"""Searches put with real evaluators, through ``FeatureSelector``."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_classification
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import jaxfs
from jaxfs.data.datasets import load_dataset
from jaxfs.selection.registry import EVALUATORS, SEARCHES, make_evaluator

WEKA_FILES = [
    *("anneal", "contact-lenses", "glass", "iris", "landsat-train", "letter", "lymph", "segment-challenge"),
    *("soybean", "splice", "vehicle", "vowel", "waveform-5000", "weather.nominal", "weather.numeric", "zoo"),
]


@pytest.fixture(scope="module")
def table():
    """The class follows ``signal``; ``kept`` and the rest are noise, but for ``leak``."""
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = pd.DataFrame(rng.integers(0, 3, (60, 6)), columns=["kept", "leak", "a", "signal", "b", "c"])
    return X.assign(leak=y, signal=4 * y + X["signal"] % 2), y


def selected(X, y, search, evaluator, **options):
    selector = jaxfs.FeatureSelector(search, evaluator, random_state=0, **options).fit(X, y)
    return np.flatnonzero(selector.support_).tolist()


@pytest.mark.parametrize(
    "evaluator", [*(name for name in EVALUATORS if name != "auto"), GaussianNB()], ids=str
)
@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "auto"])
def test_every_pair_runs_or_is_refused_with_the_reason(table, name, evaluator):
    limits = {"min_features": 2, "max_features": 4, "include": ["kept"], "exclude": ["leak"]}
    search = SEARCHES[name](trials=100)
    selector = jaxfs.FeatureSelector(search, evaluator, cv=2, n_jobs=1, random_state=0, **limits)
    if search.needs_monotone and not make_evaluator(evaluator).monotone:
        with pytest.raises(ValueError, match="needs a monotone evaluator"):
            selector.fit(*table)
        return
    if name == "elimination" and evaluator not in ("linear", "logistic", "boosting"):
        with pytest.raises(ValueError, match="its evaluator gives none"):
            selector.fit(*table)
        return
    result = selector.fit(*table).result_
    assert {"kept", "signal"} <= set(result.selected) <= set(table[0]) - {"leak"}
    assert len(result.selected) <= 4
    assert result.runs["stop"][0] != "running"
    expected = jaxfs.score_subsets(*table, result.masks, evaluator, cv=2, n_jobs=1)[0]
    assert result.score == pytest.approx(expected, abs=1e-6)


class ExplainedVariance(jaxfs.Evaluator, jaxfs.Objective):
    """A monotone filter for numbers: the R2 of least squares on the training rows."""

    default_cv, monotone, tasks = None, True, ("regression",)

    def bind(self, task):
        self.X, self.y = task.dataset.values - task.dataset.values.mean(axis=0), task.dataset.target.matrix()
        return self

    def score(self, masks, validation=0):
        return np.array(
            [(self.X[:, mask] @ np.linalg.lstsq(self.X[:, mask], self.y)[0]).var() for mask in masks]
        )


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "auto"])
def test_every_search_runs_on_a_numeric_target(table, name):
    X, y = table[0], table[1] + np.random.default_rng(1).normal(0, 0.1, 60)
    evaluator = {"elimination": Ridge(), "branch_and_bound": ExplainedVariance()}.get(name, "cfs")
    limits = {"min_features": 2, "max_features": 4, "include": ["kept"], "exclude": ["leak"]}
    selector = jaxfs.FeatureSelector(
        SEARCHES[name](trials=100), evaluator, cv=2, n_jobs=1, random_state=0, **limits
    )
    result = selector.fit(X, y).result_
    assert result.task == "regression"
    assert {"kept", "signal"} <= set(result.selected) <= set(X) - {"leak"}
    assert len(result.selected) <= 4
    expected = jaxfs.score_subsets(X, y, result.masks, evaluator, cv=2, n_jobs=1)[0]
    assert result.score == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", WEKA_FILES)
def test_best_first_with_cfs_picks_wekas_subsets(name, beside_data):
    weka = json.loads((beside_data("reference") / "weka" / f"{name}.json").read_text())["cfs_best_first"]
    X, y = load_dataset(name)
    for variant, local in (("plain", False), ("locally_predictive", True)):
        evaluator = jaxfs.CFS(locally_predictive=local, independent_is_redundant=True)
        result = jaxfs.FeatureSelector("best_first", evaluator, screen=False).fit(X, y).result_
        assert np.flatnonzero(result.support).tolist() == weka[variant]["features"]
        assert result.score == pytest.approx(weka[variant]["cfs_merit"], abs=1e-5)


def test_the_locally_predictive_step_keeps_the_constraints():
    X, y = load_wine(return_X_y=True)
    search = jaxfs.Forward(trials=14)
    free = selected(X, y, search, "cfs")
    assert len(free) > 3
    assert len(selected(X, y, search, "cfs", max_features=3)) == 3
    assert len(selected(X, y, jaxfs.Forward(size=2), "cfs")) == 2
    assert not set(selected(X, y, search, "cfs", exclude=free[:2])) & set(free[:2])


@pytest.mark.parametrize(
    ("ours", "model"),
    [(jaxfs.KNN(1, scale="none"), KNeighborsClassifier(1)), (GaussianNB(), GaussianNB())],
    ids=["knn", "scikit-learn"],
)
def test_forward_equals_scikit_learns(ours, model):
    X, y = make_classification(128, 9, n_informative=5, random_state=0)
    cv = StratifiedKFold(4, shuffle=True, random_state=0)
    theirs = SequentialFeatureSelector(model, n_features_to_select=5, cv=cv).fit(X, y)
    found = selected(
        X, y, "forward", ours, cv=cv, scoring="accuracy", n_jobs=1, min_features=5, max_features=5
    )
    assert found == theirs.get_support(indices=True).tolist()


@pytest.mark.parametrize("evaluator", ["consistency", "distance"])
@pytest.mark.parametrize("size", [None, 3, 9])
def test_branch_and_bound_equals_exhaustive_search(evaluator, size):
    X, y = load_wine(return_X_y=True)
    pruned, full = (
        jaxfs.FeatureSelector(search(size=size), evaluator).fit(X, y).result_
        for search in (jaxfs.BranchAndBound, jaxfs.Exhaustive)
    )
    assert (pruned.selected, pruned.score) == (full.selected, full.score)


def test_start_takes_names_and_leaves_the_users_search_alone(table):
    search = jaxfs.Forward(start=["b"])
    assert selected(*table, search, "dtm", exclude=["leak"]) == [3, 4]
    assert search.start == ["b"]
    with pytest.raises(ValueError, match="Unknown column in start 'signl'"):
        selected(*table, jaxfs.Forward(start=["signl"]), "dtm")


def test_ranker_is_given_its_measure():
    X, y = load_wine(return_X_y=True)
    top = np.argsort(-jaxfs.score_features(X, y, "t_test"))[:4]
    assert selected(X, y, jaxfs.Ranker(measure="t_test", size=4), "consistency") == sorted(top)
    with pytest.raises(ValueError, match="Did you mean 'info_gain'"):
        selected(X, y, jaxfs.Ranker(measure="infogain"), "consistency")


@pytest.mark.parametrize("interrupt", [False, True])
def test_a_run_stopped_on_its_way_still_keeps_the_size(table, interrupt):
    def stop(progress):
        if interrupt:
            raise KeyboardInterrupt
        return True

    selector = jaxfs.FeatureSelector(jaxfs.Forward(size=4), "dtm", callbacks=stop, random_state=0)
    if interrupt:
        with pytest.raises(KeyboardInterrupt):
            selector.fit(*table)
    else:
        selector.fit(*table)
    assert selector.support_.sum() == 4
    assert "leak" in selector.result_.selected
    assert selector.result_.runs["stop"][0] == ("interrupted" if interrupt else "callback")


def test_runs_have_their_own_seeds_and_validations():
    X, y = load_wine(return_X_y=True)
    cvs = [StratifiedKFold(2, shuffle=True, random_state=seed) for seed in range(3)]
    options = {"cv": jaxfs.PerRun(cvs), "scoring": "accuracy", "n_runs": 3, "random_state": 0}
    result = jaxfs.FeatureSelector(jaxfs.Hybrid(start="random"), "naive_bayes", **options).fit(X, y).result_
    assert len(np.unique(result.masks, axis=0)) == 3
    for mask, cv, score in zip(result.masks, cvs, result.runs["score"], strict=True):
        assert score == pytest.approx(jaxfs.score_subsets(X, y, mask, "naive_bayes", cv)[0], abs=1e-6)


@pytest.mark.slow
def test_genetic_hybrid_finds_few_planted_features_in_a_wide_table():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (300, 500))
    y = X[:, [17, 250, 499]].sum(axis=1) >= 2
    assert selected(X, y, jaxfs.GeneticHybrid(trials=50, shortlist=12), "dtm") == [17, 250, 499]
