"""The back end for Hopper GPUs (H100, H200), in Mosaic GPU: no distance ever reaches device memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from jaxfs._utils.arrays import round_up
from jaxfs.evaluators.neighbours.lanes import MIN_LANES, WORD
from jaxfs.evaluators.neighbours.product import FAR, MaskedTerms, Product
from jaxfs.evaluators.neighbours.sighting import Rungs, Sighting, find_limit, is_certain

_LANES = MIN_LANES
_SHARED_BYTES = 216 * 1024  # of 227 KiB; the rest is for barriers, reductions and alignment
_MAX_BARRIERS = 32

# The widest queries that registers hold beside their unmasked copy, with four warpgroups in a block or two.
_NARROW, _WIDEST_RESIDENT = 64, 208

Fold = Callable[[Any, Array, Any], Any]  # takes a carry, a tile of distances and its level
Sweep = Callable[[Fold, Any], Any]  # folds all of a mask's tiles, from a start


class Plan(NamedTuple):
    """How the work is cut up. A block takes ``rows`` queries of one table, and ``group`` masks.

    Attributes:
        warpgroups: Those of a block, which share its masks out.
        buffers: Key tiles in flight when streaming; 0 keeps all the keys in shared memory.
    """

    rows: int
    group: int
    warpgroups: int
    buffers: int


def make_plan(depth: int, n_lanes: int, width: int, n_queries: int, k: int) -> Plan | None:
    """A plan for this shape, or ``None`` if the kernel does not take it."""
    if n_lanes != _LANES:
        return None
    tile_bytes = 2 * _LANES * width
    if width <= _WIDEST_RESIDENT and depth <= _MAX_BARRIERS:
        for group in (64, 32, 16):
            if depth * (tile_bytes + 4 * group * _LANES) <= _SHARED_BYTES:
                return Plan(
                    rows=64, group=group, warpgroups=4 if width <= _NARROW and k == 1 else 2, buffers=0
                )
    buffers = 4 if width <= _NARROW else 2
    for rows in (128, 64) if k == 1 else (64,):  # two rungs need the registers
        if n_queries % rows == 0 and buffers * tile_bytes + 2 * rows * width <= _SHARED_BYTES:
            return Plan(rows, group=1, warpgroups=1, buffers=buffers)
    return None


def look(
    product: Product,
    terms: MaskedTerms,
    live: Bool[Array, "tables masks"],
    *,
    k: int,
    leaves_out: bool,
    plan: Plan,
) -> Sighting:
    """Look at the live masks. The sightings of the others are left unwritten."""
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import mosaic_gpu as plgpu

    (n_tables, n_masks), (_, n_queries, width) = live.shape, product.queries.shape
    depth, rows = product.keys.shape[1] // _LANES, plan.rows
    group = min(plan.group, n_masks)
    slots = min(plan.buffers, depth) or depth
    step = next(columns for columns in (64, 32, 16) if width % columns == 0)
    n_classes, n_rungs = product.class_ends.shape[1], min(k, 2)
    layout, tile = plgpu.Layout.WGMMA, (rows, _LANES)

    def along(axis: int, ref: Any, shape: tuple[int, ...]) -> Array:
        """Load a vector that varies along one axis of a tile."""
        return lax.broadcast_in_dim(
            plgpu.load(ref, layout=layout.reduce(1 - axis), optimized=False), shape, [axis]
        )

    def operand(*shape: int) -> Any:
        swizzle = plgpu.TilingTransform((8, step)), plgpu.SwizzleTransform(2 * step)  # type: ignore[abstract]
        return plgpu.SMEM(shape, jnp.float16, transforms=swizzle)

    def body(inputs: Any, *outputs: Any, shared: Any) -> None:
        live, (columns, norms, bounds), queries, keys, key_blocks, query_blocks, weights, class_ends = inputs
        shared_keys, shared_norms, shared_queries, arrived = shared
        table, block = lax.axis_index("table"), pl.ds(lax.axis_index("queries") * rows, rows)
        # The last group is moved back to fit, and passes over the masks of the one before.
        first = jnp.minimum(lax.axis_index("group") * group, n_masks - group)
        n_passed = lax.axis_index("group") * group - first

        def fetch(level: Any, slot: Any) -> None:
            part = pl.ds(level * _LANES, _LANES)
            plgpu.copy_gmem_to_smem(keys.at[table, part], shared_keys.at[slot], arrived.at[slot])
            plgpu.copy_gmem_to_smem(
                norms.at[table, pl.ds(first, group), part], shared_norms.at[slot], arrived.at[slot]
            )

        def prefetch() -> None:
            for slot in range(slots):
                fetch(slot, slot)

        def load_queries(part: Any) -> Array:
            return plgpu.load(queries.at[table, block, part], layout=layout, optimized=False)

        def masked(values: Array, mask: Array, part: Any) -> Array:
            return values * along(1, columns.at[table, mask, part], values.shape)

        def distances(masked_queries: Any, member: Any, level: Any, slot: Any) -> Array:
            def multiply(accumulator: Any) -> None:
                plgpu.wgmma(accumulator, masked_queries, shared_keys.at[slot].transpose((1, 0)))

            found = pl.run_state(multiply)(plgpu.ACC.init(along(1, shared_norms.at[slot, member], tile)))
            if not leaves_out:
                return found
            theirs = along(1, key_blocks.at[table, pl.ds(level * _LANES, _LANES)], tile)
            return jnp.where(theirs == along(0, query_blocks.at[table, block], tile), FAR, found)

        def sift(rungs: Rungs, found: Array, _: Any) -> Rungs:
            kept = []
            for rung in rungs:
                kept.append(jnp.minimum(rung, found))
                found = jnp.maximum(rung, found)
            return [*kept, found][:n_rungs]

        def report(mask: Array, sweep: Sweep, start: Rungs) -> None:
            rungs = sweep(sift, start)
            own = [
                plgpu.load(each.at[table, mask, block], layout=layout.reduce(1), optimized=False)
                for each in bounds
            ]
            limit = find_limit(rungs, k, own)
            for word in range(_LANES // WORD):
                part = rungs[0][:, word * WORD : (word + 1) * WORD]
                close = part <= lax.broadcast_in_dim(limit, part.shape, [0])
                bits = 1 << plgpu.broadcasted_iota(jnp.int32, part.shape, 1, layout=layout)
                outputs[0][table, mask, word, block] = jnp.where(close, bits, 0).sum(axis=1, dtype=jnp.int32)
            if k > 1:
                outputs[1][table, mask, n_classes, block] = is_certain(rungs, limit)
                tally(mask, sweep, lax.broadcast_in_dim(limit, tile, [0]))

        def tally(mask: Array, sweep: Sweep, limit: Array) -> None:
            def count(ballots: Array, found: Array, level: Any) -> Array:
                return ballots + jnp.where(found <= limit, along(1, weights.at[table, level], tile), 0)

            ballots = sweep(count, plgpu.layout_cast(jnp.zeros(tile, jnp.int32), layout))
            lanes = plgpu.broadcasted_iota(jnp.int32, tile, 1, layout=layout)

            def write(label: Array, earlier: Array) -> Array:
                running = jnp.where(lanes < class_ends[table, label], ballots, 0).sum(axis=1, dtype=jnp.int32)
                outputs[1][table, mask, label, block] = running - earlier
                return running

            lax.fori_loop(
                0, n_classes, write, plgpu.layout_cast(jnp.zeros(rows, jnp.int32), layout.reduce(1))
            )

        def stream() -> None:
            def sweep(fold: Fold, start: Any) -> Any:
                def descend(level: Array, carry: Any) -> Any:
                    slot = lax.rem(level, slots)
                    plgpu.barrier_wait(arrived.at[slot])
                    found = distances(shared_queries, 0, level, slot)
                    plgpu.commit_smem()  # the norms have been read, so the copy engine may overwrite them
                    pl.when(level + slots < depth)(lambda: fetch(level + slots, slot))
                    return fold(carry, found, level)

                prefetch()
                return lax.fori_loop(0, depth, descend, start)

            for start in range(0, width, step):
                part = pl.ds(start, step)
                shared_queries[:, part] = masked(load_queries(part), first, part)
            plgpu.commit_smem()
            report(first, sweep, [plgpu.layout_cast(jnp.full(tile, FAR, jnp.float32), layout)] * n_rungs)

        def reside() -> None:
            warpgroup = lax.axis_index("warpgroup")
            pl.when(warpgroup == 0)(prefetch)
            values = load_queries(slice(None))
            for slot in range(slots):
                plgpu.barrier_wait(arrived.at[slot])

            @pl.loop(n_passed + warpgroup, group, step=plan.warpgroups)
            def _(member: Array) -> None:
                @pl.when(live[table, first + member] > 0)
                def _() -> None:
                    masked_queries = masked(values, first + member, slice(None))

                    def sweep(fold: Fold, carry: Any) -> Any:
                        for level in range(depth):
                            carry = fold(carry, distances(masked_queries, member, level, level), level)
                        return carry

                    report(first + member, sweep, [])

        if plan.buffers:
            pl.when(live[table, first] > 0)(stream)
        else:
            reside()

    shared = (
        operand(slots, _LANES, width),
        plgpu.SMEM((slots, group, _LANES), jnp.float32),
        operand(rows if plan.buffers else 8, width),
        plgpu.Barrier(num_arrivals=2, num_barriers=slots),
    )
    heights = (_LANES // WORD, n_classes + 1)[:n_rungs]
    blocks = product.key_blocks, product.query_blocks
    words, *tallies = plgpu.kernel(
        body,
        out_type=[jax.ShapeDtypeStruct((n_tables, n_masks, each, n_queries), jnp.int32) for each in heights],
        scratch_types={"shared": shared},
        grid=(n_tables, round_up(n_masks, group) // group, n_queries // rows),
        grid_names=("table", "group", "queries"),
        num_threads=plan.warpgroups,
        thread_name="warpgroup",
        compiler_params=plgpu.CompilerParams(approx_math=True),
    )(
        (
            live.astype(jnp.int32),
            terms,
            product.queries,
            product.keys,
            *blocks,
            product.weights,
            product.class_ends,
        )
    )
    return Sighting(words.view(jnp.uint32), *tallies)
