"""Supervised discretisation by minimum description length (Fayyad and Irani, 1993)."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import compiled_loop, inlined, loop
from jaxfs._utils.threads import run_ranges
from jaxfs.data.dataset import Dataset
from jaxfs.data.grouping import CodedColumns
from jaxfs.data.targets import Classes

_CELLS_PER_TILE = 2**16  # This many values are sorted at once, which keeps them in the cache.
_ROUNDING = 1e-11  # Entropies this close, in bits for each row, are tied.
# A cut costs more bits with more classes, so a target of n rows gets sqrt(n / 25) bins, within these limits.
_TARGET_BIN_ROWS, _TARGET_BIN_LIMITS = 25, (2, 10)


def with_binned_target(dataset: Dataset) -> Dataset:
    """Turn a numeric target into classes of about equal weight. Equal values share a class."""
    if not dataset.is_regression:
        return dataset
    total, codes = dataset.weights.sum(), np.unique(dataset.target.numbers(), return_inverse=True)[1]
    n_bins, weights = (
        np.clip(round(math.sqrt(total / _TARGET_BIN_ROWS)), *_TARGET_BIN_LIMITS),
        np.bincount(codes, dataset.weights),
    )
    classes, labels = np.unique((weights.cumsum() - weights / 2) * n_bins // total, return_inverse=True)
    return replace(dataset, target=Classes(labels[codes].astype(np.int32), classes))


def discretise(dataset: Dataset, n_threads: int) -> CodedColumns:
    """Replace each numeric value by the index of its bin, counted from the lowest. Nominal codes are kept.

    A column's last code means missing. Every row's weight must be above zero, and counts as that many rows.
    """
    n_bins = dataset.schema.n_levels
    codes, numeric = np.empty(dataset.values.T.shape, np.int32), np.flatnonzero(n_bins == 0)
    for feature in np.flatnonzero(n_bins):
        codes[feature] = np.nan_to_num(dataset.values[:, feature], nan=n_bins[feature])
    tile_size = 1 + _CELLS_PER_TILE // dataset.n_rows

    def work(start: int, stop: int) -> None:
        scratch = _Scratch.of(dataset.labels)
        for first in range(start, stop, tile_size):
            features = numeric[first : min(first + tile_size, stop)]
            columns = np.ascontiguousarray(dataset.values.T[features])
            orders = np.argsort(columns, axis=1)
            own_codes, own_bins = np.empty(columns.shape, np.int32), np.empty(len(features), np.int64)
            _bin_columns(columns, orders, dataset.labels, dataset.weights, scratch, own_codes, own_bins)
            codes[features], n_bins[features] = own_codes, own_bins

    run_ranges(work, len(numeric), n_threads, 1 + tile_size // 8)
    return CodedColumns(codes, n_bins + 1)


class _Scratch(NamedTuple):
    """Scratch space that holds one column's rows in order of value.

    Attributes:
        ends: For the first row of each interval, the row after its last.
        per_class: Each class's total weight, its weight below a cut, and its term of the entropy.
    """

    values: Float[np.ndarray, " rows"]
    labels: Int[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"]
    ends: Int[np.ndarray, " rows"]
    per_class: Float[np.ndarray, "3 classes"]

    @classmethod
    def of(cls, labels: Int[np.ndarray, " rows"]) -> Self:
        values, weights = np.empty((2, len(labels)))
        ends = np.empty(len(labels), np.int64)
        return cls(values, np.empty_like(labels), weights, ends, np.empty((3, labels.max() + 1)))


@compiled_loop
def _bin_columns(
    columns: Float[np.ndarray, "features rows"],
    orders: Int[np.ndarray, "features rows"],
    labels: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
    scratch: _Scratch,
    codes: Int[np.ndarray, "features rows"],
    n_bins: Int[np.ndarray, " features"],
) -> None:
    for feature in range(len(columns)):
        order, n_known = orders[feature], 0
        for position in range(len(order)):
            row = order[position]
            scratch.values[position], scratch.labels[position] = columns[feature, row], labels[row]
            scratch.weights[position] = weights[row]
            n_known += not math.isnan(scratch.values[position])  # NaN sorts last.
        start, code, scratch.ends[0] = np.int64(0), 0, n_known
        while start < n_known:  # Cut the lowest interval until no cut is accepted. It is then a bin.
            stop = scratch.ends[start]
            cut, n_candidates = _best_cut(scratch, start, stop)
            if cut and _passes_mdl_test(scratch, start, cut, stop, n_candidates):
                scratch.ends[start], scratch.ends[cut] = cut, stop
            else:
                for position in range(start, stop):
                    codes[feature, order[position]] = code
                start, code = stop, code + 1
        n_bins[feature] = code if code else 1
        for position in range(n_known, len(order)):
            codes[feature, order[position]] = n_bins[feature]


@inlined
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@loop
def _class_weights(scratch: _Scratch, start: int, stop: int) -> float:
    """Write the weight of each class in these rows to ``scratch.per_class[0]``, and return their sum."""
    totals, labels, weights = scratch.per_class[0], scratch.labels[start:stop], scratch.weights[start:stop]
    for label in range(len(totals)):
        totals[label] = 0.0
    for row in range(len(labels)):
        totals[labels[row]] += weights[row]
    total = 0.0
    for label in range(len(totals)):
        total += totals[label]
    return total


@loop
def _best_cut(scratch: _Scratch, start: int, stop: int) -> tuple[int, int]:
    """The row just above the cut of lowest entropy, and the number of possible cuts.

    The first cut wins a tie. The row is 0 if no cut lowers the entropy.
    """
    total, weight_below, sum_of_terms = _class_weights(scratch, start, stop), 0.0, 0.0
    values, labels = scratch.values[start:stop], scratch.labels[start:stop]
    weights = scratch.weights[start:stop]
    totals, below, terms = scratch.per_class[0], scratch.per_class[1], scratch.per_class[2]
    # A row changes only its own class's term of the entropy, so more classes do not slow the scan.
    for label in range(len(totals)):
        below[label], terms[label] = 0.0, _x_log_x(totals[label])
        sum_of_terms += terms[label]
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
                least, cut = entropy, start + row + 1
    return cut, n_candidates


@loop
def _class_statistics(scratch: _Scratch, start: int, stop: int) -> tuple[float, int, float]:
    """The rows' weight, number of classes and class entropy."""
    total, n_classes, entropy = _class_weights(scratch, start, stop), 0, 0.0
    for each in scratch.per_class[0]:
        n_classes += each > 0
        entropy -= _x_log_x(each / total)
    return total, n_classes, entropy


@loop
def _passes_mdl_test(scratch: _Scratch, start: int, cut: int, stop: int, n_candidates: int) -> bool:
    """Whether the cut saves more bits than it takes to pick it from the candidates and code its sides."""
    total, n_classes, entropy = _class_statistics(scratch, start, stop)
    saved = total * entropy
    # This is log2(3^k - 2), in a form that does not overflow with many classes.
    spent = n_classes * math.log2(3) + math.log2(1 - 2 * 3.0**-n_classes)
    spent += math.log2(n_candidates) - n_classes * entropy
    for first, last in ((start, cut), (cut, stop)):
        total, n_classes, entropy = _class_statistics(scratch, first, last)
        saved -= total * entropy
        spent += n_classes * entropy
    return saved > spent
