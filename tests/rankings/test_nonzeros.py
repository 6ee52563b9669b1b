"""Rankings of a sparse table's nonzeros agree with those of the dense table."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import mutual_info_score

import jaxfs
from jaxfs.data import limits
from jaxfs.data.sparse_dataset import encode_sparse
from jaxfs.rankings import nonzeros
from jaxfs.rankings.nonzeros import gains_then_counts, split_gains
from jaxfs.rankings.registry import UNIVARIATE, ranking_tasks


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_CELLS", 1)
    monkeypatch.setattr(limits, "SHORTLIST_COLUMNS", (2, 2))
    monkeypatch.setattr(nonzeros, "_NONZEROS_PER_PIECE", 100)


def table(seed):
    """Columns from empty to full, with negative, tied and missing values, three classes, and whole weights."""
    rng = np.random.default_rng(seed)
    y, shares = rng.integers(3, size=200), np.r_[0, 0, np.geomspace(0.002, 0.05, 60), 0.3, 0.6, 1, 1, 0]
    cells = np.round(rng.normal(y[:, None], 1, (200, len(shares))), 1)
    cells[rng.random(cells.shape) < 0.03] = np.nan
    return (
        np.where(rng.random(cells.shape) < shares * (1 + y[:, None]), cells, 0),
        y,
        rng.integers(4, size=200),
    )


@pytest.mark.parametrize("seed", range(2))
def test_gains_are_the_most_information_in_any_split(seed):
    X, y, weights = table(seed)
    gains = split_gains(encode_sparse(sparse.csr_array(X), y, sample_weight=weights))
    for column, gain in zip(np.repeat(X, weights, axis=0).T, gains, strict=True):
        stored = np.sort(column[column != 0])
        cuts = [stored[int(np.ceil(share * len(stored))) - 1] for share in (0.25, 0.5, 0.75) if len(stored)]
        sides = [
            column > 0,
            column < 0,
            np.isnan(column),
            *(column > c if c > 0 else column < c for c in cuts),
        ]
        found = [mutual_info_score(np.repeat(y, weights), side) for side in sides if 0 < side.mean() < 1]
        assert gain == pytest.approx(max(found, default=-np.inf), abs=1e-12)


def test_huge_values_sway_no_gain_and_a_numeric_target_counts_by_its_ranks():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.1, (400, 50)).astype(float)
    y = X[:, 7] - X[:, 30] + rng.normal(0, 0.5, 400)
    gains = split_gains(encode_sparse(sparse.csr_array(X), y))
    assert set(np.argsort(gains)[-2:]) == {7, 30}
    np.testing.assert_array_equal(split_gains(encode_sparse(sparse.csr_array(X**20), np.exp(9 * y))), gains)


def test_columns_that_do_not_beat_chance_are_ranked_without_the_target():
    rng = np.random.default_rng(0)
    y, shares = np.arange(400) % 2, np.r_[0, np.full(20, 0.5), np.full(3000, 0.05)]
    planted = rng.random((400, 5)) < 0.3 * y[:, None]
    X = sparse.csr_array(np.c_[planted, rng.random((400, len(shares))) < shares])
    order = np.argsort(-gains_then_counts(encode_sparse(X, y)))
    assert set(order[:5]) == set(range(5))
    assert set(range(6, 26)) <= set(order[5:27])
    assert order[-1] == 5


@pytest.mark.parametrize(
    ("measure", "task"),
    [(measure, task) for measure in sorted(UNIVARIATE) for task in ranking_tasks(measure)],
)
def test_univariate_measures_score_a_sparse_table_as_the_dense_one(measure, task):
    X, y, weights = table(0)
    y = y + np.random.default_rng(0).normal(0, 0.5, len(y)) if task == "regression" else y
    found, expected = (
        jaxfs.score_features(each, y, measure, sample_weight=weights) for each in (sparse.csr_array(X), X)
    )
    assert np.count_nonzero(expected) > 3
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-10)
