"""Carries out a plan's steps for one tile of queries, with the values' high halves alone."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int

from jaxfs._utils.jit import allocating, inlined, loop
from jaxfs._utils.scratch import CACHE_LINE, empty
from jaxfs.evaluators.neighbours import tiles
from jaxfs.evaluators.neighbours.cpu_layout import (
    INFINITY,
    LARGEST,
    PART,
    Layout,
    Selection,
)
from jaxfs.evaluators.neighbours.cpu_plan import OWN_SLOT, SOURCE, TARGETS, Plan, part_of
from jaxfs.evaluators.neighbours.table import TIE_TOLERANCE
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES, TILE_ROWS

# Until this row, nearly every tile holds one of the nearest rows so far, and is not worth testing.
ROWS_ALL_CLOSE = 1000

_ROUNDING = 2.0**-24
_LINE = CACHE_LINE // 4  # floats in a cache line
_ROWS_FETCHED = 512
_ROWS_AHEAD = 96  # a processor follows too few columns of a tall table by itself


class Slots(NamedTuple):
    """Sums over some features, and what bounds their errors. The last ``norms`` and ``additions`` are a mask's.

    Attributes:
        sums: One slot's rows after another's.
        norms: Each query's squared distance from the centre.
        additions: How many parts were added up.
    """

    sums: Float32[np.ndarray, "slots*train queries"]
    norms: Float32[np.ndarray, "slots+1 queries"]
    additions: Int[np.ndarray, " slots+1"]


class Rest(NamedTuple):
    """What is left to do for a mask: sum ``part``, and add the slot that begins at row ``offset``, if not negative."""

    part: Selection
    offset: int


@allocating
def vectors(n_rows: int) -> Float32[np.ndarray, "rows queries"]:
    """Scratch rows whose vectors do not straddle cache lines."""
    return empty((n_rows, TILE_QUERIES), np.float32)


@allocating
def make_slots(layout: Layout, n_slots: int) -> Slots:
    return Slots(vectors(n_slots * len(layout.weights)), vectors(n_slots + 1), empty(n_slots + 1, np.intp))


@loop
def prepare(layout: Layout, plan: Plan, mask: int, tile: int, slots: Slots) -> Rest:
    """Take all but the last of a mask's steps. The masks before it must have been prepared, for the same tile."""
    last = plan.ends[mask + 1] - 1
    for step in range(plan.ends[mask], last + 1):
        part, source, targets = part_of(plan, step), plan.steps[step, SOURCE], plan.steps[step, TARGETS]
        _track_errors(layout, part, tile, source, targets, slots)
        if step < last:
            coming = plan.features[plan.steps[step + 1, 0] : plan.steps[step + 1, 3]]
            _add_part(layout, part, coming, tile, source, targets, slots.sums)
    return Rest(part_of(plan, last), plan.steps[last, SOURCE] * len(layout.weights))


@inlined
def distances_to(
    layout: Layout, rest: Rest, tile: int, row: int, sums: Float32[np.ndarray, "rows queries"]
) -> Any:
    """A tile of distances."""
    total = _sum(layout, rest.part, tile, row)
    if rest.offset >= 0:
        total = tiles.add((total, tiles.load(sums, rest.offset + row, 0)))
    elif layout.leaves_out:
        query = tiles.load_queries(layout.query_blocks, tile, 0)
        total = tiles.replace_if_same_bits((total, query, tiles.load_rows(layout.blocks, 0, row), INFINITY))
    return total


@inlined
def finished_rows(layout: Layout, rest: Rest) -> slice:
    """Where a mask's distances are if a slot holds them, as it does for every wide mask, and otherwise no rows."""
    size = len(rest.part.numeric) + len(rest.part.nominal) + len(rest.part.gappy)
    return slice(rest.offset, rest.offset + len(layout.weights) * (rest.offset >= 0 and size == 0))


@loop
def find_reach(
    size: int, slots: Slots, nearest: Float32[np.ndarray, " queries"], reach: Float32[np.ndarray, "1 queries"]
) -> None:
    """The farthest that a row could seem, after rounding, and yet tie with one at ``nearest`` when it is settled."""
    n_roundings = 2 * min(size, PART) + slots.additions[-1] + size // PART + 16
    stretch, norms = np.float32(1 + TIE_TOLERANCE + n_roundings * _ROUNDING), slots.norms[-1]
    for place in range(len(nearest)):
        # Dropping the low halves moves each row by at most one rounding of its distance from the centre.
        root = np.sqrt(nearest[place]) * stretch + np.sqrt(norms[place]) * np.float32(8 * _ROUNDING)
        reach[0, place] = min(root * root, LARGEST)


@inlined
def _sum(layout: Layout, part: Selection, tile: int, row: int) -> Any:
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
    for index in range(len(part.gappy)):
        feature = part.gappy[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        query_gap = tiles.load_queries(layout.query_gaps, tile, feature * TILE_QUERIES)
        values, gaps = tiles.load_rows(layout.high, feature, row), tiles.load_rows(layout.gaps, feature, row)
        total = tiles.add_gappy((total, query, values, query_gap, gaps))
    return total


@loop
def _add_part(
    layout: Layout,
    part: Selection,
    coming: Int[np.ndarray, " features"],
    tile: int,
    source: int,
    targets: int,
    sums: Float32[np.ndarray, "rows queries"],
) -> None:
    """Take one step. Meanwhile fetch the next one's features, which are scattered over a wide table."""
    n_rows = len(layout.weights)
    rest, pace = Rest(part, source * n_rows), len(coming) * TILE_ROWS // n_rows + 1
    for row in range(0, n_rows, TILE_ROWS):
        for index in range(row // TILE_ROWS * pace, min(len(coming), (row // TILE_ROWS + 1) * pace)):
            for line in range(0, TILE_QUERIES, _LINE):
                tiles.prefetch(layout.query_high, tile, coming[index] * TILE_QUERIES + line)
            for line in range(0, min(n_rows, _ROWS_FETCHED), _LINE):
                tiles.prefetch(layout.high, coming[index], line)
        total, place, bits = distances_to(layout, rest, tile, row, sums), row, targets
        while bits:
            if bits & 1 and source == OWN_SLOT:
                tiles.store(sums, place, 0, tiles.add((total, tiles.load(sums, place, 0))))
            elif bits & 1:
                tiles.store(sums, place, 0, total)
            place, bits = place + n_rows, bits >> 1


@inlined
def _track_errors(
    layout: Layout, part: Selection, tile: int, source: int, targets: int, slots: Slots
) -> None:
    """Do to the norms and the counts what a step does to the sums."""
    norms, additions = slots.norms, slots.additions
    own = norms[-1]
    own[:] = 0
    for features in (part.numeric, part.gappy):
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
