"""Supervised discretisation by minimum description length (Fayyad and Irani, 1993)."""

import math

import numpy as np
from jaxtyping import Bool, Float, Int
from numba import njit

from jaxfs.data.dataset import Dataset
from jaxfs.kernels.grouping import CodedColumns
from jaxfs.kernels.threads import run_ranges

_CELLS_PER_BLOCK = 2**16  # sorted at once, within the cache
_ROUNDING = 1e-11  # entropies this close, in bits a row, are tied


def discretise(dataset: Dataset, n_threads: int) -> CodedColumns:
    """Number each numeric column's bins from the lowest, and keep nominal codes. The last code is missing.

    Every row's weight must be above zero, and counts as that many rows.
    """
    n_bins = dataset.schema.n_levels
    codes, numeric = np.empty(dataset.values.T.shape, np.int32), np.flatnonzero(n_bins == 0)
    for feature in np.flatnonzero(n_bins):
        codes[feature] = np.nan_to_num(dataset.values[:, feature], nan=n_bins[feature])
    block_size = 1 + _CELLS_PER_BLOCK // dataset.n_rows

    def work(start: int, stop: int) -> None:
        for first in range(start, stop, block_size):
            features = numeric[first : min(first + block_size, stop)]
            columns = np.ascontiguousarray(dataset.values.T[features])
            codes[features], n_bins[features] = _bin_columns(
                columns, np.argsort(columns, axis=1), dataset.labels, dataset.weights
            )

    run_ranges(work, len(numeric), n_threads, 1 + block_size // 8)
    return CodedColumns(codes, n_bins + 1)


@njit(nogil=True, cache=True)
def _bin_columns(
    columns: Float[np.ndarray, "features rows"],
    orders: Int[np.ndarray, "features rows"],
    labels: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> tuple[Int[np.ndarray, "features rows"], Int[np.ndarray, " features"]]:
    codes, n_bins = np.empty(columns.shape, np.int32), np.empty(len(columns), np.int64)
    for feature in range(len(columns)):
        n_known = np.count_nonzero(~np.isnan(columns[feature]))
        known = orders[feature, :n_known]  # NaN sorts last
        opens_bin = _find_cuts(columns[feature][known], labels[known], weights[known])
        n_bins[feature] = opens_bin.sum() + 1
        code = 0
        for place, row in enumerate(orders[feature]):
            code = code + opens_bin[place] if place < n_known else n_bins[feature]
            codes[feature, row] = code
    return codes, n_bins


@njit(nogil=True, cache=True)
def _find_cuts(
    values: Float[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"]
) -> Bool[np.ndarray, " rows"]:
    """Mark the sorted rows that have a cut just below them."""
    opens_bin = np.zeros(len(values), np.bool_)
    intervals = [(0, len(values))]
    while intervals:
        start, stop = intervals.pop()
        if stop - start < 2:
            continue
        part = slice(start, stop)
        cut, n_candidates = _best_cut(values[part], labels[part], weights[part])
        if cut and _pays_for_itself(labels[part], weights[part], cut, n_candidates):
            opens_bin[start + cut] = True
            intervals.append((start, start + cut))
            intervals.append((start + cut, stop))
    return opens_bin


@njit(nogil=True, cache=True)
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@njit(nogil=True, cache=True)
def _class_weights(
    labels: Int[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"]
) -> Float[np.ndarray, " classes"]:
    totals = np.zeros(labels.max() + 1)
    for row in range(len(labels)):
        totals[labels[row]] += weights[row]
    return totals


@njit(nogil=True, cache=True)
def _best_cut(
    values: Float[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"]
) -> tuple[int, int]:
    """How many rows lie below the first cut of least entropy (0 if none gains), and the number of cuts."""
    totals = _class_weights(labels, weights)
    total, below, weight_below = totals.sum(), np.zeros_like(totals), 0.0
    # A row changes only its own class's term of the entropy, so the scan's cost is free of the class count.
    terms = np.array([_x_log_x(each) for each in totals])
    sum_of_terms = terms.sum()
    least, cut, n_candidates = _x_log_x(total) - sum_of_terms, 0, 0
    for row in range(len(values) - 1):
        label = labels[row]
        below[label] += weights[row]
        weight_below += weights[row]
        term = _x_log_x(below[label]) + _x_log_x(totals[label] - below[label])
        sum_of_terms += term - terms[label]
        terms[label] = term
        if values[row] < values[row + 1]:
            n_candidates += 1
            entropy = _x_log_x(weight_below) + _x_log_x(total - weight_below) - sum_of_terms
            if entropy < least - _ROUNDING * total:
                least, cut = entropy, row + 1
    return cut, n_candidates


@njit(nogil=True, cache=True)
def _describe(
    labels: Int[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"]
) -> tuple[float, int, float]:
    """The rows' weight, number of classes and class entropy."""
    totals = _class_weights(labels, weights)
    total, entropy = totals.sum(), 0.0
    for each in totals:
        entropy -= _x_log_x(each / total)
    return total, int(np.count_nonzero(totals)), entropy


@njit(nogil=True, cache=True)
def _pays_for_itself(
    labels: Int[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"], cut: int, n_candidates: int
) -> bool:
    """Whether the cut saves more bits than it takes to pick it from the candidates and code its sides."""
    total, n_classes, entropy = _describe(labels, weights)
    saved = total * entropy
    # log2(3^k - 2), in a form that does not overflow with many classes
    spent = n_classes * math.log2(3) + math.log2(1 - 2 * 3.0**-n_classes)
    spent += math.log2(n_candidates) - n_classes * entropy
    for side in (slice(0, cut), slice(cut, len(labels))):
        total, n_classes, entropy = _describe(labels[side], weights[side])
        saved -= total * entropy
        spent += n_classes * entropy
    return saved > spent
