"""Lets a loop over batches of a fixed shape skip the masks that are not *live*, meaning that they need no score."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxfs._utils.arrays import round_up


class LiveQueue(NamedTuple):
    """The live masks of all folds in one sequence, padded with the first mask.

    Results are written in the queue's order and gathered once at the end, since a scatter inside the loop is
    far slower.

    Attributes:
        order: For each place in the queue, the flat index of its fold and mask.
        places: Each live mask's place in the queue.
        n_batches: How many batches hold a live mask.
        batch: The number of masks in a batch.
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
        """The fold index and the mask index of each entry in the batch that begins at ``start``."""
        return jnp.divmod(lax.dynamic_slice_in_dim(self.order, start, self.batch), self.places.shape[1])
