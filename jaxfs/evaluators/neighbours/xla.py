"""The portable back end: the masked distances of one mask, vmapped over as many as fit in memory."""

from collections.abc import Sequence
from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int

from jaxfs.evaluators.neighbours.lanes import WORD
from jaxfs.evaluators.neighbours.live_queue import LiveQueue
from jaxfs.evaluators.neighbours.product import FAR, MaskedTerms, Product
from jaxfs.evaluators.neighbours.sighting import Sighting, find_limit, is_certain

_SMALL_BATCH, _BATCHES = 64, 10


def look(
    product: Product,
    terms: MaskedTerms,
    live: Bool[Array, "tables masks"],
    *,
    k: int,
    leaves_out: bool,
    max_distances: int,
) -> Sighting:
    """Look at the live masks only, holding about ``max_distances`` distances at a time."""
    n_tables, n_queries, width = product.queries.shape
    per_query, n_lanes = product.keys.shape[1], product.weights.shape[2]
    tile = min(n_queries, max(1, max_distances // per_query))
    batch = min(live.size, max(1, max_distances // (per_query * (tile + width))))
    # A search's last batch is half empty on average, so it is better off with small ones.
    batch = min(batch, max(_SMALL_BATCH, live.size // _BATCHES))
    n_tiles = -(-n_queries // tile)

    def one_mask(table: Int[Array, ""], mask: Int[Array, ""], first: Int[Array, ""]) -> Sighting:
        own = table if n_tables > 1 else 0  # a shared table makes the batch one large product
        queries = lax.dynamic_slice_in_dim(product.queries[own], first, tile)
        keys = product.keys[own] * terms.columns[table, mask][None]
        distances = terms.norms[table, mask][:, None] + jnp.einsum(
            "tw,qw->tq", keys, queries, precision=lax.Precision.HIGHEST, preferred_element_type=jnp.float32
        )
        if leaves_out:
            blocks = lax.dynamic_slice_in_dim(product.query_blocks[own], first, tile)
            distances = jnp.where(product.key_blocks[own][:, None] == blocks[None], FAR, distances)
        distances = distances.reshape(-1, n_lanes, tile)
        # Without the barrier, XLA reads all the distances again for each use of the minima.
        least = lax.optimization_barrier([distances.min(axis=0)] if k == 1 else _two_least(distances))
        bounds = [lax.dynamic_slice_in_dim(each[table, mask], first, tile) for each in terms.bounds]
        rungs = [rung.T for rung in least]
        limit = find_limit(rungs, k, bounds)
        by_word = least[0].reshape(-1, WORD, tile)
        bits = ((by_word[:, lane] <= limit[None]).astype(jnp.uint32) << lane for lane in range(WORD))
        shortlist = reduce(jnp.bitwise_or, bits)
        if k == 1:
            return Sighting(shortlist)
        ballots = jnp.where(distances <= limit[None, None], product.weights[own][..., None], 0)
        running = jnp.pad(ballots.sum(axis=0, dtype=jnp.int32).cumsum(axis=0), [(1, 0), (0, 0)])
        tallies = jnp.diff(running[product.class_ends[own]], axis=0, prepend=0)
        return Sighting(shortlist, jnp.vstack([tallies, is_certain(rungs, limit)]))

    queue = LiveQueue.of(live, batch)

    def one_batch(step: Int[Array, ""], queued: Sighting) -> Sighting:
        start, first = step // n_tiles * batch, jnp.minimum(step % n_tiles * tile, n_queries - tile)
        found = jax.vmap(one_mask, (0, 0, None))(*queue.batch_at(start), first)
        corner = start, jnp.int32(0), first
        return jax.tree.map(lambda old, new: lax.dynamic_update_slice(old, new, corner), queued, found)

    n_rows = product.class_ends.shape[1] + 1
    blank = Sighting(
        jnp.zeros((len(queue.order), n_lanes // WORD, n_queries), jnp.uint32),
        None if k == 1 else jnp.zeros((len(queue.order), n_rows, n_queries), jnp.int32),
    )
    queued = lax.fori_loop(jnp.int32(0), queue.n_batches * n_tiles, one_batch, blank)
    return jax.tree.map(lambda each: each[queue.places], queued)


def _two_least(distances: Float32[Array, "depth lanes tile"]) -> Sequence[Float32[Array, "lanes tile"]]:
    def merge(one: Sequence[Array], other: Sequence[Array]) -> tuple[Array, Array]:
        runner_up = jnp.minimum(jnp.maximum(one[0], other[0]), jnp.minimum(one[1], other[1]))
        return jnp.minimum(one[0], other[0]), runner_up

    far = jnp.float32(FAR)
    return lax.reduce((distances, jnp.full_like(distances, far)), (far, far), merge, [0])
