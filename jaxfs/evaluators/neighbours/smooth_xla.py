"""Smooth votes in plain XLA, by direct differences over the selected columns of the live masks.

Distances are summed in the features' order, and votes as integers, so that no tile's shape changes a loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Float32, Int

from jaxfs._utils.arrays import AnyArray, pad_to
from jaxfs._utils.devices import max_values, to_device
from jaxfs.evaluators.neighbours.lanes import coarse, count_padded_queries
from jaxfs.evaluators.neighbours.live_queue import LiveQueue
from jaxfs.evaluators.neighbours.smooth import ABSOLUTE_FLOOR, REACH, RELATIVE_FLOOR, WHOLE_LOSS, Truth
from jaxfs.evaluators.neighbours.table import Kind, Table, group_by_class

_DEPTH = 16  # training rows in a lane, all of one class
_FEATURES_PER_PASS = 16
_MAX_MASKS = 64  # of a batch, which is padded with masks that are not live


class Columns(NamedTuple):
    """One side of the stacked tables. After the features comes one of zeros, which pads a selection."""

    values: Float32[AnyArray, "tables features+1 rows"]
    gaps: Float32[AnyArray, "tables features+1 rows"] | None
    blocks: Int[AnyArray, "tables rows"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothDeviceKernel:
    """Stacked tables on the device. Training rows are ordered by depth, then lane.

    Attributes:
        weights: 0 marks a row that is only padding, as a cost of 0 marks such a query.
        class_ends: The lane after each class's last.
    """

    train: Columns
    queries: Columns
    truth: Truth
    weights: Int[Array, "tables train"]
    class_ends: Int[Array, "tables classes"]
    nominal: Bool[Array, " features+1"] | None
    unit: Float32[Array, " tables"]
    k: int = field(metadata={"static": True})
    tile: int = field(metadata={"static": True})

    @classmethod
    def of(cls, folds: Sequence[tuple[Table, Truth]], k: int) -> Self:
        """Pad the folds to one shape, from a few sizes so that similar tables share a compilation."""
        n_lanes = coarse(max(int((-(-table.class_sizes // _DEPTH)).sum()) for table, _ in folds))
        n_queries = count_padded_queries([table for table, _ in folds])
        nominal = np.append(folds[0][0].kinds == Kind.NOMINAL, False)

        def arrange(table: Table, truth: Truth) -> tuple[object, ...]:
            rows = pad_to(group_by_class(table.class_sizes, _DEPTH)[0], n_lanes, fill=-1).T.ravel()
            sides = (table.train, rows), (table.queries, pad_to(np.arange(len(truth.labels)), n_queries))
            return (
                *(
                    Columns(
                        pad_to(side.high[taken].T, len(nominal)),
                        pad_to(side.gaps[taken].T, len(nominal)) if side.gaps.size else None,
                        side.blocks[taken],
                    )
                    for side, taken in sides
                ),
                Truth(*(pad_to(column, n_queries) for column in truth)),
                np.where(rows < 0, 0, table.weights[rows]),
                np.cumsum(-(-table.class_sizes // _DEPTH), dtype=np.int32),
                table.unit,
            )

        *stacked, unit = jax.tree.map(lambda *each: np.stack(each), *(arrange(*fold) for fold in folds))
        k = min(k, n_lanes * _DEPTH)
        return to_device(cls(*stacked, nominal if nominal.any() else None, unit, k, max_values()))  # type: ignore[call-arg]

    def losses(
        self, masks: Bool[Array, "tables masks features"], live: Bool[Array, "tables masks"]
    ) -> Int[Array, "tables masks"]:
        """Each live mask's loss, out of ``WHOLE_LOSS``."""
        n_train, n_queries = self.weights.shape[1], self.truth.costs.shape[1]
        per_query = n_train + 4 * self.class_ends.shape[1]
        n_tiles = min(n_queries, -(-n_queries * per_query // self.tile))
        tile = -(-n_queries // n_tiles)
        n_tiles = -(-n_queries // tile)
        batch = max(1, min(_MAX_MASKS, live.size, self.tile // (tile * per_query + masks.shape[2])))
        queue = LiveQueue.of(live, batch)

        def one_batch(step: Int[Array, ""], queued: Int[Array, " queue"]) -> Int[Array, " queue"]:
            start, wanted = step // n_tiles * batch, step % n_tiles * tile
            tables, members = queue.batch_at(start)
            # The last tile is moved back to fit, and passes over the queries of the one before.
            queries = jnp.minimum(wanted, n_queries - tile) + jnp.arange(tile, dtype=jnp.int32)
            distances = self._distances(tables, masks[tables, members], queries)
            costs = jax.vmap(self._costs, (0, 0, None))(tables, distances, queries)
            found = jnp.where((queries >= wanted)[None], costs, 0).sum(axis=1, dtype=jnp.int32)
            so_far = lax.dynamic_slice_in_dim(queued, start, batch)
            return lax.dynamic_update_slice_in_dim(queued, so_far + found, start, axis=0)

        queued = lax.fori_loop(
            jnp.int32(0), queue.n_batches * n_tiles, one_batch, jnp.zeros_like(queue.order)
        )
        return queued[queue.places]

    def _distances(
        self, tables: Int[Array, " batch"], masks: Bool[Array, "batch features"], queries: Int[Array, " tile"]
    ) -> Float32[Array, "batch tile train"]:
        counts = jnp.cumsum(masks, axis=1, dtype=jnp.int32)

        def add_pass(index: Array, distances: Array) -> Array:
            ranks = index * _FEATURES_PER_PASS + jnp.arange(_FEATURES_PER_PASS, dtype=jnp.int32)
            find = partial(jnp.searchsorted, v=ranks, side="right", method="scan_unrolled")
            features = jax.vmap(find)(counts)
            return jax.vmap(self._add_terms, (0, 0, None, 0))(tables, features, queries, distances)

        same_block = self.queries.blocks[tables][:, queries, None] == self.train.blocks[tables, None]
        barred = same_block | (self.weights[tables, None] == 0)
        first = add_pass(jnp.int32(0), jnp.where(barred, jnp.float32(jnp.inf), 0))
        return lax.fori_loop(jnp.int32(1), -(-counts[:, -1].max() // _FEATURES_PER_PASS), add_pass, first)

    def _add_terms(
        self,
        table: Int[Array, ""],
        features: Int[Array, " features"],
        queries: Int[Array, " tile"],
        distances: Float32[Array, "tile train"],
    ) -> Float32[Array, "tile train"]:
        def gather(side: Columns) -> Columns:
            return jax.tree.map(lambda columns: columns[table, features], side._replace(blocks=None))  # type: ignore[arg-type]

        own = jax.tree.map(lambda columns: columns[:, queries], gather(self.queries))
        rows = gather(self.train)
        # Without the barrier, XLA would gather each value again for every pair of rows.
        own, rows = lax.optimization_barrier((own, rows))
        for index in range(len(features)):
            query, row = own.values[index, :, None], rows.values[index, None]
            terms = (query - row) ** 2
            if own.gaps is not None and rows.gaps is not None:
                gaps = jnp.where(jnp.isnan(query), rows.gaps[index, None], own.gaps[index, :, None])
                terms = jnp.where(jnp.isnan(terms), gaps, terms)
            if self.nominal is not None:
                mismatches = jnp.where(query != row, self.unit[table], 0)
                terms = jnp.where(self.nominal[features][index], mismatches, terms)
            distances += terms
        return distances

    def _costs(
        self, table: Int[Array, ""], distances: Float32[Array, "tile train"], queries: Int[Array, " tile"]
    ) -> Int[Array, " tile"]:
        by_lane = distances.reshape(len(queries), _DEPTH, -1)
        nearest, excess = _nearest_and_excess(by_lane, self.k)
        # No rounded product is added to, since whether XLA fuses the two follows the tile's shape.
        floor = nearest * RELATIVE_FLOOR + self.unit[table] * ABSOLUTE_FLOOR
        radius = lax.optimization_barrier(REACH * excess) + floor
        nearest, radius, slope = (each[:, None, None] for each in (nearest, radius, 1 / radius))
        heights = (jnp.maximum(radius - (by_lane - nearest), 0) * slope) ** 4
        ballots = _whole(heights * self.weights[table].reshape(1, _DEPTH, -1).astype(jnp.float32))
        running = jnp.pad(ballots.sum(axis=1, dtype=jnp.int32).cumsum(axis=1), [(0, 0), (1, 0)])
        votes = jnp.diff(running[:, self.class_ends[table]], axis=1, prepend=0)

        shares = votes.astype(jnp.float32) / running[:, -1:].astype(jnp.float32)
        labels, costs = (column[table, queries] for column in self.truth)
        errors = shares - jax.nn.one_hot(labels, shares.shape[1], dtype=jnp.float32)
        losses = _whole(errors**2 * (WHOLE_LOSS / 2)).sum(axis=1, dtype=jnp.int32).astype(jnp.float32)
        return jnp.where(costs > 0, _whole(losses / WHOLE_LOSS * costs), 0)


def _whole(values: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    return lax.round(values, lax.RoundingMethod.TO_NEAREST_EVEN).astype(jnp.int32)


def _nearest_and_excess(
    distances: Float32[Array, "queries depth lanes"], k: int
) -> tuple[Float32[Array, " queries"], Float32[Array, " queries"]]:
    """The least distance, and the mean excess over it of the k least that are finite."""
    if distances.shape[2] > k:  # the k least lie in the k lanes with the least minima, and ``top_k`` sorts
        lanes = lax.top_k(-distances.min(axis=1), k)[1]
        distances = jnp.take_along_axis(distances, lanes[:, None], axis=2, mode="promise_in_bounds")
    least = -lax.top_k(-distances.reshape(len(distances), -1), k)[0].T
    found = least < jnp.inf
    return least[0], sum(jnp.where(found, least - least[:1], 0)) / found.sum(axis=0, dtype=jnp.float32)
