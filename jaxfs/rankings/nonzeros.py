"""Ranks the columns of a sparse table in time that grows with its nonzeros."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.special import xlogy

from jaxfs.data.dataset import Dataset
from jaxfs.data.discretisation import with_binned_target
from jaxfs.data.sparse_columns import with_values
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.data.targets import Classes, Numbers, Target
from jaxfs.rankings.registry import BINNING, RANKINGS

GAINS_THEN_COUNTS = "information gain where that beats chance, and then by how seldom they are zero"

_QUARTILES = 0.25, 0.5, 0.75
_FALSE_DISCOVERY_RATE = 0.1
_NONZEROS_PER_PIECE = 2**19
_BLOCK_COLUMNS = 32  # More columns touch more rows, and fewer cost more calls.


def split_gains(dataset: SparseDataset) -> Float[np.ndarray, " features"]:
    """Each column's information gain at the best of a few splits, or minus infinity if no split parts its rows.

    The splits are at zero, at the quartiles of the nonzeros, and between known and missing values. Only the order of
    the values matters, so a few huge counts cannot sway the gain. Unlike chi-squared, it does not overrate a word
    that occurs once in a rare class (Dunning, 1993). A numeric target counts as two classes, high and low, to which
    each row belongs in proportion to its rank.
    """
    dataset = dataset.counted()
    return _best_gains(dataset, [_memberships(dataset)])[0]


def gains_then_counts(dataset: SparseDataset) -> Float[np.ndarray, " features"]:
    """Scores that put first the columns whose ``split_gains`` beat chance, and then the others by their nonzeros.

    Among very many columns, the best of the useless ones fit these rows by luck. They would then seem useful in every
    fold of the same rows, as columns that were chosen without the target do not. The cut is at a false discovery
    rate, which is estimated from the gains on a shuffled target (Tusher, Tibshirani and Chu, 2001).
    """
    dataset = dataset.counted()
    members, shuffle = _memberships(dataset), np.random.default_rng(0).permutation(dataset.n_rows)
    gains, by_chance = _best_gains(dataset, [members, members[shuffle]])
    cuts = np.sort(gains)
    n_found, n_lucky = (len(each) - np.searchsorted(each, cuts) for each in (cuts, np.sort(by_chance)))
    cut = cuts[n_lucky <= _FALSE_DISCOVERY_RATE * n_found].min(initial=np.inf)
    scores = np.where(gains >= cut, 1 + gains, dataset.n_nonzeros / (dataset.n_rows + 1))
    return np.where(gains > -np.inf, scores, -np.inf)


def _best_gains(
    dataset: SparseDataset, targets: list[sparse.csr_array]
) -> Float[np.ndarray, "targets features"]:
    gains = np.full((len(targets), dataset.n_features), -np.inf)
    starts = np.flatnonzero(np.diff(dataset.values.indptr[:-1] // _NONZEROS_PER_PIECE, prepend=-1))
    for start, stop in pairwise([*starts, dataset.n_features]):
        piece = dataset.values[:, start:stop]
        for side in _splits(piece, dataset.weights):
            found = [_gains(with_values(piece, side), members) for members in targets]
            gains[:, start:stop] = np.maximum(gains[:, start:stop], found)
    # The last digits of a sum must not decide between columns that are equally good.
    return gains.round(12)


def _memberships(dataset: Dataset) -> sparse.csr_array:
    """Each row's share of the total weight, by class."""
    shares, rows = dataset.weights / dataset.weights.sum(), np.arange(dataset.n_rows)
    if not dataset.is_regression:
        return sparse.csr_array((shares, (rows, dataset.labels)))
    codes = np.unique(dataset.target.numbers(), return_inverse=True)[1]
    totals = np.bincount(codes, shares)
    ranks = totals.cumsum() - totals / 2
    high = ((ranks - ranks[0]) / np.ptp(ranks))[codes]
    return sparse.csr_array(np.column_stack([shares * high, shares * (1 - high)]))


def _splits(
    matrix: sparse.csc_array, weights: Float[np.ndarray, " rows"]
) -> Iterator[Bool[np.ndarray, " nonzeros"]]:
    """For each split, the stored cells on its far side from zero."""
    cells, counts = matrix.data, np.diff(matrix.indptr)
    yield from (cells > 0, cells < 0, np.isnan(cells))
    if not matrix.nnz:
        return
    columns = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort((cells, columns))
    below = np.append(0, np.cumsum(weights[matrix.indices[order]]))
    starts, ends = matrix.indptr[:-1][counts > 0], matrix.indptr[1:][counts > 0]
    for share in _QUARTILES:
        places = np.searchsorted(below, below[starts] + share * (below[ends] - below[starts])) - 1
        cuts = np.repeat(cells[order[np.clip(places, starts, ends - 1)]], counts[counts > 0])
        yield np.where(cuts > 0, cells > cuts, cells < cuts)


def _gains(sides: sparse.csc_array, members: sparse.csr_array) -> Float[np.ndarray, " features"]:
    """The mutual information of each column of booleans with the class. An empty cell of its table adds nothing."""
    inside, totals = sparse.coo_array(sides.T @ members), members.sum(axis=0)
    terms = np.bincount(inside.row, _cut_entropy(inside.data, totals[inside.col]), sides.shape[1])
    gains, sizes = _cut_entropy(inside.sum(axis=1), totals.sum()) - terms, sides.sum(axis=0)
    return np.where((sizes > 0) & (sizes < sides.shape[0]), gains, -np.inf)


def _cut_entropy(
    parts: Float[np.ndarray, " cuts"], wholes: Float[np.ndarray, "*cuts"]
) -> Float[np.ndarray, " cuts"]:
    """The entropy of dividing each whole into the part and the rest, times the whole."""
    rests = np.maximum(wholes - parts, 0)
    return xlogy(wholes, wholes) - xlogy(parts, parts) - xlogy(rests, rests)


def rank_in_blocks(measure: str, dataset: SparseDataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The scores that a univariate measure would give the dense table.

    A few columns are made dense at a time. The rows in which all of those are zero are merged, with their weights.
    """
    dataset, scores = dataset.counted(), np.empty(dataset.n_features)
    if measure in BINNING:
        dataset = replace(dataset, target=with_binned_target(dataset).target)
    # Full columns go together, so that they do not add rows to every block.
    order = np.argsort(dataset.n_nonzeros, kind="stable")
    for features in np.array_split(order, -(-len(order) // _BLOCK_COLUMNS)):
        block = dataset.values[:, features]
        is_filled = np.bincount(block.indices, minlength=dataset.n_rows) > 0
        target, weights = _merged(dataset, is_filled)
        values = np.zeros((len(weights), len(features)))
        values[: is_filled.sum()] = block[np.flatnonzero(is_filled)].toarray()
        dense = Dataset(dataset.schema.take(features), values, target, weights, None, pd.DataFrame())
        scores[features] = RANKINGS[measure](dense, n_threads)
    return scores


def _merged(dataset: Dataset, kept: Bool[np.ndarray, " rows"]) -> tuple[Target, Float[np.ndarray, " merged"]]:
    """The targets and weights of the kept rows, and then of a few rows that stand for the rest.

    There is one for each class. For a number there are two, which have the rest's mean and variance.
    """
    numbers, weights = dataset.target.numbers(), dataset.weights
    if kept.all():
        return dataset.target, weights
    if dataset.is_regression:
        mean = np.average(numbers[~kept], weights=weights[~kept])
        spread = np.sqrt(np.average(np.square(numbers[~kept] - mean), weights=weights[~kept]))
        halves = np.full(2, weights[~kept].sum() / 2)
        return Numbers(np.append(numbers[kept], [mean - spread, mean + spread])), np.append(
            weights[kept], halves
        )
    totals = np.bincount(numbers[~kept], weights[~kept])
    labels: Int[np.ndarray, " present"] = np.flatnonzero(totals).astype(numbers.dtype)
    return Classes(np.append(numbers[kept], labels), dataset.classes), np.append(
        weights[kept], totals[labels]
    )
