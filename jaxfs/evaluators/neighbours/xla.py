"""The approximate pass for any device: one mask's distances, vmapped over as many masks as fit in memory."""

from collections.abc import Sequence
from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int

from jaxfs.evaluators.neighbours.buckets import WORD_BITS
from jaxfs.evaluators.neighbours.candidates import NeighbourCandidates, find_threshold, is_certain
from jaxfs.evaluators.neighbours.live_queue import LiveQueue
from jaxfs.evaluators.neighbours.matmul import FAR, MaskedTerms, MatmulOperands

_SMALL_BATCH, _MIN_BATCHES = 64, 10


def approximate_pass(
    operands: MatmulOperands,
    terms: MaskedTerms,
    live: Bool[Array, "folds masks"],
    *,
    k: int,
    uses_blocks: bool,
    max_distances: int,
) -> NeighbourCandidates:
    """Find the candidates of the live masks, holding about ``max_distances`` distances at a time."""
    n_folds, n_queries, width = operands.queries.shape
    per_query, n_buckets = operands.train.shape[1], operands.weights.shape[2]
    tile = min(n_queries, max(1, max_distances // per_query))
    batch = min(live.size, max(1, max_distances // (per_query * (tile + width))))
    # The last batch is half empty on average, so a search with few masks wastes less with small batches.
    batch = min(batch, max(_SMALL_BATCH, live.size // _MIN_BATCHES))
    n_tiles = -(-n_queries // tile)

    def one_mask(fold: Int[Array, ""], mask: Int[Array, ""], first: Int[Array, ""]) -> NeighbourCandidates:
        # With only one fold, a constant index lets XLA make one large matrix product of the whole batch.
        source = fold if n_folds > 1 else 0
        queries = lax.dynamic_slice_in_dim(operands.queries[source], first, tile)
        train = operands.train[source] * terms.columns[fold, mask][None]
        distances = terms.norms[fold, mask][:, None] + jnp.einsum(
            "tw,qw->tq", train, queries, precision=lax.Precision.HIGHEST, preferred_element_type=jnp.float32
        )
        if uses_blocks:
            blocks = lax.dynamic_slice_in_dim(operands.query_blocks[source], first, tile)
            distances = jnp.where(operands.train_blocks[source][:, None] == blocks[None], FAR, distances)
        distances = distances.reshape(-1, n_buckets, tile)
        # Without the barrier, XLA reads all the distances again for each use of the minima.
        least = lax.optimization_barrier([distances.min(axis=0)] if k == 1 else _two_smallest(distances))
        bounds = [lax.dynamic_slice_in_dim(each[fold, mask], first, tile) for each in terms.bounds]
        smallest = [minima.T for minima in least]
        threshold = find_threshold(smallest, k, bounds)
        by_word = least[0].reshape(-1, WORD_BITS, tile)
        bits = (
            (by_word[:, bucket] <= threshold[None]).astype(jnp.uint32) << bucket
            for bucket in range(WORD_BITS)
        )
        bitmap = reduce(jnp.bitwise_or, bits)
        if k == 1:
            return NeighbourCandidates(bitmap)
        row_votes = jnp.where(distances <= threshold[None, None], operands.weights[source][..., None], 0)
        running = jnp.pad(row_votes.sum(axis=0, dtype=jnp.int32).cumsum(axis=0), [(1, 0), (0, 0)])
        tallies = jnp.diff(running[operands.class_ends[source]], axis=0, prepend=0)
        return NeighbourCandidates(bitmap, jnp.vstack([tallies, is_certain(smallest, threshold)]))

    queue = LiveQueue.of(live, batch)

    def one_batch(step: Int[Array, ""], queued: NeighbourCandidates) -> NeighbourCandidates:
        start, first = step // n_tiles * batch, jnp.minimum(step % n_tiles * tile, n_queries - tile)
        found = jax.vmap(one_mask, (0, 0, None))(*queue.batch_at(start), first)
        corner = start, jnp.int32(0), first
        return jax.tree.map(lambda old, new: lax.dynamic_update_slice(old, new, corner), queued, found)

    n_rows = operands.class_ends.shape[1] + 1
    blank = NeighbourCandidates(
        jnp.zeros((len(queue.order), n_buckets // WORD_BITS, n_queries), jnp.uint32),
        None if k == 1 else jnp.zeros((len(queue.order), n_rows, n_queries), jnp.int32),
    )
    queued = lax.fori_loop(jnp.int32(0), queue.n_batches * n_tiles, one_batch, blank)
    return jax.tree.map(lambda each: each[queue.places], queued)


def _two_smallest(
    distances: Float32[Array, "depth buckets tile"],
) -> Sequence[Float32[Array, "buckets tile"]]:
    def merge(one: Sequence[Array], other: Sequence[Array]) -> tuple[Array, Array]:
        runner_up = jnp.minimum(jnp.maximum(one[0], other[0]), jnp.minimum(one[1], other[1]))
        return jnp.minimum(one[0], other[0]), runner_up

    far = jnp.float32(FAR)
    return lax.reduce((distances, jnp.full_like(distances, far)), (far, far), merge, [0])
