"""The contract of the neighbour kernel, and the form in which its back ends take a fold.

The squared distance between two rows is a sum over the mask's features:

- numeric: the squared difference;
- nominal: 1 if the codes differ. A NaN code differs from every code, even NaN;
- numeric with gaps: the squared difference if both values are known. If the query's is missing it is the
  training value's ``gap``, and otherwise the query value's.

All rows tied with the k-th nearest vote with their weights, and a tied vote goes to the lowest class. Rows in
the query's block do not count. Distances tie if they agree to ``TIE_TOLERANCE``, so that ties on paper survive
rounding; but those of whole numbers are exact below ``2**24``, and tie only if equal. Features that add the same
to all the rows so chosen are then left out, and the choice is made again among those rows: an unseen level or a
-9999 that is equally far from them all must not make them tie.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float32, Int

from jaxfs._utils.arrays import whole_weights
from jaxfs._utils.tiling import in_pieces

TIE_TOLERANCE = 2.0**-19
EXACT_BELOW = 2.0**24
MAX_EXPONENT = 50  # values are scaled to just under 2**50, which leaves float32 room for sums of squares

_DYNAMIC_RANGE_BITS = 90  # a value this many powers of two under the largest still has a usable square
_CENTRE_SAMPLE = 256


class Kind(IntEnum):
    NUMERIC = 0
    NOMINAL = 1
    INCOMPLETE = 2


class Rows(NamedTuple):
    """Scaled rows in float64.

    Attributes:
        gaps: Each value's distance from a missing one. It has no columns if no feature is gappy.
        blocks: Ids for leave-one-out, or ``None``.
    """

    values: Float[np.ndarray, "rows features"]
    to_missing: Float[np.ndarray, "rows features"]
    blocks: Int[np.ndarray, " rows"] | None


class Float32Rows(NamedTuple):
    """Rows in float32. ``high + low`` holds 48 bits, so close values still differ by what they should.

    Attributes:
        gaps: Squared.
        blocks: Without leave-one-out, ids that no query and training row share.
    """

    high: Float32[np.ndarray, "*rows features"]
    low: Float32[np.ndarray, "*rows features"]
    to_missing: Float32[np.ndarray, "*rows features"]
    blocks: Int[np.ndarray, " *rows"]


class ScaledFold(NamedTuple):
    """One fold, with its training rows sorted by class.

    Attributes:
        whole: The features that hold only whole numbers.
        unit: What a squared distance of 1 has been scaled to.
    """

    train: Float32Rows
    queries: Float32Rows
    weights: Int[np.ndarray, " train"]
    class_sizes: Int[np.ndarray, " classes"]
    kinds: Int[np.ndarray, " features"]
    whole: Bool[np.ndarray, " features"]
    unit: np.float32
    uses_blocks: bool


def make_scaled_fold(
    train: Rows,
    queries: Rows,
    labels: Int[np.ndarray, " train"],
    weights: Float[np.ndarray, " train"],
    n_classes: int,
    kinds: Int[np.ndarray, " features"],
    names: Sequence[str],
) -> ScaledFold:
    """Centre and scale by a power of two. Neither changes which rows are nearest."""
    order, numeric = np.argsort(labels, kind="stable"), kinds != Kind.NOMINAL
    sides = [train] if queries is train else [train, queries]
    whole, low, high = np.ones(len(kinds), bool), np.full(len(kinds), np.nan), np.full(len(kinds), np.nan)
    for side in sides:
        for rows in in_pieces(*side.values.shape):
            values, to_missing = side.values[rows], side.to_missing[rows]
            low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
            if whole.any():
                whole &= ~(np.abs(values - np.rint(values)) > 0).any(axis=0)
                whole &= (to_missing == np.rint(to_missing)).all(axis=0) if to_missing.size else True

    centres = _centres(train.values) * numeric
    extents = np.where(numeric, np.nan_to_num(np.fmax(high - centres, centres - low)), 1)
    largest = max(extents.max(), *(side.to_missing.max(initial=0) for side in sides))
    _check_dynamic_range(sides, centres, largest, extents, numeric, names)
    exponent = min(MAX_EXPONENT - int(np.frexp(largest)[1]), 1000)
    factors = np.where(numeric, 2.0**exponent, 1)
    uses_blocks = train.blocks is not None and queries.blocks is not None

    def to_float32(side: Rows, order: Int[np.ndarray, " rows"], default_block: int) -> Float32Rows:
        high, low, to_missing = (
            np.empty(each.shape, np.float32) for each in (side.values, side.values, side.to_missing)
        )
        for rows in in_pieces(*high.shape):
            values = side.values[order[rows]]
            values -= centres
            values *= factors
            high[rows] = values
            low[rows] = values - high[rows]
            to_missing[rows] = np.square(side.to_missing[order[rows]] * 2.0**exponent)
        blocks = (
            side.blocks[order]
            if uses_blocks and side.blocks is not None
            else np.full(len(order), default_block)
        )
        return Float32Rows(high, low, to_missing, blocks.astype(np.int32))

    return ScaledFold(
        to_float32(train, order, 0),
        to_float32(queries, np.arange(len(queries.values)), 1),
        whole_weights(weights[order]),
        np.bincount(labels, minlength=n_classes),
        kinds.astype(np.int8),
        whole,
        np.float32(4.0 ** min(exponent, MAX_EXPONENT)),  # only values under 1, so never whole, scale further
        uses_blocks,
    )


def group_by_class(
    class_sizes: Int[np.ndarray, " classes"], size: int
) -> tuple[Int[np.ndarray, "groups size"], Int[np.ndarray, " groups"]]:
    """Deal a table's training rows into groups of one class each. Returns the rows, padded with -1, and classes."""
    n_groups = -(-class_sizes // size)
    padding = n_groups * size - class_sizes
    rows = np.full(n_groups.sum() * size, -1)
    indices = np.arange(class_sizes.sum())
    rows[indices + np.repeat(np.cumsum(padding) - padding, class_sizes)] = indices
    return rows.reshape(-1, size), np.repeat(np.arange(len(class_sizes), dtype=np.int32), n_groups)


def _centres(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, " features"]:
    """The median of some rows. It is one of the values, so whole numbers stay whole.

    It is 0 for a column, such as p-values, whose smallest values would be lost in the subtraction.
    """
    sample, medians = values[:: max(1, len(values) // _CENTRE_SAMPLE)], np.empty(values.shape[1])
    for columns in in_pieces(len(medians), len(sample)):
        ascending = np.sort(sample[:, columns].T)
        middles = np.maximum((~np.isnan(ascending)).sum(axis=1) - 1, 0) // 2
        medians[columns] = np.nan_to_num(ascending[np.arange(len(middles)), middles])
    least_kept, dwarfed = np.abs(medians) * 2.0**-24, np.zeros(len(medians), bool)
    for rows in in_pieces(*values.shape):
        dwarfed |= ((np.abs(values[rows]) < least_kept) & (values[rows] != 0)).any(axis=0)
    return np.where(dwarfed, 0, medians)


def _check_dynamic_range(
    sides: Sequence[Rows],
    centres: Float[np.ndarray, " features"],
    largest: float,
    extents: Float[np.ndarray, " features"],
    numeric: Bool[np.ndarray, " features"],
    names: Sequence[str],
) -> None:
    """Refuse magnitudes so far apart that most of a column would round to nothing."""
    stride = max(1, sum(len(side.values) for side in sides) // _CENTRE_SAMPLE)
    for columns in in_pieces(len(centres), _CENTRE_SAMPLE):
        sample = np.concatenate([side.values[::stride, columns] for side in sides])
        sizes = np.where(numeric[columns], np.abs(sample - centres[columns]), 1)
        lost = (sizes > 0) & (sizes < largest * 2.0**-_DYNAMIC_RANGE_BITS)
        if (indistinct := 2 * lost.sum(axis=0) > (sizes > 0).sum(axis=0)).any():
            raise ValueError(
                f"Column {names[int(extents.argmax())]!r} holds a value so extreme that, beside it, distances "
                f"cannot tell the values of column {names[columns.start + int(indistinct.argmax())]!r} apart. "
                "Use scale='robust', or correct it."
            )
