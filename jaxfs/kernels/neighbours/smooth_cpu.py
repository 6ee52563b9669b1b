"""Smooth votes on the CPU, over the layout and the tiles of distances that hard votes use."""

import numpy as np
from jaxtyping import Bool, Float, Float32, Int

from jaxfs.kernels.neighbours import tiles
from jaxfs.kernels.neighbours.cpu import WORK_PER_CALL, lay_out
from jaxfs.kernels.neighbours.cpu_layout import (
    Layout,
    compiled,
    loop,
    select,
)
from jaxfs.kernels.neighbours.cpu_loops import least_overall
from jaxfs.kernels.neighbours.smooth import ABSOLUTE_FLOOR, REACH, RELATIVE_FLOOR, Truth
from jaxfs.kernels.neighbours.table import Table
from jaxfs.kernels.neighbours.tiles import TILE_QUERIES, TILE_ROWS
from jaxfs.kernels.threads import run_ranges

_WORK_PER_PAIR = 16  # finding the radius and voting cost as much as this many features
_VECTOR_BYTES = 64


class SmoothCpuKernel:
    """Smooth votes on one table, by direct differences over the selected columns only."""

    def __init__(self, table: Table, k: int, n_threads: int) -> None:
        self._layout, self._k, self._n_threads = lay_out(table), k, n_threads
        self._weights = self._layout.weights.astype(np.float32)[None]
        self._n_classes = len(table.class_sizes)

    @property
    def n_bytes(self) -> int:
        return sum(np.asarray(part).nbytes for part in self._layout)

    def losses(self, masks: Bool[np.ndarray, "masks features"], truth: Truth) -> Int[np.ndarray, " masks"]:
        """Each mask's loss, out of ``WHOLE_LOSS``."""
        return self._run(masks, truth, n_classes=0)[0].sum(axis=1)

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each class's share of the vote."""
        nothing = np.zeros(self._layout.n_queries)
        return self._run(masks, Truth.of(nothing, nothing), self._n_classes)[1]

    def _run(
        self, masks: Bool[np.ndarray, "masks features"], truth: Truth, n_classes: int
    ) -> tuple[Int[np.ndarray, "masks tiles"], Float32[np.ndarray, "masks queries classes"]]:
        masks, layout = np.require(masks, bool, ["C", "W"]), self._layout
        losses = np.zeros((len(masks), len(layout.query_blocks)), np.int64)
        shares = np.empty((len(masks), layout.n_queries, n_classes), np.float32)
        tile_work = TILE_QUERIES * layout.weights.size * (_WORK_PER_PAIR + int(masks[:1].sum()))
        run_ranges(
            lambda start, stop: _vote_smoothly(
                layout, self._weights, truth, masks, self._k, start, stop, losses, shares
            ),
            losses.size,
            self._n_threads,
            grain=max(1, WORK_PER_CALL // tile_work),
        )
        return losses, shares


@compiled
def _vote_smoothly(
    layout: Layout,
    weights: Float32[np.ndarray, "1 train"],
    truth: Truth,
    masks: Bool[np.ndarray, "masks features"],
    k: int,
    start: int,
    stop: int,
    losses: Int[np.ndarray, "masks tiles"],
    shares: Float32[np.ndarray, "masks queries classes"],
) -> None:
    n_tiles, n_classes = len(layout.query_blocks), len(layout.class_starts) - 1
    distances, least = _vectors(len(layout.weights)), _vectors(k)
    slopes, votes, totals = _vectors(1), _vectors(n_classes), _vectors(2)
    for mask in range(start // n_tiles, (stop - 1) // n_tiles + 1):
        selection = select(layout, masks[mask])
        for tile in range(max(start - mask * n_tiles, 0), min(stop - mask * n_tiles, n_tiles)):
            least_overall(layout, selection, tile, least, distances)
            _find_slopes(least, layout.unit, slopes, totals)
            _tally(layout, weights, distances, least, slopes, votes, totals)
            for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
                query = tile * TILE_QUERIES + place
                loss = (totals[1, place] + 1) / 2 - votes[truth.labels[query], place]
                losses[mask, tile] += np.int64(loss * truth.costs[query] + 0.5)
                for label in range(shares.shape[2]):
                    shares[mask, query, label] = votes[label, place]


@compiled
def _vectors(n_rows: int) -> Float32[np.ndarray, "rows queries"]:
    """Scratch rows whose vectors do not straddle cache lines."""
    buffer = np.empty(n_rows * TILE_QUERIES + _VECTOR_BYTES, np.float32)
    start = (_VECTOR_BYTES - np.intp(buffer.ctypes.data) % _VECTOR_BYTES) // 4
    return buffer[start : start + n_rows * TILE_QUERIES].reshape(n_rows, TILE_QUERIES)


@loop
def _find_slopes(
    least: Float32[np.ndarray, "k queries"],
    unit: np.float32,
    slopes: Float32[np.ndarray, "1 queries"],
    totals: Float32[np.ndarray, "2 queries"],
) -> None:
    """One over each query's radius. Fewer than k rows may lie outside its block."""
    totals.fill(0)
    for rung in range(len(least)):
        for place in range(TILE_QUERIES):
            found = least[rung, place] < np.inf
            totals[0, place] += least[rung, place] - least[0, place] if found else np.float32(0)
            totals[1, place] += np.float32(found)
    for place in range(TILE_QUERIES):
        floor = least[0, place] * RELATIVE_FLOOR + unit * ABSOLUTE_FLOOR
        slopes[0, place] = 1 / (REACH * totals[0, place] / totals[1, place] + floor)


@loop
def _tally(
    layout: Layout,
    weights: Float32[np.ndarray, "1 train"],
    distances: Float32[np.ndarray, "train queries"],
    least: Float32[np.ndarray, "k queries"],
    slopes: Float32[np.ndarray, "1 queries"],
    votes: Float32[np.ndarray, "classes queries"],
    totals: Float32[np.ndarray, "2 queries"],
) -> None:
    """Leave each class's share in ``votes``, and the sum of the shares' squares in ``totals[1]``."""
    votes.fill(0)
    totals.fill(0)
    nearest, slope = tiles.load_queries(least, 0, 0), tiles.load_queries(slopes, 0, 0)
    for label in range(len(votes)):
        for row in range(layout.class_starts[label], layout.class_starts[label + 1], TILE_ROWS):
            operands = tiles.load(distances, row, 0), nearest, slope, tiles.load_rows(weights, 0, row)
            tiles.add_rows(votes, label, 0, tiles.fade(operands))
        for place in range(TILE_QUERIES):
            totals[0, place] += votes[label, place]
    for label in range(len(votes)):
        for place in range(TILE_QUERIES):
            votes[label, place] /= totals[0, place]
            totals[1, place] += votes[label, place] * votes[label, place]
