"""Frees a measure of its columns' units."""

import numpy as np
from jaxtyping import Float


def to_unit_range(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "rows features"]:
    """Scale each column to run from 0 to 1. A constant one becomes 0, and missing values stay missing."""
    scaled = values / 2  # a range of halves cannot overflow
    scaled -= np.fmin.reduce(scaled, axis=0)
    ranges = np.fmax.reduce(scaled, axis=0)
    scaled /= np.where(ranges > 0, ranges, 1)
    return scaled
