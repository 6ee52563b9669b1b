"""Defines smooth votes, which fade with distance, and their loss.

Distances, blocks and row weights are as ``scaled_fold.py`` defines them. For each query:

- A row's ``excess`` is its squared distance minus the smallest one.
- The ``radius`` is ``RADIUS_FACTOR`` times the mean excess of the ``k`` nearest rows. It adapts to the local
  density, so no bandwidth has to be chosen for each mask. A small floor is added, so that tied rows still
  vote alike after rounding.
- A row votes with its weight times ``max(0, 1 - excess / radius) ** 4``. This is a bell curve that needs no
  exponential.
- A class's probability is its share of the votes. A numeric target's prediction is its mean, weighted by them.

For classes, a query's loss is half its Brier score, and so lies between 0 and 1. The queries' losses are summed
in fixed point, so that neither the batch nor the order of summing changes the result.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int

from jaxfs._utils.arrays import FIXED_POINT_BITS

RADIUS_FACTOR = 3.5
RELATIVE_FLOOR = 2.0**-8  # The radius's floor includes this fraction of the smallest squared distance.
ABSOLUTE_FLOOR = 2.0**-24  # It also includes this fraction of a squared distance of 1.
LOSS_SCALE = 2**FIXED_POINT_BITS  # This is a loss of 1 in fixed point.


class QueryTargets(NamedTuple):
    """Each query's true class, and its weight in the loss. A validation's weights sum to ``LOSS_SCALE``."""

    labels: Int[np.ndarray, " queries"]
    loss_weights: Float32[np.ndarray, " queries"]

    @classmethod
    def of(cls, labels: Int[np.ndarray, " queries"], shares: Float[np.ndarray, " queries"]) -> Self:
        return cls(labels.astype(np.int32), (shares * LOSS_SCALE).astype(np.float32))
