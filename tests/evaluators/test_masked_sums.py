import numpy as np
import pytest

from jaxfs.evaluators import masked_sums
from jaxfs.evaluators.masked_sums import PAIR_BITS, pair_sums


@pytest.mark.parametrize(("n_masks", "n_features"), [(1, 1), (1030, 20), (5, 1100)])
def test_sums_are_exact(n_masks, n_features):
    rng = np.random.default_rng(0)
    masks = rng.random((n_masks, n_features)) < np.linspace(1, 0, n_masks)[:, None]
    upper = np.triu(rng.integers(2**PAIR_BITS, size=(n_features, n_features)), 1)
    matrix = (upper + upper.T).astype(np.int32)
    found = pair_sums(masks, lambda left, right: matrix[left, right])
    np.testing.assert_array_equal(found, (masks @ upper * masks).sum(axis=1))


@pytest.mark.parametrize("value", [2**PAIR_BITS, 2**PAIR_BITS - 1])
def test_the_largest_pairs_do_not_overflow(value):
    matrix = (value * (1 - np.eye(1024))).astype(np.int32)
    found = pair_sums(np.ones((1, 1024), bool), lambda left, right: matrix[left, right])
    assert found.tolist() == [value * 1024 * 1023 // 2]


def test_batches_and_widths_share_a_few_compilations():
    before = masked_sums._bilinear._cache_size()
    for count in range(1, 130, 8):
        matrix = np.zeros((count, count), np.int32)
        pair_sums(np.ones((130 - count, count), bool), lambda left, right, matrix=matrix: matrix[left, right])
    assert masked_sums._bilinear._cache_size() - before <= 4


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_products_lower_at_full_precision(platform):
    masks, tile = np.ones((64, 64), bool), np.ones((64, 64), np.int32)
    text = masked_sums._bilinear.trace(masks, masks, tile).lower(lowering_platforms=(platform,)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
