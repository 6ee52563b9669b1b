"""The portable back end: the masked distances of one mask, vmapped over as many as fit in memory."""

from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

from jaxfs.kernels.arrays import round_up
from jaxfs.kernels.neighbours.lanes import WORD
from jaxfs.kernels.neighbours.product import FAR, MaskedTerms, Product, kth_least, reach

_SMALL_BATCH, _BATCHES = 64, 10


def shortlist(
    product: Product,
    terms: MaskedTerms,
    live: Bool[Array, "tables masks"],
    *,
    k: int,
    n_lanes: int,
    leaves_out: bool,
    most_distances: int,
) -> UInt32[Array, "tables masks words queries"]:
    """Shortlist lanes for the live masks only, holding about ``most_distances`` distances at a time."""
    (n_tables, n_masks), (_, n_queries, width) = live.shape, product.queries.shape
    per_query = product.keys.shape[1]
    tile = min(n_queries, max(1, most_distances // per_query))
    batch = min(live.size, max(1, most_distances // (per_query * (tile + width))))
    # A search's last batch is half empty on average, so it is better off with small ones.
    batch = min(batch, max(_SMALL_BATCH, live.size // _BATCHES))
    n_tiles = -(-n_queries // tile)

    def one_mask(
        table: Int[Array, ""], mask: Int[Array, ""], first: Int[Array, ""]
    ) -> UInt32[Array, "words tile"]:
        own = table if n_tables > 1 else 0  # a shared table makes the batch one large product
        queries = lax.dynamic_slice_in_dim(product.queries[own], first, tile)
        keys = product.keys[own] * terms.columns[table, mask][None]
        distances = terms.norms[table, mask][:, None] + jnp.einsum(
            "tw,qw->tq", keys, queries, precision=lax.Precision.HIGHEST, preferred_element_type=jnp.float32
        )
        if leaves_out:
            blocks = lax.dynamic_slice_in_dim(product.query_blocks[own], first, tile)
            distances = jnp.where(product.key_blocks[own][:, None] == blocks[None], FAR, distances)
        # Without the barrier, XLA reads all the distances again for each use of the minima.
        minima = lax.optimization_barrier(distances.reshape(-1, n_lanes, tile).min(axis=0))
        bounds = (lax.dynamic_slice_in_dim(each[table, mask], first, tile) for each in terms.bounds)
        limit = jnp.minimum(reach(kth_least(minima.T, k), *bounds), FAR / 2)
        by_word = minima.reshape(-1, WORD, tile)
        bits = ((by_word[:, lane] <= limit[None]).astype(jnp.uint32) << lane for lane in range(WORD))
        return reduce(jnp.bitwise_or, bits)

    queue = jnp.nonzero(live.ravel(), size=round_up(live.size, batch))[0].astype(jnp.int32)

    def one_batch(step: Int[Array, ""], queued: Array) -> Array:
        start, first = step // n_tiles * batch, jnp.minimum(step % n_tiles * tile, n_queries - tile)
        table, mask = jnp.divmod(lax.dynamic_slice_in_dim(queue, start, batch), n_masks)
        found = jax.vmap(one_mask, (0, 0, None))(table, mask, first)
        return lax.dynamic_update_slice(queued, found, (start, jnp.int32(0), first))

    # Answers are written in the queue's order and put back once, since a scatter in the loop is far slower.
    n_steps = (live.sum(dtype=jnp.int32) + batch - 1) // batch * n_tiles
    blank = jnp.zeros((len(queue), n_lanes // WORD, n_queries), jnp.uint32)
    places = jnp.maximum(jnp.cumsum(live.ravel()) - 1, 0).reshape(live.shape)
    return lax.fori_loop(jnp.int32(0), n_steps, one_batch, blank)[places]
