"""Turns each column into a few ordered bins, which are learnt from the training rows alone."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int, Int32, UInt8
from scipy.sparse import csc_array

from jaxfs._utils.jit import compiled_loop, inlined, loop
from jaxfs._utils.threads import run_ranges
from jaxfs._utils.tiling import how_many_fit, in_pieces, slices
from jaxfs.boosting.layout import Bins, Problem
from jaxfs.boosting.rules import MISSING, ONE
from jaxfs.data.dataset import Dataset

_SMOOTHING_ROWS = 10  # A level's mean target is shrunk as if it had this many more rows of the overall mean.
_POWER_STEPS = 10
_CAPPING_STEPS = 8
_RATIO_STEPS = 16  # Ratios are rounded to this many steps in a unit, so that counts stay integers.
# A cut lies just past the midpoint of its gap, so that rounding does not decide the bin of a value at the middle.
_CUT_POSITION = 0.5 + 2**-20


def bin_table(
    train: Dataset,
    queries: Float[np.ndarray, "queries features"],
    problem: Problem,
    max_bins: int,
    n_threads: int,
) -> Bins:
    """Bin the training rows and the queries. A column's codes do not depend on the other columns."""
    n_rows, n_all, n_levels = train.n_rows, train.n_rows + len(queries), train.schema.n_levels
    codes = np.empty((train.n_features, n_all), np.uint8)
    n_bins, n_slots = np.empty((2, train.n_features), np.int32)
    pieces = [
        slice(piece.start + tile.start, piece.start + tile.stop)
        for piece in in_pieces(train.n_features, n_all)
        for tile in slices(piece.stop - piece.start, how_many_fit(16 * n_all))
    ]
    row_counts = _quantile_counts(problem)

    def work(start: int, stop: int) -> None:
        values, counts, cuts = np.empty(n_rows), np.empty(n_rows, np.int64), np.empty(max_bins)
        for piece in pieces[start:stop]:
            columns = np.empty((piece.stop - piece.start, n_all))
            columns[:, :n_rows], columns[:, n_rows:] = train.values[:, piece].T, queries[:, piece].T
            for index in np.flatnonzero(n_levels[piece]):
                _rank_levels(columns[index], problem, max_bins)
            order = np.argsort(columns[:, :n_rows], axis=1)
            binned = Bins(codes[piece], n_bins[piece], n_slots[piece])
            _bin_columns(columns, order, row_counts, values, counts, cuts, binned)

    run_ranges(work, len(pieces), n_threads)
    return Bins(codes, n_bins, n_slots)


def bin_sparse(
    table: csc_array, max_bins: Int[np.ndarray, " features"]
) -> tuple[UInt8[np.ndarray, " stored"], UInt8[np.ndarray, " features"], Int32[np.ndarray, " features"]]:
    """Bin each column at its plain quantiles, without a target and without making it dense.

    Returns:
        The code of each stored value, and for each column the code of zero and the number of bins.
    """
    bounds, values = table.indptr.astype(np.int64), np.require(table.data, np.float64, ["C", "W"])
    codes, zero_codes = np.empty(len(values), np.uint8), np.empty(table.shape[1], np.uint8)
    n_bins, n_rows = np.empty(table.shape[1], np.int32), table.shape[0]
    distinct, counts, cuts = np.empty(n_rows + 1), np.empty(n_rows + 1, np.int64), np.empty(MISSING)
    for feature, (start, stop) in enumerate(pairwise(bounds.tolist())):
        column, its_cuts = values[start:stop], cuts[: max_bins[feature]]
        zero_codes[feature], n_bins[feature] = _bin_stored(
            column, np.sort(column), n_rows, distinct, counts, its_cuts, codes[start:stop]
        )
    return codes, zero_codes, n_bins


def _quantile_counts(problem: Problem) -> Int[np.ndarray, " rows"]:
    """What each row counts for in the quantiles: half by its weight, and half by its target's distance from the mean.

    Plain quantiles could put most of a rare class, or of a heavy tail, into one or two bins.
    """
    counts = problem.counts.astype(np.int64)
    distances = sum(np.abs(each - (counts * each).sum() / counts.sum()) for each in problem.targets)
    ratios = distances / (np.average(distances, weights=counts) or 1)
    return counts * np.rint(_RATIO_STEPS * (1 + ratios)).astype(np.int64)


def _rank_levels(column: Float[np.ndarray, " rows_and_queries"], problem: Problem, max_bins: int) -> None:
    """Replace each level of a nominal column with its rank by mean target, so that cuts group like levels.

    Levels without training rows are pooled into one. So are the rare levels, if there are more levels than bins.
    """
    is_known = ~np.isnan(column)
    rows = np.flatnonzero(is_known[: len(problem.counts)])
    if not len(rows):
        return
    levels, counts = column[is_known].astype(np.intp), problem.counts[rows].astype(float)
    level_counts = np.bincount(levels[: len(rows)], counts, levels.max() + 1)
    smoothing = _SMOOTHING_ROWS * float(problem.penalty)
    is_kept = level_counts >= (smoothing if np.count_nonzero(level_counts) > max_bins else 1)
    pooled = (np.cumsum(is_kept) * is_kept)[levels]  # The pool is level 0.
    trained, n_pooled = pooled[: len(rows)], np.count_nonzero(is_kept) + 1
    sizes = np.bincount(trained, counts, n_pooled)
    sums = np.stack([np.bincount(trained, counts * each[rows] / ONE, n_pooled) for each in problem.targets])
    means = (sums - sums.sum(axis=1, keepdims=True) * sizes / sizes.sum()) / (sizes + smoothing)
    keys = [_principal_scores(means, sizes)]
    if len(means) > 1 and n_pooled - 1 > max_bins:
        # Levels must share bins, and one component may not part all the classes. So sort by favoured class first.
        keys.append(means.round(12).argmax(axis=0))
    column[is_known] = np.argsort(np.lexsort(keys))[pooled]


def _principal_scores(
    means: Float[np.ndarray, "outputs levels"], sizes: Float[np.ndarray, " levels"]
) -> Float[np.ndarray, " levels"]:
    """Project the levels' mean targets on their first principal component (Coppersmith et al., 1999).

    Power iteration starts from the farthest level, so that the order of the classes does not decide the sign.
    Rounding lets means that are equal on paper tie.
    """
    direction = means[:, np.square(means).sum(axis=0).round(12).argmax()]
    for _ in range(_POWER_STEPS if len(means) > 1 else 1):
        direction = (means * (sizes * (means * direction[:, None]).sum(axis=0))).sum(axis=1)
        direction /= np.abs(direction).max() or 1
    return (means * direction[:, None]).sum(axis=0).round(9)


@compiled_loop
def _bin_columns(
    columns: Float[np.ndarray, "features rows_and_queries"],
    orders: Int[np.ndarray, "features rows"],
    row_counts: Int[np.ndarray, " rows"],
    values: Float[np.ndarray, " rows"],
    counts: Int[np.ndarray, " rows"],
    cuts: Float[np.ndarray, " max_bins"],
    bins: Bins,
) -> None:
    """Fill in ``bins``. ``values``, ``counts`` and ``cuts`` are scratch space."""
    for feature in range(len(columns)):
        column, n_values, has_missing = columns[feature], np.int64(0), False
        for row in orders[feature]:
            if column[row] != column[row]:
                has_missing = True
            elif n_values and column[row] == values[n_values - 1]:
                counts[n_values - 1] += row_counts[row]
            else:
                values[n_values], counts[n_values] = column[row], row_counts[row]
                n_values += 1
        n_cuts = _find_cuts(values, counts, n_values, cuts)
        _encode(column, cuts, n_cuts, bins.codes[feature])
        bins.n_bins[feature] = n_cuts + 1
        bins.n_slots[feature] = (n_cuts + 1) * (2 if has_missing else 1)


@compiled_loop
def _bin_stored(
    column: Float[np.ndarray, " stored"],
    ascending: Float[np.ndarray, " stored"],
    n_rows: int,
    values: Float[np.ndarray, " rows"],
    counts: Int[np.ndarray, " rows"],
    cuts: Float[np.ndarray, " max_bins"],
    codes: UInt8[np.ndarray, " stored"],
) -> tuple[int, int]:
    """Fill in the codes of one sparse column, and return the code of zero and the number of bins."""
    n_values, n_zeros, index = np.int64(0), n_rows - len(column), 0
    while n_zeros or (index < len(column) and ascending[index] == ascending[index]):
        if n_zeros and not (index < len(column) and ascending[index] < 0):
            value, count, n_zeros = 0.0, n_zeros, 0
        else:
            value, count, index = ascending[index], 1, index + 1
        if n_values and value == values[n_values - 1]:
            counts[n_values - 1] += count
        else:
            values[n_values], counts[n_values] = value, count
            n_values += 1
    n_cuts, zero_code = _find_cuts(values, counts, n_values, cuts), 0
    _encode(column, cuts, n_cuts, codes)
    for index in range(n_cuts):
        zero_code += cuts[index] < 0
    return zero_code, n_cuts + 1


@loop
def _find_cuts(
    values: Float[np.ndarray, " rows"],
    counts: Int[np.ndarray, " rows"],
    n_values: int,
    cuts: Float[np.ndarray, " max_bins"],
) -> int:
    """Cut between all the distinct values if they are few, and otherwise at quantiles. Return the number of cuts."""
    max_bins, total, cap = len(cuts), 0, 2**62
    # A common value, such as zero, counts for at most two bins' worth, which leaves more bins for the others.
    for step in range(_CAPPING_STEPS):
        if step:
            cap = 2 * total // max_bins + 1
        total = 0
        for index in range(n_values):
            total += counts[index] if counts[index] < cap else cap
    n_cuts, below, previous = 0, 0, 0
    for index in range(n_values):
        count = counts[index] if counts[index] < cap else cap
        current = index if n_values <= max_bins else _quantile(2 * below + count - total, total, max_bins)
        if index and current != previous:
            low, high = values[index - 1], values[index]
            cut = low * (1 - _CUT_POSITION) + high * _CUT_POSITION
            cuts[n_cuts] = cut if low <= cut < high else low
            n_cuts += 1
        below, previous = below + count, current
    return n_cuts


@inlined
def _quantile(position: int, total: int, max_bins: int) -> int:
    """The bin of a position between ``-total`` and ``total``.

    Bins are counted outwards from one that is centred on the median, so a negated column gets the same bins.
    """
    n_bins = max_bins - 1 + max_bins % 2
    distance = ((position if position > 0 else -position) * n_bins + total) // (2 * total)
    return distance if position > 0 else -distance


@loop
def _encode(
    column: Float[np.ndarray, " rows"],
    cuts: Float[np.ndarray, " max_bins"],
    n_cuts: int,
    codes: UInt8[np.ndarray, " rows"],
) -> None:
    """Count the cuts below each value. With so few cuts, vector comparisons beat a binary search."""
    for row in range(len(column)):
        codes[row] = MISSING if column[row] != column[row] else 0
    for index in range(n_cuts):
        cut = cuts[index]
        for row in range(len(column)):
            codes[row] += column[row] > cut
