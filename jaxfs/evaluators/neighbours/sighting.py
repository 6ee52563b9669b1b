"""What an accelerator's fast look reports, and the steps of it that XLA and Mosaic GPU both compile."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jaxfs.evaluators.neighbours.product import FAR

# Each lane's least distance and, for k over 1, its second least: a query's neighbours often share a lane.
Rungs = Sequence[Float[Array, "queries lanes"]]


class Sighting(NamedTuple):
    """The rows that are near enough to vote, as far as the fast look can tell. All that do vote are among them.

    Attributes:
        shortlists: A bit for each lane that holds one.
        tallies: For k over 1, their weight in each class, and then 1 if they are known to be just the voters.
    """

    shortlists: UInt32[Array, "tables masks words queries"]
    tallies: Int[Array, "tables masks classes+1 queries"] | None = None


def find_limit(rungs: Rungs, k: int, bounds: Sequence[Float[Array, " queries"]]) -> Float[Array, " queries"]:
    """The farthest that a row could seem, and yet truly tie with the k-th nearest on the rungs."""

    def widen(_: Array, limit: Array) -> Array:
        beyond = [rung > lax.broadcast_in_dim(limit, rung.shape, [0]) for rung in rungs]
        n_within = reduce(jnp.add, (jnp.where(each, 0, 1) for each in beyond)).sum(axis=1)
        farther = reduce(jnp.minimum, map(jnp.where, beyond, rungs, [FAR] * len(rungs)))
        return jnp.where(n_within < k, farther.min(axis=1), limit)

    limit = rungs[0].min(axis=1)
    if k > 1:
        limit = lax.fori_loop(1, k, widen, limit)
    if bounds:
        offset, slope, floor = bounds
        limit += slope * jnp.sqrt(jnp.maximum(limit + offset, 0.0)) + floor
    return jnp.minimum(limit, FAR / 2)


def is_certain(rungs: Rungs, limit: Float[Array, " queries"]) -> Int[Array, " queries"]:
    """1 if no row off the rungs is nearer than the limit. Under an exact product, that is then the k-th distance."""
    return jnp.where(rungs[-1].min(axis=1) >= limit, 1, 0).astype(jnp.int32)
