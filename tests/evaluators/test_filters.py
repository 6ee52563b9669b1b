"""Properties that all filters share, and checks of consistency and distance against their definitions."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.cfs import CFS
from jaxfs.evaluators.consistency import Consistency
from jaxfs.evaluators.distance import Distance

FILTERS = [CFS(), CFS(independent_is_redundant=True), Consistency(), Distance()]
ALL_MASKS = np.array(list(product([False, True], repeat=8)))


def mixed_table(seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(100) % 5
    X = pd.DataFrame(rng.normal(size=(100, 5)) + y[:, None] * [1, 0.5, 2, 0, 1e-9])
    X = X.assign(level=(y + rng.integers(3, size=100)).astype(str), flag=rng.random(100) < 0.5)
    return X.mask(rng.random(X.shape) < 0.1).assign(constant=1.0), y, rng.integers(4, size=100)


def bind(evaluator, X, y, weights=None, n_threads=1):
    return clone(evaluator).bind(Task(Dataset.of(X, y, sample_weight=weights), n_threads=n_threads))


@pytest.mark.parametrize("evaluator", FILTERS, ids=repr)
def test_a_score_does_not_depend_on_its_batch(evaluator):
    together = bind(evaluator, *mixed_table(), n_threads=2).score(ALL_MASKS)
    objective = bind(evaluator, *mixed_table())
    assert evaluator.default_cv is None
    assert objective.backend == "cpu"
    assert together.dtype == np.float64
    assert objective.score(ALL_MASKS[:0]).shape == (0,)
    for size in (1, 5, 100):
        apart = [objective.score(ALL_MASKS[start : start + size]) for start in range(0, 256, size)]
        np.testing.assert_array_equal(np.concatenate(apart), together)


@pytest.mark.parametrize("evaluator", FILTERS, ids=repr)
def test_a_weight_counts_as_repeated_rows(evaluator):
    X, y, weights = mixed_table()
    rows = np.repeat(np.arange(100), weights)
    repeated = bind(evaluator, X.iloc[rows], y[rows]).score(ALL_MASKS)
    np.testing.assert_allclose(bind(evaluator, X, y, weights).score(ALL_MASKS), repeated, atol=1e-7)


@pytest.mark.parametrize("evaluator", [Consistency(), Distance()], ids=repr)
@given(seed=st.integers(0, 10_000))
def test_a_monotone_filter_is_exactly_so(evaluator, seed):
    X, y, _ = mixed_table(seed)
    scores = bind(evaluator, X, y, np.random.default_rng(seed).random(100)).score(ALL_MASKS).reshape([2] * 8)
    assert evaluator.monotone
    assert all((np.diff(scores, axis=feature) >= 0).all() for feature in range(8))


@pytest.mark.parametrize("backend", ["auto", "cpu", "xla"])
@given(seed=st.integers(0, 10_000), n_features=st.sampled_from([3, 70]))  # 70 overflow one key.
def test_consistency_equals_a_group_by(backend, seed, n_features):
    rng = np.random.default_rng(seed)
    values = rng.choice(list("abc?"), (12, n_features))[rng.integers(12, size=50)]
    values[np.arange(50), rng.integers(n_features, size=50)] = "a"
    y, masks = np.arange(50) % 3, rng.random((6, n_features)) < np.linspace(0, 1, 6)[:, None]
    patterns = [["".join(row) for row in values[:, mask]] for mask in masks]
    expected = [
        pd.Series(y).groupby(each).value_counts().groupby(level=0).max().sum() / 50 for each in patterns
    ]
    objective = bind(Consistency(backend=backend), np.where(values == "?", None, values), y)
    assert objective.backend == "cpu"
    assert objective.score(masks).tolist() == expected


@given(seed=st.integers(0, 10_000), n_features=st.sampled_from([2, 700]))
def test_distance_equals_the_mean_distance_of_class_means(seed, n_features):
    rng = np.random.default_rng(seed)
    y = np.arange(40) % 4
    X = rng.normal(size=(40, n_features)) * rng.lognormal(0, 5, n_features) + y[:, None]
    masks = rng.random((6, n_features)) < np.array([0, 0.002, 0.1, 0.5, 0.9, 1])[:, None]
    means = [(X / X.std(axis=0))[y == label].mean(axis=0) for label in range(4)]
    expected = np.mean([np.linalg.norm(masks * (a - b), axis=1) for a, b in combinations(means, 2)], axis=0)
    np.testing.assert_allclose(bind(Distance(), X, y).score(masks), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("evaluator", "option"),
    [
        (CFS(missing="drop"), "missing"),
        (CFS(locally_predictive="no"), "locally_predictive"),
        (Consistency(backend="gpu"), "backend"),
    ],
)
def test_a_bad_option_is_named(evaluator, option):
    with pytest.raises(ValueError, match=option):
        bind(evaluator, *mixed_table())
