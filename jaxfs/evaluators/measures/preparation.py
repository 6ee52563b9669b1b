"""What the measures and filters do to a table before they read it."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset


def counted_rows(dataset: Dataset) -> Dataset:
    """The rows that have weight, with weights that can be read as counts.

    Weights whose mean is below 1 are scaled up to it. Ones that sum to 1 would otherwise make the table a
    single row, in which no cut or difference is significant.
    """
    if not dataset.weights.all():
        dataset = dataset.take(np.flatnonzero(dataset.weights))
    mean = dataset.weights.mean()
    return dataset if mean >= 1 else replace(dataset, weights=dataset.weights / mean)


def to_unit_range(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "rows features"]:
    """Scale each column to run from 0 to 1. A constant one becomes 0, and missing values stay missing."""
    scaled = values / 2  # a range of halves cannot overflow
    scaled -= np.fmin.reduce(scaled, axis=0)
    ranges = np.fmax.reduce(scaled, axis=0)
    scaled /= np.where(ranges > 0, ranges, 1)
    return scaled
