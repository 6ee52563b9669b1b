import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_val_score

import jaxfs

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 6))
y = X[:, :3].sum(axis=1) + rng.normal(size=60) > 0


class Adder(ClassifierMixin, BaseEstimator):
    """It needs no training, so that hundreds of fits take no time."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.asarray(X).sum(axis=1) > 0


def scorer(factor):
    return lambda model, X, y: factor * np.mean(model.predict(X) == y)


def fit(factor, search, **options):
    selector = jaxfs.FeatureSelector(search, Adder(), cv=3, scoring=scorer(factor), n_jobs=1, random_state=0)
    return selector.set_params(**options).fit(X, y).result_


OPTIONS = {
    "chc": lambda c: {"search": jaxfs.CHC(trials=60, population=10, size_penalty=0.3 * c), "n_runs": 2},
    "default penalty": lambda c: {"search": jaxfs.GeneticHybrid(trials=60, population=10)},
    "default tolerance": lambda c: {"search": "best_first"},
    "tolerance": lambda c: {"search": jaxfs.BestFirst(tolerance=0.05 * c)},
    "ties": lambda c: {"search": "floating"},
    "goal": lambda c: {"search": jaxfs.Exhaustive(good_enough=0.7 * c)},
    "lvf": lambda c: {"search": jaxfs.RandomSearch(variant="lvf", draws=30, tolerance=0.05 * c)},
    "threshold": lambda c: {"search": jaxfs.Ranker(measure=None, threshold=0.56 * c)},
    "costs": lambda c: {"search": "forward", "costs": [1, 9, 1, 1, 1, 1], "cost_penalty": 0.02 * c},
    "filter": lambda c: {"search": jaxfs.Hybrid(filter=Adder())},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_the_scale_of_a_scorer_changes_nothing_but_the_scores(name):
    plain = fit(1, **OPTIONS[name](1))
    for factor in 1e-12, 3.7e12:
        scaled = fit(factor, **OPTIONS[name](factor))
        np.testing.assert_array_equal(scaled.masks, plain.masks)
        assert (scaled.selected, scaled.trials) == (plain.selected, plain.trials)
        for table in "runs", "history", "trade_off":
            scores = (getattr(each, table)["score"] for each in (scaled, plain))
            np.testing.assert_allclose(next(scores) / factor, next(scores), rtol=1e-6)


@pytest.mark.parametrize("name", ["chc", "tolerance", "goal", "threshold", "costs"])
def test_options_are_in_the_scorers_units(name):
    assert (
        fit(1e-9, **OPTIONS[name](1e-9)).selected == fit(1, scoring="accuracy", **OPTIONS[name](1)).selected
    )


@pytest.mark.parametrize("factor", [1e-12, -1e12])
def test_scores_are_shown_in_the_scorers_units(factor, tmp_path):
    seen = []
    result = fit(factor, "forward", callbacks=lambda progress: seen.append(progress.score))
    result.save(tmp_path / "result.json")
    expected = cross_val_score(Adder(), X[:, result.support], y, cv=3, scoring=scorer(factor)).mean()
    scores = result.score, seen[-1], jaxfs.load_result(tmp_path / "result.json").score
    np.testing.assert_allclose(scores, expected, rtol=1e-6)
    assert float(repr(result).split(", ")[1].split()[-1]) == pytest.approx(expected, rel=1e-3, abs=0)
