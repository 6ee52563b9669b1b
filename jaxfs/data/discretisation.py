"""Supervised discretisation by minimum description length (Fayyad and Irani, 1993)."""

import math
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import compiled_loop, inlined, loop
from jaxfs._utils.threads import run_ranges
from jaxfs.data.dataset import Dataset
from jaxfs.data.grouping import CodedColumns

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
        room = _Room.of(dataset.labels)
        for first in range(start, stop, block_size):
            features = numeric[first : min(first + block_size, stop)]
            columns = np.ascontiguousarray(dataset.values.T[features])
            orders = np.argsort(columns, axis=1)
            own_codes, own_bins = np.empty(columns.shape, np.int32), np.empty(len(features), np.int64)
            _bin_columns(columns, orders, dataset.labels, dataset.weights, room, own_codes, own_bins)
            codes[features], n_bins[features] = own_codes, own_bins

    run_ranges(work, len(numeric), n_threads, 1 + block_size // 8)
    return CodedColumns(codes, n_bins + 1)


class _Room(NamedTuple):
    """One column's known rows in order of value, and scratch.

    Attributes:
        ends: For the first row of each interval, the row after its last.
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
    room: _Room,
    codes: Int[np.ndarray, "features rows"],
    n_bins: Int[np.ndarray, " features"],
) -> None:
    for feature in range(len(columns)):
        order, n_known = orders[feature], 0
        for place in range(len(order)):
            row = order[place]
            room.values[place], room.labels[place] = columns[feature, row], labels[row]
            room.weights[place] = weights[row]
            n_known += not math.isnan(room.values[place])  # NaN sorts last
        start, code, room.ends[0] = np.int64(0), 0, n_known
        while start < n_known:  # the lowest interval is cut until it is a bin
            stop = room.ends[start]
            cut, n_candidates = _best_cut(room, start, stop)
            if cut and _pays_for_itself(room, start, cut, stop, n_candidates):
                room.ends[start], room.ends[cut] = cut, stop
            else:
                for place in range(start, stop):
                    codes[feature, order[place]] = code
                start, code = stop, code + 1
        n_bins[feature] = code if code else 1
        for place in range(n_known, len(order)):
            codes[feature, order[place]] = n_bins[feature]


@inlined
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@loop
def _weigh_classes(room: _Room, start: int, stop: int) -> float:
    """Write the weight of each class in these rows to ``room.per_class[0]``, and return their sum."""
    totals, labels, weights = room.per_class[0], room.labels[start:stop], room.weights[start:stop]
    for label in range(len(totals)):
        totals[label] = 0.0
    for row in range(len(labels)):
        totals[labels[row]] += weights[row]
    total = 0.0
    for label in range(len(totals)):
        total += totals[label]
    return total


@loop
def _best_cut(room: _Room, start: int, stop: int) -> tuple[int, int]:
    """The row just above the first cut of least entropy (0 if none gains), and the number of cuts."""
    total, weight_below, sum_of_terms = _weigh_classes(room, start, stop), 0.0, 0.0
    values, labels, weights = room.values[start:stop], room.labels[start:stop], room.weights[start:stop]
    totals, below, terms = room.per_class[0], room.per_class[1], room.per_class[2]
    # A row changes only its own class's term of the entropy, so the scan's cost is free of the class count.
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
def _describe(room: _Room, start: int, stop: int) -> tuple[float, int, float]:
    """The rows' weight, number of classes and class entropy."""
    total, n_classes, entropy = _weigh_classes(room, start, stop), 0, 0.0
    for each in room.per_class[0]:
        n_classes += each > 0
        entropy -= _x_log_x(each / total)
    return total, n_classes, entropy


@loop
def _pays_for_itself(room: _Room, start: int, cut: int, stop: int, n_candidates: int) -> bool:
    """Whether the cut saves more bits than it takes to pick it from the candidates and code its sides."""
    total, n_classes, entropy = _describe(room, start, stop)
    saved = total * entropy
    # log2(3^k - 2), in a form that does not overflow with many classes
    spent = n_classes * math.log2(3) + math.log2(1 - 2 * 3.0**-n_classes)
    spent += math.log2(n_candidates) - n_classes * entropy
    for first, last in ((start, cut), (cut, stop)):
        total, n_classes, entropy = _describe(room, first, last)
        saved -= total * entropy
        spent += n_classes * entropy
    return saved > spent
