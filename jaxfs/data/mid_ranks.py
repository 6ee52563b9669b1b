"""Weighted mid-ranks of many columns, without a Python call for each."""

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import compiled
from jaxfs._utils.scratch import empty


def mid_ranks(
    values: Float[np.ndarray, "rows features"], weights: Float[np.ndarray, " train"]
) -> Float[np.ndarray, "rows features"]:
    """Replace each value by its weighted rank in its column, scaled to lie between 0 and 2.

    The first ``len(weights)`` rows are the training rows, and tied ones share the middle of their ranks. The ranks
    of later rows are interpolated between theirs. NaN stays NaN. A column with fewer than two distinct training
    values becomes 0.
    """
    columns = np.array(values.T, np.float64, order="C")
    # NumPy's sort is far slower on a column that holds NaN.
    orders = np.argsort(np.where(np.isnan(columns), np.inf, columns), axis=1)
    _rank_in_place(columns, orders, np.array(weights, np.float64))
    return columns.T


@compiled
def _rank_in_place(
    columns: Float[np.ndarray, "features rows"],
    orders: Int[np.ndarray, "features rows"],
    weights: Float[np.ndarray, " train"],
) -> None:
    n_rows, n_train = columns.shape[1], len(weights)
    ascending, levels, ranks = (
        empty(n_rows, np.float64),
        empty(n_train, np.float64),
        empty(n_train, np.float64),
    )
    for feature in range(len(columns)):
        column, order, n_levels = columns[feature], orders[feature], 0
        for position in range(n_rows):
            ascending[position] = column[order[position]]
        for position in range(n_rows):
            if order[position] < n_train and not np.isnan(ascending[position]):
                if n_levels == 0 or ascending[position] > levels[n_levels - 1]:
                    levels[n_levels], ranks[n_levels] = ascending[position], 0
                    n_levels += 1
                ranks[n_levels - 1] += weights[order[position]]

        total = 0.0
        for level in range(n_levels):
            total += ranks[level]
            ranks[level] = 2 * total - ranks[level]
        for level in range(n_levels):
            ranks[level] /= total

        level = 0
        for position in range(n_rows):
            value = ascending[position]
            if np.isnan(value):
                continue
            while level + 1 < n_levels and levels[level + 1] <= value:
                level += 1
            rank = ranks[level] if n_levels > 1 else 0.0
            if level + 1 < n_levels and value > levels[level]:
                low, high = levels[level], levels[level + 1]
                shrink = 0.5 if high - low == np.inf else 1.0  # Halving avoids overflow.
                share = (value * shrink - low * shrink) / (high * shrink - low * shrink)
                rank += share * (ranks[level + 1] - rank)
            column[order[position]] = rank
