"""The result of an accelerator's approximate pass, and the steps that XLA and Mosaic GPU share."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jaxfs.evaluators.neighbours.matmul import FAR

# Each bucket's smallest distance. For k over 1 its second smallest follows, since a query's neighbours are
# often in the same bucket.
SmallestDistances = Sequence[Float[Array, "queries buckets"]]


class NeighbourCandidates(NamedTuple):
    """The rows that might vote, given the error of the approximate pass. They include all that do.

    Attributes:
        bitmaps: A bit for each bucket, which is set if the bucket holds a candidate.
        tallies: For k over 1, the candidates' total weight in each class, followed by ``is_certain``.
    """

    bitmaps: UInt32[Array, "folds masks words queries"]
    tallies: Int[Array, "folds masks classes+1 queries"] | None = None


def find_threshold(
    smallest: SmallestDistances, k: int, bounds: Sequence[Float[Array, " queries"]]
) -> Float[Array, " queries"]:
    """The largest approximate distance at which a row could still vote.

    This is the k-th smallest distance in ``smallest``, plus the error bound if there is one.
    """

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
    """1 if ``smallest`` holds every distance that is under the threshold, and otherwise 0.

    If it does and the matrix product is exact, the threshold is the true k-th distance. The candidates are
    then exactly the rows that vote.
    """
    return jnp.where(smallest[-1].min(axis=1) >= threshold, 1, 0).astype(jnp.int32)
