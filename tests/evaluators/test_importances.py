"""A wrapper passes on its predictors' importances."""

import numpy as np
import pytest

import jaxfs
from jaxfs.evaluators import wrapper
from tests.evaluators.wrapper_cases import bind

X, y = np.random.default_rng(0).normal(size=(12, 6)), np.arange(12) % 2
MASK = np.isin(np.arange(6), [1, 4])


class Largest(jaxfs.Wrapper):
    ignores_unselected = True

    def predictor(self, train, queries, n_threads):
        return LargestPredictor(train.values.max(axis=0))


class LargestPredictor(jaxfs.Predictor):
    def __init__(self, largest):
        self.largest = largest

    def importances(self, mask):
        return self.largest * mask


@pytest.mark.parametrize("is_cached", [True, False])
def test_importances_are_averaged_over_the_fits(monkeypatch, is_cached):
    monkeypatch.setattr(wrapper, "cache_holds", lambda n_bytes: is_cached)
    expected = np.mean([np.delete(X, row, axis=0).max(axis=0) for row in range(12)], axis=0) * MASK
    np.testing.assert_allclose(bind(Largest(), X, y, "loo").importances(MASK), expected)


def test_a_predictor_need_not_give_importances():
    assert bind(jaxfs.NaiveBayes(), X, y).importances(MASK) is None
