"""Defines distances, ties and hard votes, and the form in which every back end takes a fold.

The squared distance between a query and a training row is a sum over the mask's features:

- A numeric feature adds the squared difference.
- A nominal feature adds 1 if the codes differ. A NaN code differs from every code, even from NaN.
- An incomplete feature is a numeric one with missing values. It adds the squared difference if both values
  are known. If one is missing, it adds the square of the other's ``to_missing``. If both are, it uses the
  training row's.

The k nearest rows, and all that tie with the k-th, vote with their weights. A tied vote goes to the lowest
class. Rows in the query's block never vote. For a numeric target the same rows vote, and the prediction is
their weighted mean.

Two distances tie if they agree to a relative ``TIE_TOLERANCE``, so that rounding cannot break a true tie.
Distances between whole numbers are exact below ``EXACT_BELOW``, and there they tie only if they are equal.

One large term could bring unequal distances within the tolerance: an unseen level, say, or a code of -9999.
So the voters are chosen a second time from among those of the first choice, without the features that add the
same amount to all of them.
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

# Values are scaled to just under 2 to this power, which leaves room in float32 for sums of their squares.
MAX_EXPONENT = 50

# The square of a value is still usable if the value is this many powers of two below the largest.
_DYNAMIC_RANGE_BITS = 90
_CENTRE_SAMPLE = 256  # A column's median is estimated from about this many rows.


class Kind(IntEnum):
    """How a feature adds to a distance. ``INCOMPLETE`` is numeric with missing values."""

    NUMERIC = 0
    NOMINAL = 1
    INCOMPLETE = 2


class Rows(NamedTuple):
    """Scaled rows in float64.

    Attributes:
        to_missing: Each value's distance from a missing one. It has no columns if no feature is incomplete.
        blocks: Each row's block under leave-one-out, and otherwise ``None``.
    """

    values: Float[np.ndarray, "rows features"]
    to_missing: Float[np.ndarray, "rows features"]
    blocks: Int[np.ndarray, " rows"] | None


class Float32Rows(NamedTuple):
    """Scaled rows in float32.

    Attributes:
        high: Each value, rounded to float32.
        low: What that rounding lost. The two hold 48 bits, so the difference of close values stays accurate.
        to_missing: Each value's squared distance from a missing one.
        blocks: Each row's block. Without leave-one-out, the training rows form one and the queries another.
    """

    high: Float32[np.ndarray, "*rows features"]
    low: Float32[np.ndarray, "*rows features"]
    to_missing: Float32[np.ndarray, "*rows features"]
    blocks: Int[np.ndarray, " *rows"]


class ScaledFold(NamedTuple):
    """One fold, ready for any back end. Its training rows are sorted by class.

    Attributes:
        weights: The training rows' weights as integers, whose sums do not depend on their order.
        kinds: Each feature's ``Kind``.
        whole: Whether each feature holds only whole numbers.
        unit: What a squared distance of 1 has been scaled to.
        uses_blocks: Whether some training rows share a block with a query, as under leave-one-out.
        targets: The training rows' values of a numeric target, or ``None`` for classes. With numbers, all
            rows form one class.
    """

    train: Float32Rows
    queries: Float32Rows
    weights: Int[np.ndarray, " train"]
    class_sizes: Int[np.ndarray, " classes"]
    kinds: Int[np.ndarray, " features"]
    whole: Bool[np.ndarray, " features"]
    unit: np.float32
    uses_blocks: bool
    targets: Float[np.ndarray, " train"] | None = None


def make_scaled_fold(
    train: Rows,
    queries: Rows,
    labels: Int[np.ndarray, " train"],
    weights: Float[np.ndarray, " train"],
    n_classes: int,
    kinds: Int[np.ndarray, " features"],
    names: Sequence[str],
) -> ScaledFold:
    """Convert a fold to float32.

    To make the most of its precision, the columns are centred and then all multiplied by one power of two.
    Neither step changes which rows are nearest.
    """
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
        # The exponent is larger only if all values are under 1, and so are not whole numbers.
        np.float32(4.0 ** min(exponent, MAX_EXPONENT)),
        uses_blocks,
    )


def group_by_class(
    class_sizes: Int[np.ndarray, " classes"], size: int
) -> tuple[Int[np.ndarray, "groups size"], Int[np.ndarray, " groups"]]:
    """Split a fold's training rows into groups of ``size`` rows, each of one class.

    Returns:
        The row indices of each group, padded with -1, and the class of each group.
    """
    n_groups = -(-class_sizes // size)
    padding = n_groups * size - class_sizes
    rows = np.full(n_groups.sum() * size, -1)
    indices = np.arange(class_sizes.sum())
    rows[indices + np.repeat(np.cumsum(padding) - padding, class_sizes)] = indices
    return rows.reshape(-1, size), np.repeat(np.arange(len(class_sizes), dtype=np.int32), n_groups)


def _centres(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, " features"]:
    """Each column's median over a sample of rows. It is one of the values, so whole numbers stay whole.

    A column is centred on 0 instead if the subtraction would lose its smallest values, as with p-values.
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
    """Raise if one value is so large that, beside it, most of some column would round to zero."""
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
