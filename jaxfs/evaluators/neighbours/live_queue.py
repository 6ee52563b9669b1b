"""Lets a loop of fixed-shape batches skip the masks that are not live."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxfs._utils.arrays import round_up


class LiveQueue(NamedTuple):
    """The live masks of all tables in a row, padded with the first mask.

    Attributes:
        places: Each live mask's place in the queue. Answers are written in the queue's order and put back once,
            since a scatter in the loop is far slower.
    """

    order: Int[Array, " queue"]
    places: Int[Array, "folds masks"]
    n_batches: Int[Array, ""]
    batch: int

    @classmethod
    def of(cls, live: Bool[Array, "folds masks"], batch: int) -> Self:
        counts = jnp.cumsum(live.ravel(), dtype=jnp.int32)
        size, indices = round_up(live.size, batch), jnp.arange(live.size, dtype=jnp.int32)
        order = (
            jnp.zeros(size, jnp.int32).at[jnp.where(live.ravel(), counts - 1, size)].set(indices, mode="drop")
        )
        return cls(order, jnp.maximum(counts - 1, 0).reshape(live.shape), -(-counts[-1] // batch), batch)

    def batch_at(self, start: Int[Array, ""]) -> tuple[Int[Array, " batch"], Int[Array, " batch"]]:
        """The tables of a batch's masks, and their numbers there."""
        return jnp.divmod(lax.dynamic_slice_in_dim(self.order, start, self.batch), self.places.shape[1])
