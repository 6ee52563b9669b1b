"""Smooth votes in plain XLA, for accelerators.

The features' own distances between a tile of queries and all training rows are found once, and one product
with the masks sums them. No term is negative, so nothing cancels, and every kind of column takes one path.
"""

from dataclasses import dataclass, field
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs.kernels.arrays import AnyArray, pad_to, round_up
from jaxfs.kernels.neighbours.smooth import ABSOLUTE_FLOOR, REACH, RELATIVE_FLOOR, Truth
from jaxfs.kernels.neighbours.table import Kind, Points, Table

MASKS_PER_TILE = 32  # fixed, because the order of a product's sums follows its shape
_VALUES_PER_TILE = 2**25
_HIGHEST = lax.Precision.HIGHEST


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothDeviceKernel:
    """One table on the device. Its queries and their truth are in tiles, padded with queries of no cost.

    Attributes:
        ballots: Each training row's weight, in the column of its class.
    """

    train: Points
    queries: Points
    truth: Truth
    ballots: Float[AnyArray, "train classes"]
    nominal: Bool[AnyArray, " features"]
    unit: Float[ArrayLike, ""]
    k: int = field(metadata={"static": True})

    @classmethod
    def of(cls, table: Table, truth: Truth, k: int) -> Self:
        (n_train, n_features), n_queries = table.train.high.shape, len(truth.labels)
        n_tiles = min(
            n_queries, -(-n_queries * n_train * max(n_features, MASKS_PER_TILE) // _VALUES_PER_TILE)
        )
        size = -(-n_queries // n_tiles)

        def tiled(array: np.ndarray) -> np.ndarray:
            return pad_to(array, n_tiles * size).reshape(n_tiles, size, *array.shape[1:])

        labels = np.repeat(np.arange(len(table.class_sizes)), table.class_sizes)
        ballots = np.eye(len(table.class_sizes))[labels] * table.weights[:, None]
        queries, truth = jax.tree.map(tiled, (table.queries, truth))
        nominal = table.kinds == Kind.NOMINAL
        return jax.device_put(
            cls(table.train, queries, truth, ballots.astype(np.float32), nominal, table.unit, min(k, n_train))
        )

    @jax.jit
    def losses(self, masks: Bool[Array, "masks features"]) -> Int[Array, " masks"]:
        """Each mask's loss, out of ``WHOLE_LOSS``."""
        padded = jnp.pad(masks, [(0, round_up(len(masks), MASKS_PER_TILE) - len(masks)), (0, 0)])

        def of_batch(batch: Bool[Array, "batch features"]) -> Int[Array, " batch"]:
            by_tile = lax.map(lambda tile: self._tile_losses(batch, *tile), (self.queries, self.truth))
            return by_tile.sum(axis=0, dtype=jnp.int32)

        return lax.map(of_batch, padded.reshape(-1, MASKS_PER_TILE, masks.shape[1])).ravel()[: len(masks)]

    def _tile_losses(
        self, masks: Bool[Array, "masks features"], queries: Points, truth: Truth
    ) -> Int[Array, " masks"]:
        distances = jnp.einsum(
            "mf,qtf->mqt", masks.astype(jnp.float32), self._terms(queries), precision=_HIGHEST
        )
        distances = jnp.where(
            queries.blocks[None, :, None] == self.train.blocks[None, None], jnp.inf, distances
        )
        least = -lax.top_k(-distances, self.k)[0]
        nearest = least[..., :1]
        excess = jnp.mean(least - nearest, axis=2, keepdims=True, where=least < jnp.inf)
        radius = REACH * excess + nearest * RELATIVE_FLOOR + self.unit * ABSOLUTE_FLOOR
        heights = jnp.maximum(1 - (distances - nearest) / radius, 0) ** 4
        votes = jnp.einsum("mqt,tc->mqc", heights, self.ballots, precision=_HIGHEST)
        shares = votes / votes.sum(axis=2, keepdims=True)
        errors = shares - jax.nn.one_hot(truth.labels, shares.shape[2], dtype=jnp.float32)[None]
        costs = jnp.where(truth.costs[None] > 0, (errors**2).sum(axis=2) / 2 * truth.costs[None], 0)
        return jnp.round(costs).astype(jnp.int32).sum(axis=1, dtype=jnp.int32)

    def _terms(self, queries: Points) -> Float[Array, "queries train features"]:
        """What each feature adds to each squared distance."""
        query, row = queries.high[:, None], self.train.high[None]
        terms = (query - row) ** 2
        if self.train.gaps.size:
            gaps = jnp.where(jnp.isnan(query), self.train.gaps[None], queries.gaps[:, None])
            terms = jnp.where(jnp.isnan(terms), gaps, terms)
        return jnp.where(self.nominal[None, None], jnp.where(query != row, self.unit, 0), terms)
