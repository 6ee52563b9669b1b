"""Turns features into the columns of a linear model, and standardises them within a fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.arrays import SameArray, count_selected, round_up
from jaxfs._utils.tiling import in_pieces
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory

_MIN_LENGTH = 8
_EPSILON = float(np.finfo(np.float64).eps)
_MIN_VARIANCE = 1e-200  # Dividing by a smaller deviation could make the squares of held-out values overflow.


def padded_length(count: int, steps: int = 8) -> int:
    """Round up to one of ``steps`` lengths for each doubling, so that few shapes are compiled."""
    return round_up(max(count, _MIN_LENGTH), max(4, (1 << int(count).bit_length()) // (2 * steps)))


@dataclass(frozen=True)
class Design:
    """The design matrix of the whole table, transposed and padded with zeros.

    A numeric feature has one column, and an indicator if it has missing values. A nominal feature has an
    indicator for each level. The last column is always padding.

    Attributes:
        values: The columns, in which missing numbers are still NaN.
        owners: The feature that each column comes from.
    """

    values: Float[np.ndarray, "padded_columns padded_rows"]
    owners: Int[np.ndarray, " columns"]

    @classmethod
    def of(cls, dataset: Dataset, max_levels: int) -> Self:
        table, n_rows, is_nominal = dataset.values, dataset.n_rows, dataset.schema.n_levels > 0
        numeric = np.flatnonzero(~is_nominal)
        gappy = np.flatnonzero(np.isnan(table).any(axis=0) & ~is_nominal)
        codes = {
            feature: _level_codes(table[:, feature], dataset.weights, max_levels)
            for feature in np.flatnonzero(is_nominal)
        }
        owners = np.concatenate(
            [numeric, gappy, *(np.full(each.max() + 1, at) for at, each in codes.items())]
        )
        shape = padded_length(len(owners) + 1), padded_length(n_rows)
        check_memory(
            f"A linear model of {len(owners):,} columns and {n_rows:,} rows",
            16 * shape[0] * shape[1],
            "Use fewer rows or features, or a lower max_levels.",
        )
        values = np.zeros(shape)
        for piece in in_pieces(len(numeric), n_rows, min_size=8):
            columns = table[:, numeric[piece]]
            # Scaling by a power of two is exact, and keeps the squares of huge or tiny values within range.
            exponents = np.frexp(np.fmax.reduce(np.abs(columns), axis=0, initial=0))[1]
            values[piece, :n_rows] = np.ldexp(columns, -exponents).T
        start = len(numeric) + len(gappy)
        values[len(numeric) : start, :n_rows] = np.isnan(table[:, gappy]).T
        for each in codes.values():
            values[start + each, np.arange(n_rows)] = 1
            start += each.max() + 1
        return cls(values, owners)

    def by_width(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Iterator[tuple[Int[np.ndarray, " some"], Int[np.ndarray, "some width"]]]:
        """Group the masks by their padded number of columns, and yield each group's positions and columns."""
        chosen = masks.take(self.owners, axis=1)
        counts = count_selected(chosen)
        distinct, inverse = np.unique(counts, return_inverse=True)
        widths = np.array([padded_length(count, steps=2) for count in distinct.tolist()])[inverse]
        for width in np.unique(widths):
            positions = np.flatnonzero(widths == width)
            columns = np.full((len(positions), width), len(self.values) - 1, np.int32)
            is_real = np.arange(width) < counts[positions, None]
            columns[is_real] = np.flatnonzero(chosen[positions]) % len(self.owners)
            yield positions, columns


def _level_codes(
    column: Float[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"], max_levels: int
) -> Int[np.ndarray, " rows"]:
    """Number the levels from the most frequent. Missing is a level, and the rarest share the last code."""
    levels = np.unique(column, return_inverse=True)[1]
    ranks = np.argsort(np.argsort(-np.bincount(levels, weights), kind="stable"))
    return np.minimum(ranks, max_levels - 1)[levels]


def standardise(
    columns: Float[SameArray, "columns rows"], weights: Float[SameArray, " rows"]
) -> Float[SameArray, "columns rows"]:
    """Impute the mean, centre and scale, as learnt from the rows of positive weight. It takes NumPy or JAX arrays.

    A column that is constant in those rows, to within rounding, becomes zero in all rows.
    """
    xp: Any = columns.__array_namespace__()
    is_known = ~xp.isnan(columns)
    known_weights = xp.where(is_known, 1.0, xp.zeros_like(columns)) @ weights
    means = xp.where(is_known, columns, 0.0) @ weights / xp.where(known_weights > 0, known_weights, 1.0)
    centred = xp.where(is_known, columns - means[:, None], 0.0)
    variances = xp.square(centred) @ weights / weights.sum()
    varies = variances > xp.square(len(weights) * _EPSILON * means) + _MIN_VARIANCE
    return centred * xp.where(varies, 1 / xp.sqrt(variances + _MIN_VARIANCE), 0.0)[:, None]
