"""Hard votes on a numeric target: the approximate pass of ``cpu_votes.py``, followed by a mean of the voters.

Voters are added in the order of the rows whether or not a query is reranked, so a mean does not depend on
which sums its mask shared with others.
"""

import numpy as np
from jaxtyping import Bool, Float, Float32, Int

from jaxfs._utils.jit import compiled, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs.evaluators.neighbours import tiles
from jaxfs.evaluators.neighbours.cpu_distances import (
    Slots,
    finished_rows,
    make_slots,
    run_earlier_steps,
    scratch_rows,
)
from jaxfs.evaluators.neighbours.cpu_layout import Layout
from jaxfs.evaluators.neighbours.cpu_rerank import Scratch, make_scratch, rerank_exactly
from jaxfs.evaluators.neighbours.cpu_schedule import SharingLimits, SumSchedule, list_features, make_schedule
from jaxfs.evaluators.neighbours.cpu_votes import least_overall
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES, TILE_ROWS
from jaxfs.evaluators.running_means import RunningMeans, add_to_mean, make_running_means, read_mean


@compiled
def average_k_nearest(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    sharing: SharingLimits,
    first_tile: int,
    stop_tile: int,
    k: int,
    targets: Float[np.ndarray, " train"],
    predictions: Float[np.ndarray, "masks queries"],
) -> None:
    """Average the targets of the voters, keeping the k + 1 smallest distances.

    A query is reranked only if the last of them is within the threshold.
    """
    least, threshold, close = scratch_rows(k + 1), scratch_rows(1), scratch_rows(len(layout.weights))
    close_rows, means = empty(len(layout.weights) // TILE_ROWS, np.intp), make_running_means(TILE_QUERIES)
    slots, scratch = make_slots(layout, sharing.n_slots), make_scratch(layout, k)
    for first in range(0, len(masks), sharing.group_size):
        group = slice(first, first + sharing.group_size)
        schedule = make_schedule(layout.kinds, masks[group], sharing)
        for tile in range(first_tile, stop_tile):
            _average_k_nearest(
                layout,
                schedule,
                tile,
                slots,
                scratch,
                least,
                threshold,
                close,
                close_rows,
                means,
                targets,
                predictions[group],
            )


@loop
def _average_k_nearest(
    layout: Layout,
    schedule: SumSchedule,
    tile: int,
    slots: Slots,
    scratch: Scratch,
    least: Float32[np.ndarray, "k+1 queries"],
    threshold: Float32[np.ndarray, "1 queries"],
    close: Float32[np.ndarray, "train queries"],
    close_rows: Int[np.ndarray, " tiles"],
    means: RunningMeans,
    targets: Float[np.ndarray, " train"],
    predictions: Float[np.ndarray, "masks queries"],
) -> None:
    for mask in range(len(schedule.sizes)):
        last_step = run_earlier_steps(layout, schedule, mask, tile, slots)
        n_close = least_overall(
            layout, last_step, schedule.sizes[mask], tile, slots, least, threshold, close, close_rows
        )
        means[:] = 0
        selected, exact_below = last_step.part, -1.0
        n_places = min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)
        # A negative threshold keeps the padding and the reranked queries from taking any candidates below.
        threshold[0, n_places:] = -1
        for place in range(n_places):
            if least[-1, place] <= threshold[0, place]:
                if exact_below < 0:
                    selected, exact_below = list_features(layout, schedule, mask, scratch.features)
                query, approximate = tile * TILE_QUERIES + place, slots.sums[finished_rows(layout, last_step)]
                scratch.tally[0] = 1
                limit = rerank_exactly(
                    layout, selected, exact_below, query, approximate, threshold[0, place], scratch
                )
                for row in range(len(targets)):
                    if scratch.distances[row] <= limit:
                        add_to_mean(means, place, targets[row], layout.weights[row])
                threshold[0, place] = -1
        _add_candidates(layout, close, close_rows[:n_close], threshold, targets, means)
        for place in range(n_places):
            predictions[mask, tile * TILE_QUERIES + place] = read_mean(means, place)


@inlined
def _add_candidates(
    layout: Layout,
    close: Float32[np.ndarray, "train queries"],
    close_rows: Int[np.ndarray, " tiles"],
    threshold: Float32[np.ndarray, "1 queries"],
    targets: Float[np.ndarray, " train"],
    means: RunningMeans,
) -> None:
    """Add each row to the mean of every query that has it within the threshold."""
    for index in range(len(close_rows)):
        for offset in range(TILE_ROWS):
            row = close_rows[index] + offset
            places = tiles.queries_within(close, index * TILE_ROWS + offset, 0, threshold)
            while places:
                add_to_mean(means, tiles.lowest_bit(places), targets[row], layout.weights[row])
                places &= places - 1
