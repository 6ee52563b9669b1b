"""The CPU back end: the layout that its loops read, and their threads."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.kernels.arrays import pad_to, round_up
from jaxfs.kernels.neighbours.cpu_layout import Layout
from jaxfs.kernels.neighbours.cpu_loops import vote_by_k_nearest, vote_by_nearest
from jaxfs.kernels.neighbours.table import Table, group_by_class
from jaxfs.kernels.neighbours.tiles import TILE_QUERIES, TILE_ROWS
from jaxfs.kernels.threads import run_ranges

WORK_PER_CALL = 2**24  # differences; about 0.2 ms, which repays handing the call to a thread
_CACHE_LINE = 64


class CpuKernel:
    """Scores one table by direct differences over the selected columns only."""

    def __init__(self, table: Table, k: int, n_threads: int) -> None:
        self._k, self._n_threads = min(k, len(table.weights)), n_threads
        self._n_queries, self._n_classes = len(table.queries.high), len(table.class_sizes)
        self._layout = lay_out(table)

    @property
    def n_bytes(self) -> int:
        return sum(np.asarray(part).nbytes for part in self._layout)

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        return self._run(masks, n_classes=0)[0]

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each class's share of the vote."""
        votes = self._run(masks, self._n_classes)[1]
        return votes / votes.sum(axis=-1, keepdims=True)

    def _run(
        self, masks: Bool[np.ndarray, "masks features"], n_classes: int
    ) -> tuple[Int[np.ndarray, "masks queries"], Int[np.ndarray, "masks queries classes"]]:
        masks, n_tiles = np.require(masks, bool, ["C", "W"]), len(self._layout.query_blocks)
        predictions = np.empty((len(masks), n_tiles * TILE_QUERIES), np.int32)
        votes = np.zeros((*predictions.shape, n_classes), np.int32)
        vote = vote_by_nearest if self._k == 1 else vote_by_k_nearest
        tile_work = (
            TILE_QUERIES
            * self._layout.weights.size
            * (4 + int(np.count_nonzero(masks[:64])) // len(masks[:64]))
        )
        run_ranges(
            lambda start, stop: vote(self._layout, masks, self._k, start, stop, predictions, votes),
            len(masks) * n_tiles,
            self._n_threads,
            grain=max(1, WORK_PER_CALL // tile_work),
        )
        return predictions[:, : self._n_queries], votes[:, : self._n_queries]


def lay_out(table: Table) -> Layout:
    groups, _ = group_by_class(table.class_sizes, TILE_ROWS)
    rows, train, queries = groups.ravel(), table.train, table.queries
    n_tiles = round_up(len(queries.high), TILE_QUERIES) // TILE_QUERIES

    def tiled(columns: Float[np.ndarray, "queries features"]) -> Float[np.ndarray, "tiles width"]:
        tiles = pad_to(columns, n_tiles * TILE_QUERIES).reshape(n_tiles, TILE_QUERIES, columns.shape[1])
        return _aligned(tiles.transpose(0, 2, 1).reshape(n_tiles, -1))

    return Layout(
        high=np.ascontiguousarray(train.high[rows].T),
        low=np.ascontiguousarray(train.low[rows].T),
        gaps=np.ascontiguousarray(train.gaps[rows].T),
        blocks=train.blocks[rows].view(np.float32)[None],
        padding=np.where(rows < 0, np.inf, 0).astype(np.float32)[None],
        weights=np.where(rows < 0, 0, table.weights[rows]).astype(np.int32),
        class_starts=np.cumsum([0, *-(-table.class_sizes // TILE_ROWS) * TILE_ROWS]),
        query_high=tiled(queries.high),
        query_low=tiled(queries.low),
        query_gaps=tiled(queries.gaps),
        query_blocks=tiled(queries.blocks.view(np.float32)[:, None]),
        n_queries=len(queries.high),
        lightest=int(table.weights.min()),
        kinds=table.kinds,
        whole=table.whole,
        unit=table.unit,
        leaves_out=table.leaves_out,
    )


def _aligned(array: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """A copy whose vectors do not straddle cache lines."""
    buffer = np.empty(array.size + _CACHE_LINE, array.dtype)
    start = -buffer.ctypes.data % _CACHE_LINE // array.itemsize
    copy = buffer[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy
