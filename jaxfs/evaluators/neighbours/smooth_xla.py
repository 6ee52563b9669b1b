"""Smooth votes in plain XLA, by direct differences over the selected columns of the live masks.

Distances are summed in the order of the features, and votes are summed as integers, so that a loss does not
depend on the shape of a tile.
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
from jaxfs.evaluators.neighbours.buckets import count_padded_queries, padded_size
from jaxfs.evaluators.neighbours.live_queue import LiveQueue
from jaxfs.evaluators.neighbours.scaled_fold import Kind, ScaledFold, group_by_class
from jaxfs.evaluators.neighbours.smooth import (
    ABSOLUTE_FLOOR,
    LOSS_SCALE,
    RADIUS_FACTOR,
    RELATIVE_FLOOR,
    QueryTargets,
)

_DEPTH = 16  # A bucket holds this many training rows, all of one class.
_FEATURES_PER_PASS = 16
_MAX_MASKS = 64  # Batches are kept this small, since the last is padded with masks that are not live.


class Columns(NamedTuple):
    """The stacked training rows or queries, by column. A last column of zeros pads a list of features."""

    values: Float32[AnyArray, "folds features+1 rows"]
    to_missing: Float32[AnyArray, "folds features+1 rows"] | None
    blocks: Int[AnyArray, "folds rows"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothDeviceKernel:
    """Smooth votes on stacked folds, on a device. Training rows are ordered by depth, then bucket.

    Attributes:
        targets: The queries' classes and weights. A weight of 0 marks padding.
        weights: The training rows' weights. A weight of 0 marks padding.
        class_ends: For each class, one past its last bucket.
        nominal: Whether each feature is nominal, or ``None`` if none is.
        tile_size: About how many float32 values may be held at a time.
    """

    train: Columns
    queries: Columns
    targets: QueryTargets
    weights: Int[Array, "folds train"]
    class_ends: Int[Array, "folds classes"]
    nominal: Bool[Array, " features+1"] | None
    unit: Float32[Array, " folds"]
    k: int = field(metadata={"static": True})
    tile_size: int = field(metadata={"static": True})

    @classmethod
    def of(cls, pairs: Sequence[tuple[ScaledFold, QueryTargets]], k: int) -> Self:
        """Pad and stack the folds. Sizes are rounded up, so that similar folds share a compilation."""
        n_buckets = padded_size(max(int((-(-fold.class_sizes // _DEPTH)).sum()) for fold, _ in pairs))
        n_queries = count_padded_queries([fold for fold, _ in pairs])
        nominal = np.append(pairs[0][0].kinds == Kind.NOMINAL, False)

        def arrange(fold: ScaledFold, targets: QueryTargets) -> tuple[object, ...]:
            rows = pad_to(group_by_class(fold.class_sizes, _DEPTH)[0], n_buckets, fill=-1).T.ravel()
            sides = (fold.train, rows), (fold.queries, pad_to(np.arange(len(targets.labels)), n_queries))
            return (
                *(
                    Columns(
                        pad_to(side.high[taken].T, len(nominal)),
                        pad_to(side.to_missing[taken].T, len(nominal)) if side.to_missing.size else None,
                        side.blocks[taken],
                    )
                    for side, taken in sides
                ),
                QueryTargets(*(pad_to(column, n_queries) for column in targets)),
                np.where(rows < 0, 0, fold.weights[rows]),
                np.cumsum(-(-fold.class_sizes // _DEPTH), dtype=np.int32),
                fold.unit,
            )

        *stacked, unit = jax.tree.map(lambda *each: np.stack(each), *(arrange(*pair) for pair in pairs))
        k = min(k, n_buckets * _DEPTH)
        return to_device(cls(*stacked, nominal if nominal.any() else None, unit, k, max_values()))  # type: ignore[call-arg]

    def losses(
        self, masks: Bool[Array, "folds masks features"], live: Bool[Array, "folds masks"]
    ) -> Int[Array, "folds masks"]:
        """Each live mask's loss, multiplied by ``LOSS_SCALE``."""
        n_train, n_queries = self.weights.shape[1], self.targets.loss_weights.shape[1]
        per_query = n_train + 4 * self.class_ends.shape[1]
        n_tiles = min(n_queries, -(-n_queries * per_query // self.tile_size))
        tile = -(-n_queries // n_tiles)
        n_tiles = -(-n_queries // tile)
        batch = max(1, min(_MAX_MASKS, live.size, self.tile_size // (tile * per_query + masks.shape[2])))
        queue = LiveQueue.of(live, batch)

        def one_batch(step: Int[Array, ""], queued: Int[Array, " queue"]) -> Int[Array, " queue"]:
            start, wanted = step // n_tiles * batch, step % n_tiles * tile
            folds, members = queue.batch_at(start)
            # The last tile is shifted back to stay in bounds, and skips the queries that are already counted.
            queries = jnp.minimum(wanted, n_queries - tile) + jnp.arange(tile, dtype=jnp.int32)
            distances = self._distances(folds, masks[folds, members], queries)
            losses = jax.vmap(self._query_losses, (0, 0, None))(folds, distances, queries)
            found = jnp.where((queries >= wanted)[None], losses, 0).sum(axis=1, dtype=jnp.int32)
            so_far = lax.dynamic_slice_in_dim(queued, start, batch)
            return lax.dynamic_update_slice_in_dim(queued, so_far + found, start, axis=0)

        queued = lax.fori_loop(
            jnp.int32(0), queue.n_batches * n_tiles, one_batch, jnp.zeros_like(queue.order)
        )
        return queued[queue.places]

    def _distances(
        self, folds: Int[Array, " batch"], masks: Bool[Array, "batch features"], queries: Int[Array, " tile"]
    ) -> Float32[Array, "batch tile train"]:
        counts = jnp.cumsum(masks, axis=1, dtype=jnp.int32)

        def add_pass(index: Array, distances: Array) -> Array:
            ranks = index * _FEATURES_PER_PASS + jnp.arange(_FEATURES_PER_PASS, dtype=jnp.int32)
            find = partial(jnp.searchsorted, v=ranks, side="right", method="scan_unrolled")
            features = jax.vmap(find)(counts)
            return jax.vmap(self._add_terms, (0, 0, None, 0))(folds, features, queries, distances)

        same_block = self.queries.blocks[folds][:, queries, None] == self.train.blocks[folds, None]
        excluded = same_block | (self.weights[folds, None] == 0)
        first = add_pass(jnp.int32(0), jnp.where(excluded, jnp.float32(jnp.inf), 0))
        return lax.fori_loop(jnp.int32(1), -(-counts[:, -1].max() // _FEATURES_PER_PASS), add_pass, first)

    def _add_terms(
        self,
        fold: Int[Array, ""],
        features: Int[Array, " features"],
        queries: Int[Array, " tile"],
        distances: Float32[Array, "tile train"],
    ) -> Float32[Array, "tile train"]:
        def gather(side: Columns) -> Columns:
            return jax.tree.map(lambda columns: columns[fold, features], side._replace(blocks=None))  # type: ignore[arg-type]

        own = jax.tree.map(lambda columns: columns[:, queries], gather(self.queries))
        rows = gather(self.train)
        # Without the barrier, XLA would gather each value again for every pair of rows.
        own, rows = lax.optimization_barrier((own, rows))
        for index in range(len(features)):
            query, row = own.values[index, :, None], rows.values[index, None]
            terms = (query - row) ** 2
            if own.to_missing is not None and rows.to_missing is not None:
                to_missing = jnp.where(
                    jnp.isnan(query), rows.to_missing[index, None], own.to_missing[index, :, None]
                )
                terms = jnp.where(jnp.isnan(terms), to_missing, terms)
            if self.nominal is not None:
                mismatches = jnp.where(query != row, self.unit[fold], 0)
                terms = jnp.where(self.nominal[features][index], mismatches, terms)
            distances += terms
        return distances

    def _query_losses(
        self, fold: Int[Array, ""], distances: Float32[Array, "tile train"], queries: Int[Array, " tile"]
    ) -> Int[Array, " tile"]:
        by_bucket = distances.reshape(len(queries), _DEPTH, -1)
        nearest, excess = _nearest_and_excess(by_bucket, self.k)
        # XLA fuses a multiplication with an addition for some tile shapes and not for others, which would
        # change the rounding. So no inexact product feeds an addition directly.
        floor = nearest * RELATIVE_FLOOR + self.unit[fold] * ABSOLUTE_FLOOR
        radius = lax.optimization_barrier(RADIUS_FACTOR * excess) + floor
        nearest, radius, slope = (each[:, None, None] for each in (nearest, radius, 1 / radius))
        heights = (jnp.maximum(radius - (by_bucket - nearest), 0) * slope) ** 4
        row_votes = _round_to_int(heights * self.weights[fold].reshape(1, _DEPTH, -1).astype(jnp.float32))
        running = jnp.pad(row_votes.sum(axis=1, dtype=jnp.int32).cumsum(axis=1), [(0, 0), (1, 0)])
        votes = jnp.diff(running[:, self.class_ends[fold]], axis=1, prepend=0)

        shares = votes.astype(jnp.float32) / running[:, -1:].astype(jnp.float32)
        labels, loss_weights = (column[fold, queries] for column in self.targets)
        errors = shares - jax.nn.one_hot(labels, shares.shape[1], dtype=jnp.float32)
        losses = _round_to_int(errors**2 * (LOSS_SCALE / 2)).sum(axis=1, dtype=jnp.int32).astype(jnp.float32)
        return jnp.where(loss_weights > 0, _round_to_int(losses / LOSS_SCALE * loss_weights), 0)


def _round_to_int(values: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    return lax.round(values, lax.RoundingMethod.TO_NEAREST_EVEN).astype(jnp.int32)


def _nearest_and_excess(
    distances: Float32[Array, "queries depth buckets"], k: int
) -> tuple[Float32[Array, " queries"], Float32[Array, " queries"]]:
    """The smallest distance, and the mean excess over it of the k smallest. Infinite ones are left out."""
    # The k smallest distances lie in the k buckets with the smallest minima, so only those need sorting.
    if distances.shape[2] > k:
        buckets = lax.top_k(-distances.min(axis=1), k)[1]
        distances = jnp.take_along_axis(distances, buckets[:, None], axis=2, mode="promise_in_bounds")
    least = -lax.top_k(-distances.reshape(len(distances), -1), k)[0].T
    found = least < jnp.inf
    return least[0], sum(jnp.where(found, least - least[:1], 0)) / found.sum(axis=0, dtype=jnp.float32)
