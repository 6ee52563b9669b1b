"""Smooth votes on the CPU, over the layout and the tiles of distances that hard votes use."""

import numpy as np
from jaxtyping import Bool, Float, Float32, Int

from jaxfs._utils.arrays import pad_to
from jaxfs._utils.jit import compiled, inlined, loop
from jaxfs._utils.memory import host_budget
from jaxfs.evaluators.neighbours import tiles
from jaxfs.evaluators.neighbours.cpu import lay_out, run_tiles
from jaxfs.evaluators.neighbours.cpu_distances import (
    ROWS_ALWAYS_SORTED,
    LastStep,
    Slots,
    distances_to,
    make_slots,
    run_earlier_steps,
    scratch_rows,
)
from jaxfs.evaluators.neighbours.cpu_layout import INFINITY, PART_SIZE, Layout
from jaxfs.evaluators.neighbours.cpu_schedule import SharingLimits, SumSchedule, schedule_one_mask
from jaxfs.evaluators.neighbours.scaled_fold import ScaledFold
from jaxfs.evaluators.neighbours.smooth import ABSOLUTE_FLOOR, RADIUS_FACTOR, RELATIVE_FLOOR, QueryTargets
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES, TILE_ROWS

_MAX_ROWS_CACHED = 8192


class SmoothCpuKernel:
    """Smooth votes on one fold, by direct differences over the selected columns only."""

    def __init__(self, fold: ScaledFold, k: int, n_threads: int) -> None:
        self._layout, self._k, self._n_threads = lay_out(fold), k, n_threads
        self._weights = self._layout.weights.astype(np.float32)[None]
        self._n_classes, self._budget = len(fold.class_sizes), host_budget()

    @property
    def n_bytes(self) -> int:
        return sum(np.asarray(part).nbytes for part in self._layout)

    def losses(
        self, masks: Bool[np.ndarray, "masks features"], targets: QueryTargets
    ) -> Int[np.ndarray, " masks"]:
        """Each mask's loss, multiplied by ``LOSS_SCALE``."""
        return self._run(masks, targets, n_classes=0)[0].sum(axis=1)

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each class's share of the vote."""
        zeros = np.zeros(self._layout.n_queries)
        return self._run(masks, QueryTargets.of(zeros, zeros), self._n_classes)[1]

    def _run(
        self, masks: Bool[np.ndarray, "masks features"], targets: QueryTargets, n_classes: int
    ) -> tuple[Int[np.ndarray, "masks tiles"], Float32[np.ndarray, "masks queries classes"]]:
        masks, layout = np.require(masks, bool, ["C", "W"]), self._layout
        losses = np.zeros((len(masks), len(layout.query_blocks)), np.int64)
        shares = np.empty((len(masks), layout.n_queries, n_classes), np.float32)

        def work(rows: slice, sharing: SharingLimits, first_tile: int, stop_tile: int) -> None:
            outputs = losses[rows], shares[rows]
            _vote_smoothly(
                layout, masks[rows], sharing, first_tile, stop_tile, self._k, self._weights, targets, *outputs
            )

        # Masks share no sums here, since the order of summing would make a loss depend on its batch.
        run_tiles(work, layout, masks, 1, self._n_threads, self._budget)
        return losses, shares

    def means(
        self, masks: Bool[np.ndarray, "masks features"], targets: Float[np.ndarray, " train"]
    ) -> Float[np.ndarray, "masks queries"]:
        """The mean of a numeric target, weighted by the votes."""
        masks, layout = np.require(masks, bool, ["C", "W"]), self._layout
        # The votes are float32, so the target's offset and units are removed first, and restored in float64.
        centre = np.partition(targets, len(targets) // 2)[len(targets) // 2]
        extent = np.abs(targets - centre).max() or 1.0
        scaled = pad_to((targets - centre) / extent, len(layout.weights)).astype(np.float32)
        weights = np.concatenate([self._weights, self._weights * scaled])
        means = np.empty((len(masks), layout.n_queries))

        def work(rows: slice, sharing: SharingLimits, first_tile: int, stop_tile: int) -> None:
            _average_smoothly(
                layout, masks[rows], sharing, first_tile, stop_tile, self._k, weights, means[rows]
            )

        run_tiles(work, layout, masks, 1, self._n_threads, self._budget)
        means *= extent
        means += centre
        return means


@compiled
def _vote_smoothly(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    sharing: SharingLimits,
    first_tile: int,
    stop_tile: int,
    k: int,
    weights: Float32[np.ndarray, "1 train"],
    targets: QueryTargets,
    losses: Int[np.ndarray, "masks tiles"],
    shares: Float32[np.ndarray, "masks queries classes"],
) -> None:
    slots, n_classes = make_slots(layout, 1), len(layout.class_starts) - 1
    distances, least = scratch_rows(len(layout.weights)), scratch_rows(k)
    slopes, votes, totals = scratch_rows(1), scratch_rows(n_classes), scratch_rows(2)
    for mask in range(len(masks)):
        schedule = schedule_one_mask(layout.kinds, masks[mask])
        stored = distances[: len(distances) * _worth_storing(len(distances), schedule.sizes[0], sharing)]
        for tile in range(first_tile, stop_tile):
            _find_shares(layout, schedule, tile, slots, stored, weights, least, slopes, votes, totals)
            for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
                query = tile * TILE_QUERIES + place
                loss = (totals[1, place] + 1) / 2 - votes[targets.labels[query], place]
                losses[mask, tile] += np.int64(loss * targets.loss_weights[query] + 0.5)
                for label in range(shares.shape[2]):
                    shares[mask, query, label] = votes[label, place]


@compiled
def _average_smoothly(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    sharing: SharingLimits,
    first_tile: int,
    stop_tile: int,
    k: int,
    weights: Float32[np.ndarray, "2 train"],
    means: Float[np.ndarray, "masks queries"],
) -> None:
    """Write each query's mean. The second row of ``weights`` is the first times the target."""
    slots, distances, least = make_slots(layout, 1), scratch_rows(len(layout.weights)), scratch_rows(k)
    slopes, totals = scratch_rows(1), scratch_rows(2)
    for mask in range(len(masks)):
        schedule = schedule_one_mask(layout.kinds, masks[mask])
        stored = distances[: len(distances) * _worth_storing(len(distances), schedule.sizes[0], sharing)]
        for tile in range(first_tile, stop_tile):
            _find_totals(layout, schedule, tile, slots, stored, weights, least, slopes, totals)
            for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
                means[mask, tile * TILE_QUERIES + place] = totals[1, place] / totals[0, place]


@inlined
def _worth_storing(n_rows: int, size: int, sharing: SharingLimits) -> bool:
    """Beyond the size of the caches, computing a small mask's distances twice is faster than storing them."""
    return (n_rows <= _MAX_ROWS_CACHED or size > 2 * sharing.slot_cost) and size <= PART_SIZE


@inlined
def _find_least(
    layout: Layout,
    last_step: LastStep,
    tile: int,
    slots: Slots,
    least: Float32[np.ndarray, "k queries"],
    stored: Float32[np.ndarray, "*train queries"],
) -> None:
    least[:] = INFINITY
    for row in range(0, len(layout.weights), TILE_ROWS):
        distances = distances_to(layout, last_step, tile, row, slots.sums)
        if len(stored):
            tiles.store(stored, row, 0, distances)
        if row < ROWS_ALWAYS_SORTED or tiles.any_within(least, len(least) - 1, 0, distances):
            for rank in range(len(least)):
                distances = tiles.insert_sorted(least, rank, 0, distances)


@loop
def _find_slopes(
    least: Float32[np.ndarray, "k queries"],
    unit: np.float32,
    slopes: Float32[np.ndarray, "1 queries"],
    totals: Float32[np.ndarray, "2 queries"],
) -> None:
    """Write 1 / radius for each query. The mean is over fewer than k rows if fewer lie outside its block."""
    totals[:] = 0
    for rank in range(len(least)):
        for place in range(TILE_QUERIES):
            found = least[rank, place] < np.inf
            totals[0, place] += least[rank, place] - least[0, place] if found else np.float32(0)
            totals[1, place] += np.float32(found)
    for place in range(TILE_QUERIES):
        floor = least[0, place] * RELATIVE_FLOOR + unit * ABSOLUTE_FLOOR
        slopes[0, place] = 1 / (RADIUS_FACTOR * totals[0, place] / totals[1, place] + floor)


@loop
def _find_shares(
    layout: Layout,
    schedule: SumSchedule,
    tile: int,
    slots: Slots,
    stored: Float32[np.ndarray, "*train queries"],
    weights: Float32[np.ndarray, "1 train"],
    least: Float32[np.ndarray, "k queries"],
    slopes: Float32[np.ndarray, "1 queries"],
    votes: Float32[np.ndarray, "classes queries"],
    totals: Float32[np.ndarray, "2 queries"],
) -> None:
    """Write each class's share of the vote to ``votes``, and the sum of the squared shares to ``totals[1]``."""
    last_step = run_earlier_steps(layout, schedule, np.intp(0), tile, slots)
    _find_least(layout, last_step, tile, slots, least, stored)
    _find_slopes(least, layout.unit, slopes, totals)
    votes[:] = 0
    totals[:] = 0
    for label in range(len(votes)):
        for row in range(layout.class_starts[label], layout.class_starts[label + 1], TILE_ROWS):
            distances = (
                tiles.load(stored, row, 0)
                if len(stored)
                else distances_to(layout, last_step, tile, row, slots.sums)
            )
            nearest, slope = tiles.load_queries(least, 0, 0), tiles.load_queries(slopes, 0, 0)
            operands = distances, nearest, slope, tiles.load_rows(weights, 0, row)
            tiles.add_rows(votes, label, 0, tiles.smooth_vote(operands))
        for place in range(TILE_QUERIES):
            totals[0, place] += votes[label, place]
    for label in range(len(votes)):
        for place in range(TILE_QUERIES):
            votes[label, place] /= totals[0, place]
            totals[1, place] += votes[label, place] * votes[label, place]


@loop
def _find_totals(
    layout: Layout,
    schedule: SumSchedule,
    tile: int,
    slots: Slots,
    stored: Float32[np.ndarray, "*train queries"],
    weights: Float32[np.ndarray, "2 train"],
    least: Float32[np.ndarray, "k queries"],
    slopes: Float32[np.ndarray, "1 queries"],
    totals: Float32[np.ndarray, "2 queries"],
) -> None:
    """Write to ``totals`` the sum of the votes under each row of ``weights``."""
    last_step = run_earlier_steps(layout, schedule, np.intp(0), tile, slots)
    _find_least(layout, last_step, tile, slots, least, stored)
    _find_slopes(least, layout.unit, slopes, totals)
    totals[:] = 0
    for row in range(0, len(layout.weights), TILE_ROWS):
        distances = (
            tiles.load(stored, row, 0)
            if len(stored)
            else distances_to(layout, last_step, tile, row, slots.sums)
        )
        nearest, slope = tiles.load_queries(least, 0, 0), tiles.load_queries(slopes, 0, 0)
        votes = tiles.smooth_vote((distances, nearest, slope, tiles.load_rows(weights, 0, row)))
        weighted = tiles.smooth_vote((distances, nearest, slope, tiles.load_rows(weights, 1, row)))
        tiles.add_rows(totals, 0, 0, votes)
        tiles.add_rows(totals, 1, 0, weighted)
