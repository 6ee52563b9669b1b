"""Weighted mid-ranks of many columns, without a Python call for each."""

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import compiled
from jaxfs._utils.scratch import empty


def mid_ranks(
    values: Float[np.ndarray, "rows features"], weights: Float[np.ndarray, " train"]
) -> Float[np.ndarray, "rows features"]:
    """Ranks from 0 to 2 among the first, weighted rows, and interpolated for the rest. NaN stays NaN.

    A column of fewer than two levels is 0.
    """
    columns = np.array(values.T, np.float64, order="C")
    # NumPy's vectorised sort gives way to a far slower one at the first NaN.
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
        for place in range(n_rows):
            ascending[place] = column[order[place]]
        for place in range(n_rows):
            if order[place] < n_train and not np.isnan(ascending[place]):
                if n_levels == 0 or ascending[place] > levels[n_levels - 1]:
                    levels[n_levels], ranks[n_levels] = ascending[place], 0
                    n_levels += 1
                ranks[n_levels - 1] += weights[order[place]]

        total = 0.0
        for level in range(n_levels):
            total += ranks[level]
            ranks[level] = 2 * total - ranks[level]
        for level in range(n_levels):
            ranks[level] /= total

        level = 0
        for place in range(n_rows):
            value = ascending[place]
            if np.isnan(value):
                continue
            while level + 1 < n_levels and levels[level + 1] <= value:
                level += 1
            rank = ranks[level] if n_levels > 1 else 0.0
            if level + 1 < n_levels and value > levels[level]:
                low, high = levels[level], levels[level + 1]
                shrink = 0.5 if high - low == np.inf else 1.0
                share = (value * shrink - low * shrink) / (high * shrink - low * shrink)
                rank += share * (ranks[level + 1] - rank)
            column[order[place]] = rank
