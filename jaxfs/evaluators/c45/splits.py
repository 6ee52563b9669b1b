"""Scores one feature's split of one node, by information gain and gain ratio."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from numba import uint64
from numba.cpython.unsafe import numbers

from jaxfs._utils.jit import inlined
from jaxfs.evaluators.c45.layout import TOLERANCE, Scratch, TrainingSet

trailing_zeros: Any = numbers.trailing_zeros

NO_SPLIT = -1.0
# Each side of a cut needs this share of the mean weight of a class, but never more than the maximum.
_SIDE_SHARE, _MAX_SIDE_WEIGHT = 0.1, 25.0


@inlined
def score_nominal(
    train: TrainingSet,
    scratch: Scratch,
    entries: Shaped[np.ndarray, " entries"],
    weight: float,
    feature: int,
    min_leaf_weight: float,
    split: Any,
) -> None:
    """Score the split that has a branch for each level. Only the levels that occur cost time."""
    column, per_level, known = train.columns[feature], scratch.per_level, scratch.per_class[0]
    n_classes, n_seen = len(known), 0
    for entry in entries:
        if not math.isnan(column[entry.row]):
            level = uint64(column[entry.row])
            scratch.levels_seen[n_seen] = level
            n_seen += per_level[level, n_classes] == 0
            per_level[level, n_classes] += entry.weight
            per_level[level, uint64(entry.label)] += entry.weight

    for label in range(n_classes):
        known[label] = 0.0
    known_weight = branch_terms = cell_terms = 0.0
    n_heavy = 0
    for level in scratch.levels_seen[:n_seen]:
        cells = per_level[level]
        known_weight += cells[n_classes]
        branch_terms += _x_log_x(train.x_log_x, cells[n_classes])
        n_heavy += cells[n_classes] > min_leaf_weight - TOLERANCE
        cells[n_classes] = 0.0
        for label in range(n_classes):
            known[label] += cells[label]
            cell_terms += _x_log_x(train.x_log_x, cells[label])
            cells[label] = 0.0

    split.gain = NO_SPLIT
    if n_heavy >= 2:
        saved = _x_log_x(train.x_log_x, known_weight) - branch_terms + cell_terms
        for class_weight in known:
            saved -= _x_log_x(train.x_log_x, class_weight)
        split.gain = saved / weight if saved > TOLERANCE else 0.0
        split.ratio = _gain_ratio(train.x_log_x, split.gain, weight, known_weight, branch_terms)


@inlined
def score_numeric(
    train: TrainingSet,
    scratch: Scratch,
    entries: Shaped[np.ndarray, " entries"],
    class_weights: Float[np.ndarray, " classes"],
    weight: float,
    feature: int,
    min_leaf_weight: float,
    split: Any,
) -> None:
    """Score the best cut between two distinct values.

    No node sorts its rows. Each row sets the bit of its rank in the training set, and the set bits are read in
    order; a second level of bits skips the empty words.
    """
    ranks, values, x_log_x = train.ranks[feature], train.sorted_columns[feature], train.x_log_x
    by_rank, rank_bits, word_bits = scratch.entries, scratch.rank_bits, scratch.word_bits
    known, below, terms = scratch.per_class[0], scratch.per_class[1], scratch.per_class[2]
    one, n_known = uint64(1), uint64(train.n_known[feature])

    known_weight, is_whole = weight, weight < len(x_log_x)
    for label in range(len(known)):
        known[label] = class_weights[label]
    for entry in entries:
        rank = uint64(ranks[uint64(entry.row)])
        is_whole &= entry.weight == np.floor(entry.weight)
        if rank < n_known:
            by_rank[rank] = entry
            rank_bits[rank >> uint64(6)] |= one << (rank & uint64(63))
            word_bits[rank >> uint64(12)] |= one << (rank >> uint64(6) & uint64(63))
        else:
            known[entry.label] -= entry.weight
            known_weight -= entry.weight
    for label in range(len(known)):
        below[label], terms[label] = 0.0, _x_log_x(x_log_x, known[label])

    min_side_weight = _SIDE_SHARE * known_weight / len(known)
    min_side_weight = min_side_weight if min_side_weight < _MAX_SIDE_WEIGHT else _MAX_SIDE_WEIGHT
    min_side_weight = (min_side_weight if min_side_weight > min_leaf_weight else min_leaf_weight) - TOLERANCE
    # A cut saves this many bits, less the terms of its two sides' weights. It is updated as rows cross the cut.
    saved_before_sides = _x_log_x(x_log_x, known_weight)
    weight_below = best_saved = best_side_terms = 0.0
    n_cuts = 0
    previous = low = high = uint64(0)
    for group in range(len(word_bits)):
        words, word_bits[group] = word_bits[group], 0
        while words:
            word = uint64(group) << uint64(6) | trailing_zeros(words)
            words &= words - one
            bits, rank_bits[word] = rank_bits[word], 0
            while bits:
                rank = word << uint64(6) | trailing_zeros(bits)
                bits &= bits - one
                weight_above = known_weight - weight_below
                # Use & instead of branches, since equal values come too irregularly for the processor to predict.
                is_cut = (
                    (values[rank] > values[previous])
                    & (weight_below > min_side_weight)
                    & (weight_above > min_side_weight)
                )
                n_cuts += is_cut
                side_terms = _both_sides(x_log_x, is_whole, weight_below, weight_above)
                if is_cut * (saved_before_sides - side_terms) > best_saved + TOLERANCE * weight:
                    best_saved, best_side_terms = saved_before_sides - side_terms, side_terms
                    low, high = previous, rank
                previous, entry = rank, by_rank[rank]
                moved = uint64(entry.label)
                weight_below += entry.weight
                below[moved] += entry.weight
                term = _both_sides(x_log_x, is_whole, below[moved], known[moved] - below[moved])
                saved_before_sides += term - terms[moved]
                terms[moved] = term

    # Release 8 charges the bits that it takes to say which of the cuts was chosen.
    gain = (best_saved - math.log2(n_cuts)) / weight if n_cuts else 0.0
    split.gain = NO_SPLIT
    if gain >= TOLERANCE:
        split.gain, split.low, split.high = gain, low, high
        split.ratio = _gain_ratio(x_log_x, gain, weight, known_weight, best_side_terms)


@inlined
def threshold_between(values: Float[np.ndarray, " rows"], low: int, high: int) -> float:
    """The largest of the sorted values that is not above the midpoint of two of them, allowing for rounding."""
    limit = values[low] * (0.5 - TOLERANCE) + values[high] * (0.5 + TOLERANCE)
    ceiling = values[high]
    while high - low > 1:
        middle = (low + high) >> 1
        if ceiling > values[middle] <= limit:
            low = middle
        else:
            high = middle
    return values[low]


@inlined
def _gain_ratio(
    x_log_x: Float[np.ndarray, " whole_weights"],
    gain: float,
    weight: float,
    known_weight: float,
    branch_terms: float,
) -> float:
    """The gain divided by the entropy of the branches. Rows with a missing value count as one more branch."""
    bits = _x_log_x(x_log_x, weight) - branch_terms - _x_log_x(x_log_x, weight - known_weight)
    return gain * weight / bits if bits > TOLERANCE else 0.0


@inlined
def _both_sides(
    tabulated: Float[np.ndarray, " whole_weights"], is_whole: bool, below: float, above: float
) -> float:
    """The sum of ``x * log2(x)`` over the weights below and above a cut."""
    if is_whole:
        return tabulated[uint64(np.int64(below))] + tabulated[uint64(np.int64(above))]
    return _x_log_x(tabulated, below) + _x_log_x(tabulated, above)


@inlined
def _x_log_x(tabulated: Float[np.ndarray, " whole_weights"], weight: float) -> float:
    whole = uint64(np.int64(weight))
    if whole < uint64(len(tabulated)) and np.int64(whole) == weight:
        return tabulated[whole]
    return weight * math.log2(weight) if weight > TOLERANCE else 0.0
