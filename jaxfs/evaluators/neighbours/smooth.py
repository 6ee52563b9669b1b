"""The contract of the neighbour kernel's third reduction: votes that fade with distance.

Distances, blocks and row weights are as ``table.py`` defines them. For each query:

- a row's ``excess`` is its squared distance less the least one;
- the ``radius`` is ``REACH`` times the mean excess of the ``k`` nearest rows, so it follows the local density
  and needs no bandwidth for each mask. A small floor lets rows that tie on paper vote alike after rounding;
- a row votes with its weight times ``max(0, 1 - excess / radius) ** 4``, a bell that needs no exponential.

A query's loss is half its Brier score, from 0 to 1. Its share of the mask's loss is rounded to a whole number
before the sum, so that no batch or order of summing changes the result.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int

from jaxfs._utils.arrays import FIXED_POINT_BITS

RADIUS_FACTOR = 3.5
RELATIVE_FLOOR = 2.0**-8  # of the least distance
ABSOLUTE_FLOOR = 2.0**-24  # of a distance of 1
LOSS_SCALE = 2**FIXED_POINT_BITS


class QueryTargets(NamedTuple):
    """Each query's class, and what a loss of 1 there costs out of ``WHOLE_LOSS``."""

    labels: Int[np.ndarray, " queries"]
    loss_weights: Float32[np.ndarray, " queries"]

    @classmethod
    def of(cls, labels: Int[np.ndarray, " queries"], shares: Float[np.ndarray, " queries"]) -> Self:
        return cls(labels.astype(np.int32), (shares * LOSS_SCALE).astype(np.float32))
