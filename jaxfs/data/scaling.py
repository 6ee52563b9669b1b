"""Ways to put numeric columns on a common scale. Missing values stay missing."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxfs.data.mid_ranks import mid_ranks

Values = Float[np.ndarray, "rows features"]
Weights = Float[np.ndarray, " train"]

_MAX_DEVIATIONS = 4
_TARGET_STEP = 2.0**-12


def to_unit_range(values: Values) -> Values:
    """Scale each column to run from 0 to 1. A constant one becomes 0, and missing values stay missing."""
    scaled = values / 2  # Halving keeps the range from overflowing.
    scaled -= np.fmin.reduce(scaled, axis=0)
    ranges = np.fmax.reduce(scaled, axis=0)
    scaled /= np.where(ranges > 0, ranges, 1)
    return scaled


def _by_range(values: Values, weights: Weights) -> Values:
    values = values / 2  # Halving keeps the range from overflowing.
    train = values[: len(weights)]
    low, high = (np.nan_to_num(extreme.reduce(train, axis=0)) for extreme in (np.fmin, np.fmax))
    return (values - low) / np.where(high > low, high - low, np.inf)


def _by_deviation(values: Values, weights: Weights) -> Values:
    values = _by_range(values, weights)  # This makes a constant column exactly 0.
    spread = deviations(values[: len(weights)], weights)
    return values / np.where(spread > 0, spread, 1)


def _tempered(values: Values, weights: Weights) -> Values:
    """Blend ranks with clipped z-scores, so that a column keeps its shape but outliers cannot flatten it."""

    def z_scores(columns: Values) -> Values:
        columns = _by_deviation(columns, weights)
        train = columns[: len(weights)]
        known = weights @ ~np.isnan(train)
        return columns - weights @ np.nan_to_num(train) / np.where(known > 0, known, 1)

    clipped = np.clip(z_scores(values), -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    blend = z_scores(mid_ranks(values, weights)) + clipped
    return z_scores(blend) / np.sqrt(3)  # This gives the standard deviation of mid-ranks.


def tempered_target(numbers: Float[np.ndarray, " rows"], weights: Weights) -> Float[np.ndarray, " rows"]:
    """A numeric target on the tempered scale, with a standard deviation of 1, so that no outlier dominates it.

    It is rounded, so that the rounding errors of the user's units do not reach a search.
    """
    return np.round(np.sqrt(3) * _tempered(numbers[:, None], weights)[:, 0] / _TARGET_STEP) * _TARGET_STEP


def deviations(train: Values, weights: Weights) -> Float[np.ndarray, " features"]:
    """The weighted standard deviation of each column's known values."""
    known = ~np.isnan(train) * weights[:, None]
    shares = known / np.maximum(known.sum(axis=0), np.finfo(float).tiny)
    shifted = np.nan_to_num(train - np.fmin.reduce(train, axis=0))
    size = 2.0 ** np.frexp(shifted.max(axis=0))[1].clip(
        max=1023
    )  # Dividing by this keeps the squares finite.
    shifted /= size
    return size * np.sqrt((shares * (shifted - (shares * shifted).sum(axis=0)) ** 2).sum(axis=0))


# Each function takes the training rows followed by the queries, and the training rows' weights. It learns the
# scale from the training rows alone.
SCALES: dict[str, Callable[[Values, Weights], Values]] = {
    "robust": mid_ranks,  # The two values of a binary column end up 1 apart, as nominal values are.
    "tempered": _tempered,
    "standard": _by_deviation,
    "minmax": _by_range,
    "none": lambda values, weights: values,
}
