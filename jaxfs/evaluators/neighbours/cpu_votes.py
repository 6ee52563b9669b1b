"""The approximate pass on the CPU. It calls exact reranking for each query that it cannot decide.

One call predicts some tiles of queries under some masks, a group of masks at a time.
"""

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxfs._utils.jit import compiled, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs.evaluators.neighbours import tiles
from jaxfs.evaluators.neighbours.cpu_distances import (
    ROWS_ALWAYS_SORTED,
    LastStep,
    Slots,
    distances_to,
    find_threshold,
    finished_rows,
    make_slots,
    run_earlier_steps,
    scratch_rows,
)
from jaxfs.evaluators.neighbours.cpu_layout import INFINITY, Layout
from jaxfs.evaluators.neighbours.cpu_rerank import Scratch, make_scratch, rerank_exactly
from jaxfs.evaluators.neighbours.cpu_schedule import SharingLimits, SumSchedule, list_features, make_schedule
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES, TILE_ROWS

_ROWS_PER_UPDATE = 32 * TILE_ROWS  # The threshold is updated after this many training rows.


@compiled
def vote_by_nearest(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    sharing: SharingLimits,
    first_tile: int,
    stop_tile: int,
    k: int,
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    """Vote with k = 1, keeping only each class's smallest distance.

    A query is reranked only if more than one class is within the threshold.
    """
    least = scratch_rows(len(layout.class_starts) - 1)
    nearest, threshold = scratch_rows(1)[0], scratch_rows(1)
    counters = empty((2, TILE_QUERIES), np.int32)
    slots, scratch = make_slots(layout, sharing.n_slots), make_scratch(layout, k)
    for first in range(0, len(masks), sharing.group_size):
        group = slice(first, first + sharing.group_size)
        schedule = make_schedule(layout.kinds, masks[group], sharing)
        for tile in range(first_tile, stop_tile):
            _vote_by_nearest(
                layout,
                schedule,
                tile,
                slots,
                scratch,
                least,
                nearest,
                threshold,
                counters,
                predictions[group],
                votes[group],
            )


@compiled
def vote_by_k_nearest(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    sharing: SharingLimits,
    first_tile: int,
    stop_tile: int,
    k: int,
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    """Vote with k over 1, keeping the k + 1 smallest distances.

    A query is reranked only if the last of them is within the threshold, and could change the result.
    """
    least, threshold, close = scratch_rows(k + 1), scratch_rows(1), scratch_rows(len(layout.weights))
    close_rows = empty(len(layout.weights) // TILE_ROWS, np.intp)
    tallies = empty((len(layout.class_starts) - 1, TILE_QUERIES), np.int32)
    slots, scratch = make_slots(layout, sharing.n_slots), make_scratch(layout, k)
    for first in range(0, len(masks), sharing.group_size):
        group = slice(first, first + sharing.group_size)
        schedule = make_schedule(layout.kinds, masks[group], sharing)
        for tile in range(first_tile, stop_tile):
            _vote_by_k_nearest(
                layout,
                schedule,
                tile,
                slots,
                scratch,
                least,
                threshold,
                close,
                close_rows,
                tallies,
                predictions[group],
                votes[group],
            )


@loop
def _vote_by_nearest(
    layout: Layout,
    schedule: SumSchedule,
    tile: int,
    slots: Slots,
    scratch: Scratch,
    least: Float32[np.ndarray, "classes queries"],
    nearest: Float32[np.ndarray, " queries"],
    threshold: Float32[np.ndarray, "1 queries"],
    counters: Int[np.ndarray, "2 queries"],
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    n_close_classes, winners, tally = counters[0], counters[1], scratch.tally
    for mask in range(len(schedule.sizes)):
        last_step = run_earlier_steps(layout, schedule, mask, tile, slots)
        _least_by_class(layout, last_step, tile, slots, least)
        nearest[:] = INFINITY
        counters[:] = 0
        for label in range(len(least)):
            for place in range(TILE_QUERIES):
                nearest[place] = min(nearest[place], least[label, place])
        find_threshold(schedule.sizes[mask], slots, nearest, threshold)
        for label in range(len(least)):
            for place in range(TILE_QUERIES):
                close = least[label, place] <= threshold[0, place]
                n_close_classes[place] += close
                winners[place] += close * label
        # A negative exact_below means that the mask's features are not listed yet. Only reranking needs them.
        selected, exact_below = last_step.part, -1.0
        for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
            query = tile * TILE_QUERIES + place
            if n_close_classes[place] > 1:
                for label in range(len(least)):
                    tally[label] = least[label, place] <= threshold[0, place]
                if exact_below < 0:
                    selected, exact_below = list_features(layout, schedule, mask, scratch.features)
                approximate = slots.sums[finished_rows(layout, last_step)]
                rerank_exactly(
                    layout, selected, exact_below, query, approximate, threshold[0, place], scratch
                )
                _record(tally, mask, query, predictions, votes)
                continue
            predictions[mask, query] = winners[place]
            if votes.size:
                votes[mask, query, winners[place]] = 1


@loop
def _vote_by_k_nearest(
    layout: Layout,
    schedule: SumSchedule,
    tile: int,
    slots: Slots,
    scratch: Scratch,
    least: Float32[np.ndarray, "k+1 queries"],
    threshold: Float32[np.ndarray, "1 queries"],
    close: Float32[np.ndarray, "train queries"],
    close_rows: Int[np.ndarray, " tiles"],
    tallies: Int[np.ndarray, "classes queries"],
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    k, tally = len(least) - 1, scratch.tally
    for mask in range(len(schedule.sizes)):
        last_step = run_earlier_steps(layout, schedule, mask, tile, slots)
        n_close = least_overall(
            layout, last_step, schedule.sizes[mask], tile, slots, least, threshold, close, close_rows
        )
        _tally(layout, close, close_rows[:n_close], threshold, tallies)
        selected, exact_below = last_step.part, -1.0
        for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
            query = tile * TILE_QUERIES + place
            for label in range(len(tally)):
                tally[label] = tallies[label, place]
            if least[k, place] <= threshold[0, place] and (
                votes.size or _could_change(tally, k * layout.min_weight)
            ):
                if exact_below < 0:
                    selected, exact_below = list_features(layout, schedule, mask, scratch.features)
                approximate = slots.sums[finished_rows(layout, last_step)]
                rerank_exactly(
                    layout, selected, exact_below, query, approximate, threshold[0, place], scratch
                )
            _record(tally, mask, query, predictions, votes)


@loop
def _least_by_class(
    layout: Layout,
    last_step: LastStep,
    tile: int,
    slots: Slots,
    least: Float32[np.ndarray, "classes queries"],
) -> None:
    least[:] = INFINITY
    for label in range(len(least)):
        for row in range(layout.class_starts[label], layout.class_starts[label + 1], TILE_ROWS):
            tiles.keep_least(least, label, 0, distances_to(layout, last_step, tile, row, slots.sums))


@loop
def least_overall(
    layout: Layout,
    last_step: LastStep,
    size: int,
    tile: int,
    slots: Slots,
    least: Float32[np.ndarray, "k+1 queries"],
    threshold: Float32[np.ndarray, "1 queries"],
    close: Float32[np.ndarray, "train queries"],
    close_rows: Int[np.ndarray, " tiles"],
) -> int:
    """Find the k + 1 smallest distances and the threshold.

    A tile of distances is kept in ``close`` if it is within the threshold so far. The threshold only shrinks,
    so few tiles of a tall table are sorted or kept. Returns the number kept.
    """
    least[:] = INFINITY
    threshold[:] = INFINITY
    n_rows, n_close = len(layout.weights), 0
    for first in range(0, n_rows, _ROWS_PER_UPDATE):
        for row in range(first, min(first + _ROWS_PER_UPDATE, n_rows), TILE_ROWS):
            distances = distances_to(layout, last_step, tile, row, slots.sums)
            if row < ROWS_ALWAYS_SORTED or tiles.any_within(threshold, 0, 0, distances):
                tiles.store(close, n_close * TILE_ROWS, 0, distances)
                close_rows[n_close], n_close = row, n_close + 1
                for rank in range(len(least)):
                    distances = tiles.insert_sorted(least, rank, 0, distances)
        find_threshold(size, slots, least[-2], threshold)
    return n_close


@loop
def _tally(
    layout: Layout,
    close: Float32[np.ndarray, "train queries"],
    close_rows: Int[np.ndarray, " tiles"],
    threshold: Float32[np.ndarray, "1 queries"],
    tallies: Int[np.ndarray, "classes queries"],
) -> None:
    """Sum the weights of the rows within the threshold, for each class and query."""
    tallies[:] = 0
    label = 0
    for index in range(len(close_rows)):
        while close_rows[index] >= layout.class_starts[label + 1]:
            label += 1
        distances = tiles.load(close, index * TILE_ROWS, 0)
        within = (
            distances,
            tiles.load_queries(threshold, 0, 0),
            tiles.load_rows(layout.weight_bits, 0, close_rows[index]),
        )
        tiles.add_bits(tallies, label, 0, tiles.keep_if_within(within))


@inlined
def _could_change(tally: Int[np.ndarray, " classes"], sure_weight: int) -> bool:
    """Whether the winner could change if all but ``sure_weight`` of the votes were withdrawn."""
    first, second, total = 0, 0, 0
    for label in range(len(tally)):
        first, second, total = (
            max(first, tally[label]),
            max(second, min(first, tally[label])),
            total + tally[label],
        )
    return first - second <= total - sure_weight


@inlined
def _record(
    tallies: Int[np.ndarray, " classes"],
    mask: int,
    query: int,
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    winner = 0
    for label in range(len(tallies)):
        winner = label if tallies[label] > tallies[winner] else winner
        if votes.size:
            votes[mask, query, label] = tallies[label]
    predictions[mask, query] = winner
