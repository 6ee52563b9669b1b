"""What an accelerator's fast look reports, and the steps of it that XLA and Mosaic GPU both compile."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jaxfs.evaluators.neighbours.matmul import FAR

# Each lane's least distance and, for k over 1, its second least: a query's neighbours often share a lane.
SmallestDistances = Sequence[Float[Array, "queries buckets"]]


class NeighbourCandidates(NamedTuple):
    """The rows that are near enough to vote, as far as the fast look can tell. All that do vote are among them.

    Attributes:
        shortlists: A bit for each lane that holds one.
        tallies: For k over 1, their weight in each class, and then 1 if they are known to be just the voters.
    """

    bitmaps: UInt32[Array, "folds masks words queries"]
    tallies: Int[Array, "folds masks classes+1 queries"] | None = None


def find_threshold(
    smallest: SmallestDistances, k: int, bounds: Sequence[Float[Array, " queries"]]
) -> Float[Array, " queries"]:
    """The farthest that a row could seem, and yet truly tie with the k-th nearest on the rungs."""

    def widen(_: Array, threshold: Array) -> Array:
        beyond = [minima > lax.broadcast_in_dim(threshold, minima.shape, [0]) for minima in smallest]
        n_within = reduce(jnp.add, (jnp.where(each, 0, 1) for each in beyond)).sum(axis=1)
        farther = reduce(jnp.minimum, map(jnp.where, beyond, smallest, [FAR] * len(smallest)))
        return jnp.where(n_within < k, farther.min(axis=1), threshold)

    threshold = smallest[0].min(axis=1)
    if k > 1:
        threshold = lax.fori_loop(1, k, widen, threshold)
    if bounds:
        offset, slope, floor = bounds
        threshold += slope * jnp.sqrt(jnp.maximum(threshold + offset, 0.0)) + floor
    return jnp.minimum(threshold, FAR / 2)


def is_certain(smallest: SmallestDistances, threshold: Float[Array, " queries"]) -> Int[Array, " queries"]:
    """1 if no row off the rungs is nearer than the limit. Under an exact product, that is then the k-th distance."""
    return jnp.where(smallest[-1].min(axis=1) >= threshold, 1, 0).astype(jnp.int32)
