"""The entry point of the CPU back end: lays out a fold for the Numba loops, and runs them on threads."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from jaxfs._utils.arrays import pad_to, round_up
from jaxfs._utils.memory import host_budget
from jaxfs._utils.scratch import CACHE_LINE
from jaxfs._utils.threads import run_ranges
from jaxfs._utils.tiling import in_pieces
from jaxfs.evaluators.neighbours.cpu_layout import Layout
from jaxfs.evaluators.neighbours.cpu_means import average_k_nearest
from jaxfs.evaluators.neighbours.cpu_schedule import MAX_MASKS, MAX_SLOTS, SharingLimits
from jaxfs.evaluators.neighbours.cpu_votes import vote_by_k_nearest, vote_by_nearest
from jaxfs.evaluators.neighbours.scaled_fold import ScaledFold, group_by_class
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES, TILE_ROWS
from jaxfs.evaluators.wrapper import Predictor

# Work is counted in differences between two values. This much takes about 0.2 ms, and is worth a thread.
_MIN_WORK = 2**24
# Ctrl-C takes effect only between calls. This much takes about 50 ms, or a second if every query has ties.
_MAX_WORK = 2**32
_MAX_GROUP_WORK = 2**35  # This limits one group of masks on one tile, counted as if the masks shared no sums.
_WORK_PER_PAIR = 8  # Voting costs as much as this many features, for each pair of rows.
# Each pair is a slot's largest size in bytes, and the cost in features of reading it. They stand for the
# second-level cache, the third-level cache and main memory.
_SLOT_COSTS = (2**18, 3), (2**22, 6), (np.inf, 40)


class CpuKernel(Predictor):
    """Hard votes on one fold, by direct differences over the selected columns only."""

    def __init__(self, fold: ScaledFold, k: int, n_threads: int) -> None:
        self._k, self._n_threads = min(k, len(fold.weights)), n_threads
        self._n_queries, self._n_classes = len(fold.queries.high), len(fold.class_sizes)
        self._layout, self._budget = lay_out(fold), host_budget()
        self._targets = fold.targets

    @property
    def n_bytes(self) -> int:
        return sum(np.asarray(part).nbytes for part in self._layout)

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Real[np.ndarray, "masks queries"]:
        """The class that wins the vote, or the voters' mean of a numeric target."""
        return (
            self._run(masks, n_classes=0)[0] if self._targets is None else self._means(masks, self._targets)
        )

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each class's share of the vote."""
        votes = self._run(masks, self._n_classes)[1]
        return votes / votes.sum(axis=-1, keepdims=True)

    def _run(
        self, masks: Bool[np.ndarray, "masks features"], n_classes: int
    ) -> tuple[Int[np.ndarray, "masks queries"], Int[np.ndarray, "masks queries classes"]]:
        masks, layout = np.require(masks, bool, ["C", "W"]), self._layout
        predictions = np.empty((len(masks), len(layout.query_blocks) * TILE_QUERIES), np.int32)
        votes = np.zeros((*predictions.shape, n_classes), np.int32)
        vote = vote_by_nearest if self._k == 1 else vote_by_k_nearest

        def work(rows: slice, sharing: SharingLimits, first_tile: int, stop_tile: int) -> None:
            vote(layout, masks[rows], sharing, first_tile, stop_tile, self._k, predictions[rows], votes[rows])

        run_tiles(work, layout, masks, MAX_MASKS, self._n_threads, self._budget)
        return predictions[:, : self._n_queries], votes[:, : self._n_queries]

    def _means(
        self, masks: Bool[np.ndarray, "masks features"], targets: Float[np.ndarray, " train"]
    ) -> Float[np.ndarray, "masks queries"]:
        masks, layout = np.require(masks, bool, ["C", "W"]), self._layout
        targets, means = pad_to(targets, len(layout.weights)), np.empty((len(masks), self._n_queries))

        def work(rows: slice, sharing: SharingLimits, first_tile: int, stop_tile: int) -> None:
            average_k_nearest(
                layout, masks[rows], sharing, first_tile, stop_tile, self._k, targets, means[rows]
            )

        run_tiles(work, layout, masks, MAX_MASKS, self._n_threads, self._budget)
        return means


def run_tiles(
    work: Callable[[slice, SharingLimits, int, int], object],
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    max_sharing: int,
    n_threads: int,
    budget: int,
) -> None:
    """Cover every mask and every tile of queries with short calls of ``work``, on threads.

    Args:
        work: Takes a slice of the masks, the limits on sharing, the first tile and one past the last tile.
        max_sharing: The most masks that may share sums.
        budget: The bytes of scratch memory for all the threads together.
    """
    n_tiles, slot_bytes = len(layout.query_blocks), 4 * TILE_QUERIES * len(layout.weights)
    size = int(np.count_nonzero(masks[:8])) // max(1, len(masks[:8]))
    tile_work = TILE_QUERIES * len(layout.weights) * (_WORK_PER_PAIR + size)
    # A thread needs at least one slot for wide masks, and as much memory again for its distances.
    n_slots = budget // slot_bytes
    n_threads = max(1, min(n_threads, n_slots // 2))
    slot_cost = next(cost for max_bytes, cost in _SLOT_COSTS if slot_bytes <= max_bytes)
    # Small masks run one at a time, so that the columns of each stay in the cache.
    max_sharing = max_sharing if size + 1 >= slot_cost else 1
    n_groups = min(-(-n_threads // n_tiles), len(masks) * n_tiles * tile_work // _MIN_WORK)
    group_size = max(1, min(max_sharing, -(-len(masks) // max(1, n_groups)), _MAX_GROUP_WORK // tile_work))
    sharing = SharingLimits(group_size, max(1, min(n_slots // n_threads - 1, MAX_SLOTS)), slot_cost)

    def work_on_tasks(start: int, stop: int) -> None:
        """Run a range of tasks, each one group of masks on one tile, in as few calls as possible."""
        while start < stop:
            group, tile = divmod(start, n_tiles)
            count = max(1, (stop - start) // n_tiles) if tile == 0 else 1
            stop_tile = min(n_tiles, tile + stop - start)
            work(slice(group * group_size, (group + count) * group_size), sharing, tile, stop_tile)
            start += count * (stop_tile - tile)

    task_work = tile_work * group_size
    n_tasks = -(-len(masks) // group_size) * n_tiles
    run_ranges(
        work_on_tasks, n_tasks, n_threads, max(1, _MIN_WORK // task_work), max(1, _MAX_WORK // task_work)
    )


def lay_out(fold: ScaledFold) -> Layout:
    """Rearrange a fold into the order in which the loops read it."""
    groups, _ = group_by_class(fold.class_sizes, TILE_ROWS)
    rows, train, queries = groups.ravel(), fold.train, fold.queries
    n_tiles = round_up(len(queries.high), TILE_QUERIES) // TILE_QUERIES
    weights = np.where(rows < 0, 0, fold.weights[rows]).astype(np.int32)

    def by_column(values: Float[np.ndarray, "train features"]) -> Float[np.ndarray, "features padded"]:
        columns = np.empty((values.shape[1], len(rows)), np.float32)
        for piece in in_pieces(len(rows), len(columns), CACHE_LINE):
            columns[:, piece] = values[rows[piece]].T
        return columns

    def tiled(values: Float[np.ndarray, "queries features"]) -> Float[np.ndarray, "tiles width"]:
        n_features, (n_full, n_over) = values.shape[1], divmod(len(values), TILE_QUERIES)
        tiles = _aligned_zeros(n_tiles * n_features * TILE_QUERIES).reshape(n_tiles, n_features, TILE_QUERIES)
        full, over = np.split(values, [n_full * TILE_QUERIES])
        tiles[:n_full] = full.reshape(n_full, TILE_QUERIES, n_features).transpose(0, 2, 1)
        tiles[n_full:, :, :n_over] = over.T
        return tiles.reshape(n_tiles, n_features * TILE_QUERIES)

    return Layout(
        high=by_column(train.high),
        low=by_column(train.low),
        to_missing=by_column(train.to_missing),
        blocks=train.blocks[rows].view(np.float32)[None],
        padding=np.where(rows < 0, np.inf, 0).astype(np.float32)[None],
        weights=weights,
        weight_bits=weights.view(np.float32)[None],
        class_starts=np.cumsum([0, *-(-fold.class_sizes // TILE_ROWS) * TILE_ROWS]),
        query_high=tiled(queries.high),
        query_low=tiled(queries.low),
        query_to_missing=tiled(queries.to_missing),
        query_blocks=tiled(queries.blocks.view(np.float32)[:, None]),
        n_queries=len(queries.high),
        min_weight=int(fold.weights.min()),
        kinds=fold.kinds,
        whole=fold.whole,
        unit=fold.unit,
        uses_blocks=fold.uses_blocks,
    )


def _aligned_zeros(count: int) -> Float[np.ndarray, " count"]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(count + CACHE_LINE, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE // buffer.itemsize
    return buffer[start : start + count]
