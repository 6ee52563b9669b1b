"""The back end for Hopper GPUs (H100, H200), in Mosaic GPU: no distance ever reaches device memory."""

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
_SHARED_BYTES = 216 * 1024  # of 227 KiB; the rest is for barriers, reductions and alignment
_MAX_BARRIERS = 32

# The widest queries that registers hold beside their unmasked copy, with four warpgroups in a block or two.
_MAX_NARROW_WIDTH, _MAX_RESIDENT_WIDTH = 64, 208

Reducer = Callable[[Any, Array, Any], Any]  # takes a carry, a tile of distances and its level
Sweep = Callable[[Reducer, Any], Any]  # folds all of a mask's tiles, from a start


class LaunchConfig(NamedTuple):
    """How the work is cut up. A block takes ``rows`` queries of one table, and ``group`` masks.

    Attributes:
        warpgroups: Those of a block, which share its masks out.
        buffers: Key tiles in flight when streaming; 0 keeps all the keys in shared memory.
    """

    rows: int
    group: int
    warpgroups: int
    buffers: int


def choose_launch(depth: int, n_buckets: int, width: int, n_queries: int, k: int) -> LaunchConfig | None:
    """A plan for this shape, or ``None`` if the kernel does not take it."""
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
    for rows in (128, 64) if k == 1 else (64,):  # two rungs need the registers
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
    """Look at the live masks. The sightings of the others are left unwritten."""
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
        # The last group is moved back to fit, and passes over the masks of the one before.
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
                    plgpu.commit_smem()  # the norms have been read, so the copy engine may overwrite them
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
