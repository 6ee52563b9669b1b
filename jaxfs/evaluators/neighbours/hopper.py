"""The approximate pass for Hopper GPUs (H100, H200), in Mosaic GPU. No distance is written to device memory.

A *level* is one training row from each bucket, and a tile holds the distances from some queries to one level.
If all levels fit in shared memory, they stay *resident* there while a thread block runs many masks. Otherwise
a thread block runs one mask, and *streams* the levels through a few buffers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from jaxfs._utils.arrays import round_up
from jaxfs.evaluators.neighbours.buckets import MIN_BUCKETS, WORD_BITS
from jaxfs.evaluators.neighbours.candidates import (
    NeighbourCandidates,
    SmallestDistances,
    find_threshold,
    is_certain,
)
from jaxfs.evaluators.neighbours.matmul import FAR, MaskedTerms, MatmulOperands

_BUCKETS = MIN_BUCKETS
# A thread block has 227 KiB of shared memory. The rest of it is left for barriers, reductions and alignment.
_SHARED_BYTES = 216 * 1024
_MAX_BARRIERS = 32

# Up to these widths, registers hold both the masked and the unmasked queries. The first is for four
# warpgroups in a thread block, and the second for two.
_MAX_NARROW_WIDTH, _MAX_RESIDENT_WIDTH = 64, 208

# A reducer takes a carry, a tile of distances and the tile's level, and returns the new carry.
Reducer = Callable[[Any, Array, Any], Any]
# A sweep applies a reducer to all of a mask's tiles, starting from a given carry.
Sweep = Callable[[Reducer, Any], Any]


class LaunchConfig(NamedTuple):
    """How the work is divided among thread blocks. Each works on one fold.

    Attributes:
        rows: The number of queries in a thread block.
        group: The number of masks in a thread block.
        warpgroups: How many warpgroups divide those masks among them.
        buffers: How many levels are in flight when streaming, or 0 if all are resident.
    """

    rows: int
    group: int
    warpgroups: int
    buffers: int


def choose_launch(depth: int, n_buckets: int, width: int, n_queries: int, k: int) -> LaunchConfig | None:
    """The configuration for this shape, or ``None`` if the kernel cannot run it."""
    if n_buckets != _BUCKETS:
        return None
    tile_bytes = 2 * _BUCKETS * width
    if width <= _MAX_RESIDENT_WIDTH and depth <= _MAX_BARRIERS:
        for group in (64, 32, 16):
            if depth * (tile_bytes + 4 * group * _BUCKETS) <= _SHARED_BYTES:
                return LaunchConfig(
                    rows=64,
                    group=group,
                    warpgroups=4 if width <= _MAX_NARROW_WIDTH and k == 1 else 2,
                    buffers=0,
                )
    buffers = 4 if width <= _MAX_NARROW_WIDTH else 2
    # For k over 1, the second smallest distances take the registers that 128 queries would need.
    for rows in (128, 64) if k == 1 else (64,):
        if n_queries % rows == 0 and buffers * tile_bytes + 2 * rows * width <= _SHARED_BYTES:
            return LaunchConfig(rows, group=1, warpgroups=1, buffers=buffers)
    return None


def approximate_pass(
    operands: MatmulOperands,
    terms: MaskedTerms,
    live: Bool[Array, "folds masks"],
    *,
    k: int,
    uses_blocks: bool,
    launch: LaunchConfig,
) -> NeighbourCandidates:
    """Find the candidates of the live masks. The outputs of the other masks are left unwritten."""
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import mosaic_gpu as plgpu

    (n_folds, n_masks), (_, n_queries, width) = live.shape, operands.queries.shape
    depth, rows = operands.train.shape[1] // _BUCKETS, launch.rows
    group = min(launch.group, n_masks)
    slots = min(launch.buffers, depth) or depth
    step = next(columns for columns in (64, 32, 16) if width % columns == 0)
    n_classes, n_smallest = operands.class_ends.shape[1], min(k, 2)
    layout, tile = plgpu.Layout.WGMMA, (rows, _BUCKETS)

    def along(axis: int, ref: Any, shape: tuple[int, ...]) -> Array:
        """Load a vector that varies along one axis of a tile."""
        return lax.broadcast_in_dim(
            plgpu.load(ref, layout=layout.reduce(1 - axis), optimized=False), shape, [axis]
        )

    def swizzled_buffer(*shape: int) -> Any:
        swizzle = plgpu.TilingTransform((8, step)), plgpu.SwizzleTransform(2 * step)  # type: ignore[abstract]
        return plgpu.SMEM(shape, jnp.float16, transforms=swizzle)

    def body(inputs: Any, *outputs: Any, shared: Any) -> None:
        live, (columns, norms, bounds), queries, train, train_blocks, query_blocks, weights, class_ends = (
            inputs
        )
        shared_train, shared_norms, shared_queries, arrived = shared
        fold, query_range = lax.axis_index("fold"), pl.ds(lax.axis_index("queries") * rows, rows)
        # The last group is shifted back to stay in bounds, and skips the masks of the group before it.
        first = jnp.minimum(lax.axis_index("group") * group, n_masks - group)
        n_skipped = lax.axis_index("group") * group - first

        def fetch(level: Any, slot: Any) -> None:
            part = pl.ds(level * _BUCKETS, _BUCKETS)
            plgpu.copy_gmem_to_smem(train.at[fold, part], shared_train.at[slot], arrived.at[slot])
            plgpu.copy_gmem_to_smem(
                norms.at[fold, pl.ds(first, group), part], shared_norms.at[slot], arrived.at[slot]
            )

        def prefetch() -> None:
            for slot in range(slots):
                fetch(slot, slot)

        def load_queries(part: Any) -> Array:
            return plgpu.load(queries.at[fold, query_range, part], layout=layout, optimized=False)

        def masked(values: Array, mask: Array, part: Any) -> Array:
            return values * along(1, columns.at[fold, mask, part], values.shape)

        def distances(masked_queries: Any, member: Any, level: Any, slot: Any) -> Array:
            def multiply(accumulator: Any) -> None:
                plgpu.wgmma(accumulator, masked_queries, shared_train.at[slot].transpose((1, 0)))

            found = pl.run_state(multiply)(plgpu.ACC.init(along(1, shared_norms.at[slot, member], tile)))
            if not uses_blocks:
                return found
            row_blocks = along(1, train_blocks.at[fold, pl.ds(level * _BUCKETS, _BUCKETS)], tile)
            return jnp.where(row_blocks == along(0, query_blocks.at[fold, query_range], tile), FAR, found)

        def keep_smallest(smallest: SmallestDistances, found: Array, _: Any) -> SmallestDistances:
            kept = []
            for minima in smallest:
                kept.append(jnp.minimum(minima, found))
                found = jnp.maximum(minima, found)
            return [*kept, found][:n_smallest]

        def write_candidates(mask: Array, sweep: Sweep, start: SmallestDistances) -> None:
            smallest = sweep(keep_smallest, start)
            query_bounds = [
                plgpu.load(each.at[fold, mask, query_range], layout=layout.reduce(1), optimized=False)
                for each in bounds
            ]
            threshold = find_threshold(smallest, k, query_bounds)
            for word in range(_BUCKETS // WORD_BITS):
                part = smallest[0][:, word * WORD_BITS : (word + 1) * WORD_BITS]
                close = part <= lax.broadcast_in_dim(threshold, part.shape, [0])
                bits = 1 << plgpu.broadcasted_iota(jnp.int32, part.shape, 1, layout=layout)
                outputs[0][fold, mask, word, query_range] = jnp.where(close, bits, 0).sum(
                    axis=1, dtype=jnp.int32
                )
            if k > 1:
                outputs[1][fold, mask, n_classes, query_range] = is_certain(smallest, threshold)
                tally(mask, sweep, lax.broadcast_in_dim(threshold, tile, [0]))

        def tally(mask: Array, sweep: Sweep, threshold: Array) -> None:
            def count(row_votes: Array, found: Array, level: Any) -> Array:
                return row_votes + jnp.where(found <= threshold, along(1, weights.at[fold, level], tile), 0)

            row_votes = sweep(count, plgpu.layout_cast(jnp.zeros(tile, jnp.int32), layout))
            buckets = plgpu.broadcasted_iota(jnp.int32, tile, 1, layout=layout)

            def write(label: Array, earlier: Array) -> Array:
                running = jnp.where(buckets < class_ends[fold, label], row_votes, 0).sum(
                    axis=1, dtype=jnp.int32
                )
                outputs[1][fold, mask, label, query_range] = running - earlier
                return running

            lax.fori_loop(
                0, n_classes, write, plgpu.layout_cast(jnp.zeros(rows, jnp.int32), layout.reduce(1))
            )

        def run_streaming() -> None:
            def sweep(reducer: Reducer, start: Any) -> Any:
                def one_level(level: Array, carry: Any) -> Any:
                    slot = lax.rem(level, slots)
                    plgpu.barrier_wait(arrived.at[slot])
                    found = distances(shared_queries, 0, level, slot)
                    # The norms have been read, so the copy engine may now overwrite them.
                    plgpu.commit_smem()
                    pl.when(level + slots < depth)(lambda: fetch(level + slots, slot))
                    return reducer(carry, found, level)

                prefetch()
                return lax.fori_loop(0, depth, one_level, start)

            for start in range(0, width, step):
                part = pl.ds(start, step)
                shared_queries[:, part] = masked(load_queries(part), first, part)
            plgpu.commit_smem()
            write_candidates(
                first, sweep, [plgpu.layout_cast(jnp.full(tile, FAR, jnp.float32), layout)] * n_smallest
            )

        def run_resident() -> None:
            warpgroup = lax.axis_index("warpgroup")
            pl.when(warpgroup == 0)(prefetch)
            values = load_queries(slice(None))
            for slot in range(slots):
                plgpu.barrier_wait(arrived.at[slot])

            @pl.loop(n_skipped + warpgroup, group, step=launch.warpgroups)
            def _(member: Array) -> None:
                @pl.when(live[fold, first + member] > 0)
                def _() -> None:
                    masked_queries = masked(values, first + member, slice(None))

                    def sweep(reducer: Reducer, carry: Any) -> Any:
                        for level in range(depth):
                            carry = reducer(carry, distances(masked_queries, member, level, level), level)
                        return carry

                    write_candidates(first + member, sweep, [])

        if launch.buffers:
            pl.when(live[fold, first] > 0)(run_streaming)
        else:
            run_resident()

    shared = (
        swizzled_buffer(slots, _BUCKETS, width),
        plgpu.SMEM((slots, group, _BUCKETS), jnp.float32),
        swizzled_buffer(rows if launch.buffers else 8, width),
        plgpu.Barrier(num_arrivals=2, num_barriers=slots),
    )
    heights = (_BUCKETS // WORD_BITS, n_classes + 1)[:n_smallest]
    blocks = operands.train_blocks, operands.query_blocks
    words, *tallies = plgpu.kernel(
        body,
        out_type=[jax.ShapeDtypeStruct((n_folds, n_masks, each, n_queries), jnp.int32) for each in heights],
        scratch_types={"shared": shared},
        grid=(n_folds, round_up(n_masks, group) // group, n_queries // rows),
        grid_names=("fold", "group", "queries"),
        num_threads=launch.warpgroups,
        thread_name="warpgroup",
        compiler_params=plgpu.CompilerParams(approx_math=True),
    )(
        (
            live.astype(jnp.int32),
            terms,
            operands.queries,
            operands.train,
            *blocks,
            operands.weights,
            operands.class_ends,
        )
    )
    return NeighbourCandidates(words.view(jnp.uint32), *tallies)
