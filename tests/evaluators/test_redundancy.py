import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs.evaluators.redundancy import PAIR_BITS, Redundancy


def sums(redundancy, parent, masks):
    return redundancy.sums(parent, len(masks), np.nonzero(masks != parent))


@given(seed=st.integers(0, 10_000), n_features=st.sampled_from([0, 1, 9, 150]))
def test_sums_are_exact_whatever_the_parent_and_the_calls_before(seed, n_features):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(2**24, size=(n_features, n_features)), 1)
    redundancy = Redundancy(lambda lower, higher: upper[lower, higher], n_features)
    for flip_rate in rng.permutation([0, 0.01, 0.03, 0.1, 0.5]):
        parent = rng.random(n_features) < rng.random() ** 2
        masks = parent ^ (rng.random((7, n_features)) < flip_rate)
        np.testing.assert_array_equal(sums(redundancy, parent, masks), (masks @ upper * masks).sum(axis=1))


@pytest.mark.parametrize(("n_masks", "n_features"), [(1030, 20), (5, 1100)])
def test_sums_of_dense_masks_are_exact_across_tiles(n_masks, n_features):
    rng = np.random.default_rng(0)
    masks = rng.random((n_masks, n_features)) < np.linspace(1, 0, n_masks)[:, None]
    upper = np.triu(rng.integers(2**PAIR_BITS, size=(n_features, n_features)), 1)
    redundancy = Redundancy(lambda lower, higher: upper[lower, higher], n_features)
    found = sums(redundancy, np.zeros(n_features, bool), masks)
    np.testing.assert_array_equal(found, (masks @ upper * masks).sum(axis=1))


@pytest.mark.parametrize("value", [2**PAIR_BITS, 2**PAIR_BITS - 1])
def test_the_largest_correlations_do_not_overflow(value):
    redundancy = Redundancy(lambda lower, higher: np.full(len(lower), value), 1024)
    found = sums(redundancy, np.zeros(1024, bool), np.ones((1, 1024), bool))
    assert found.tolist() == [value * 1024 * 1023 // 2]
