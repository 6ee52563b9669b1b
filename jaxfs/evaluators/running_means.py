"""Weighted means of a numeric target, built up one row at a time in compiled code.

Each mean sums the differences from its first value. So the target's offset costs no precision, and the mean of
equal values is exactly that value.
"""

import numpy as np
from jaxtyping import Float

from jaxfs._utils.jit import allocating, inlined
from jaxfs._utils.scratch import empty

# A row holds one mean, in these columns. A row of zeros is the mean of nothing.
RunningMeans = Float[np.ndarray, "means 3"]
WEIGHT, _FIRST, _TOTAL = range(3)


@allocating
def make_running_means(count: int) -> RunningMeans:
    """Allocate the means. They must be set to zero before use."""
    return empty((count, 3), np.float64)


@inlined
def add_to_mean(means: RunningMeans, index: int, value: float, weight: int) -> None:
    first = means[index, _FIRST] = means[index, _FIRST] if means[index, WEIGHT] else value
    means[index, _TOTAL] += weight * (value - first)
    means[index, WEIGHT] += weight


@inlined
def read_mean(means: RunningMeans, index: int) -> float:
    """The mean so far, which is NaN if it has no weight."""
    return means[index, _FIRST] + means[index, _TOTAL] / means[index, WEIGHT]
