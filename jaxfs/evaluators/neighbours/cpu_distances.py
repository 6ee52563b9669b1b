"""Runs a schedule's steps for one tile of queries, and bounds their rounding error.

These distances are approximate, since they use only the ``high`` half of each value.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int

from jaxfs._utils.jit import allocating, inlined, loop
from jaxfs._utils.scratch import CACHE_LINE, empty
from jaxfs.evaluators.neighbours import tiles
from jaxfs.evaluators.neighbours.cpu_layout import (
    INFINITY,
    LARGEST,
    PART_SIZE,
    FeaturesByKind,
    Layout,
)
from jaxfs.evaluators.neighbours.cpu_schedule import OWN_SLOT, SOURCE, TARGETS, SumSchedule, part_of
from jaxfs.evaluators.neighbours.scaled_fold import TIE_TOLERANCE
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES, TILE_ROWS

# Up to this row, nearly every tile holds one of the nearest rows so far, so none is tested for skipping.
ROWS_ALWAYS_SORTED = 1000

_ROUNDING = 2.0**-24
_LINE = CACHE_LINE // 4  # A cache line holds this many floats.
_ROWS_FETCHED = 512
# Rows are prefetched this far ahead, since hardware prefetchers track too few columns of a tall table.
_ROWS_AHEAD = 96


class Slots(NamedTuple):
    """The partial sums that masks share, and what is needed to bound their errors.

    ``norms`` and ``additions`` have an entry for each slot, and a last one for the current mask.

    Attributes:
        sums: All the rows of the first slot, then those of the second, and so on.
        norms: Each query's squared distance from the centre, over the features that have been summed.
        additions: How many parts have been added up.
    """

    sums: Float32[np.ndarray, "slots*train queries"]
    norms: Float32[np.ndarray, "slots+1 queries"]
    additions: Int[np.ndarray, " slots+1"]


class LastStep(NamedTuple):
    """The step that completes a mask's distances. It is run tile by tile, as they are needed.

    Attributes:
        part: The features that remain to be summed.
        offset: The row of ``Slots.sums`` at which the slot to add begins. It is negative if there is none.
    """

    part: FeaturesByKind
    offset: int


@allocating
def scratch_rows(n_rows: int) -> Float32[np.ndarray, "rows queries"]:
    """Uninitialised rows with a float for each query of a tile, aligned to cache lines."""
    return empty((n_rows, TILE_QUERIES), np.float32)


@allocating
def make_slots(layout: Layout, n_slots: int) -> Slots:
    return Slots(
        scratch_rows(n_slots * len(layout.weights)), scratch_rows(n_slots + 1), empty(n_slots + 1, np.intp)
    )


@loop
def run_earlier_steps(layout: Layout, schedule: SumSchedule, mask: int, tile: int, slots: Slots) -> LastStep:
    """Run all of a mask's steps but the last, and return that one.

    This must already have been called for the earlier masks of the schedule, on the same tile.
    """
    last = schedule.ends[mask + 1] - 1
    for step in range(schedule.ends[mask], last + 1):
        part, source, targets = (
            part_of(schedule, step),
            schedule.steps[step, SOURCE],
            schedule.steps[step, TARGETS],
        )
        _track_errors(layout, part, tile, source, targets, slots)
        if step < last:
            coming = schedule.features[schedule.steps[step + 1, 0] : schedule.steps[step + 1, 3]]
            _add_part(layout, part, coming, tile, source, targets, slots.sums)
    return LastStep(part_of(schedule, last), schedule.steps[last, SOURCE] * len(layout.weights))


@inlined
def distances_to(
    layout: Layout, last_step: LastStep, tile: int, row: int, sums: Float32[np.ndarray, "rows queries"]
) -> Any:
    """The distances from a tile of queries to the ``TILE_ROWS`` training rows that begin at ``row``."""
    total = _sum(layout, last_step.part, tile, row)
    if last_step.offset >= 0:
        total = tiles.add((total, tiles.load(sums, last_step.offset + row, 0)))
    elif layout.uses_blocks:
        query = tiles.load_queries(layout.query_blocks, tile, 0)
        total = tiles.replace_if_same_bits((total, query, tiles.load_rows(layout.blocks, 0, row), INFINITY))
    return total


@inlined
def finished_rows(layout: Layout, last_step: LastStep) -> slice:
    """The rows of ``Slots.sums`` that hold a mask's complete distances.

    Every wide mask has them. For a mask whose last step still has features to sum, the slice is empty.
    """
    size = len(last_step.part.numeric) + len(last_step.part.nominal) + len(last_step.part.incomplete)
    return slice(
        last_step.offset, last_step.offset + len(layout.weights) * (last_step.offset >= 0 and size == 0)
    )


@loop
def find_threshold(
    size: int,
    slots: Slots,
    nearest: Float32[np.ndarray, " queries"],
    threshold: Float32[np.ndarray, "1 queries"],
) -> None:
    """Write to ``threshold`` the largest approximate distance at which a row could still vote.

    Args:
        size: The number of features in the mask.
        nearest: Each query's k-th smallest approximate distance.
    """
    n_roundings = 2 * min(size, PART_SIZE) + slots.additions[-1] + size // PART_SIZE + 16
    stretch, norms = np.float32(1 + TIE_TOLERANCE + n_roundings * _ROUNDING), slots.norms[-1]
    for place in range(len(nearest)):
        # Dropping the low halves moves each row by at most one rounding of its distance from the centre.
        root = np.sqrt(nearest[place]) * stretch + np.sqrt(norms[place]) * np.float32(8 * _ROUNDING)
        threshold[0, place] = min(root * root, LARGEST)


@inlined
def _sum(layout: Layout, part: FeaturesByKind, tile: int, row: int) -> Any:
    total = tiles.load_rows(layout.padding, 0, row)
    for index in range(len(part.numeric)):
        feature = part.numeric[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        tiles.prefetch(layout.high, feature, row + _ROWS_AHEAD)
        total = tiles.add_numeric((total, query, tiles.load_rows(layout.high, feature, row)))
    for index in range(len(part.nominal)):
        feature = part.nominal[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        total = tiles.add_if_unequal((total, query, tiles.load_rows(layout.high, feature, row), layout.unit))
    for index in range(len(part.incomplete)):
        feature = part.incomplete[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        query_to_missing = tiles.load_queries(layout.query_to_missing, tile, feature * TILE_QUERIES)
        values, to_missing = (
            tiles.load_rows(layout.high, feature, row),
            tiles.load_rows(layout.to_missing, feature, row),
        )
        total = tiles.add_incomplete((total, query, values, query_to_missing, to_missing))
    return total


@loop
def _add_part(
    layout: Layout,
    part: FeaturesByKind,
    coming: Int[np.ndarray, " features"],
    tile: int,
    source: int,
    targets: int,
    sums: Float32[np.ndarray, "rows queries"],
) -> None:
    """Run one step. Meanwhile prefetch the next step's features, which are scattered over a wide table."""
    n_rows = len(layout.weights)
    last_step, pace = LastStep(part, source * n_rows), len(coming) * TILE_ROWS // n_rows + 1
    for row in range(0, n_rows, TILE_ROWS):
        for index in range(row // TILE_ROWS * pace, min(len(coming), (row // TILE_ROWS + 1) * pace)):
            for line in range(0, TILE_QUERIES, _LINE):
                tiles.prefetch(layout.query_high, tile, coming[index] * TILE_QUERIES + line)
            for line in range(0, min(n_rows, _ROWS_FETCHED), _LINE):
                tiles.prefetch(layout.high, coming[index], line)
        total, place, bits = distances_to(layout, last_step, tile, row, sums), row, targets
        while bits:
            if bits & 1 and source == OWN_SLOT:
                tiles.store(sums, place, 0, tiles.add((total, tiles.load(sums, place, 0))))
            elif bits & 1:
                tiles.store(sums, place, 0, total)
            place, bits = place + n_rows, bits >> 1


@inlined
def _track_errors(
    layout: Layout, part: FeaturesByKind, tile: int, source: int, targets: int, slots: Slots
) -> None:
    """Update ``norms`` and ``additions`` in the way that this step updates the sums."""
    norms, additions = slots.norms, slots.additions
    own = norms[-1]
    own[:] = 0
    for features in (part.numeric, part.incomplete):
        for index in range(len(features)):
            values = layout.query_high[tile, np.intp(features[index]) * TILE_QUERIES :]
            for place in range(len(own)):
                square = values[place] * values[place]
                own[place] += square if square > 0 else np.float32(0)
    additions[-1] = 1 + (additions[source] if source >= 0 else 0)
    if source >= 0:
        earlier = norms[source]
        for place in range(len(own)):
            own[place] += earlier[place]
    slot, adds = 0, source == OWN_SLOT
    while targets >> slot:
        if targets >> slot & 1:
            additions[slot] = additions[-1] + (additions[slot] if adds else 0)
            target = norms[slot]
            for place in range(len(own)):
                target[place] = own[place] + (target[place] if adds else np.float32(0))
        slot += 1
