"""Exact reranking of one query on the CPU, by direct differences of both halves of each value."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int

from jaxfs._utils.jit import allocating, inlined, loop
from jaxfs._utils.scratch import empty, view
from jaxfs.evaluators.neighbours.cpu_layout import (
    INFINITY,
    LARGEST,
    PART_SIZE,
    FeaturesByKind,
    Layout,
)
from jaxfs.evaluators.neighbours.scaled_fold import TIE_TOLERANCE, Kind
from jaxfs.evaluators.neighbours.tiles import TILE_QUERIES

_INFINITY_BITS = INFINITY.view(np.int32)
_ROWS_PER_SINGLE = 16  # Measuring one row alone costs as much as measuring this many consecutive rows.


class Scratch(NamedTuple):
    """The buffers that reranking reuses from one query to the next."""

    distances: Float32[np.ndarray, " train"]
    earlier_parts: Float32[np.ndarray, " train"]
    rows: Int[np.ndarray, " train"]
    k_least: Int[np.ndarray, " k"]
    tally: Int[np.ndarray, " classes"]
    features: Int[np.ndarray, " features+1"]


class QueryValue(NamedTuple):
    """A query's value for one feature."""

    feature: np.uint32
    nominal: bool
    high: np.float32
    low: np.float32
    to_missing: np.float32


@allocating
def make_scratch(layout: Layout, k: int) -> Scratch:
    n_rows = len(layout.weights)
    sums = empty((2, n_rows), np.float32)
    return Scratch(
        sums[0],
        sums[1],
        empty(n_rows, np.uint32),
        empty(k, np.int32),
        empty(len(layout.class_starts) - 1, np.int32),
        empty(len(layout.kinds) + 1, np.uint32),
    )


@loop
def rerank_exactly(
    layout: Layout,
    selected: FeaturesByKind,
    exact_below: float,
    query: int,
    approximate: Float32[np.ndarray, "*train queries"],
    threshold: np.float32,
    scratch: Scratch,
) -> np.float32:
    """Count one query's votes into ``scratch.tally``, exactly as ``scaled_fold.py`` defines them.

    On entry, the tally must be nonzero for each class that has a candidate. The other classes are skipped.

    Args:
        approximate: The approximate distances of the query's tile, or no rows if they were not stored.
        threshold: A row whose approximate distance is larger need not be measured.

    Returns:
        The limit. A row of a class that was not skipped votes if its ``scratch.distances`` is at most this.
    """
    starts, (distances, _, rows, k_least, tally, _) = layout.class_starts, scratch
    place, n_close = query % TILE_QUERIES, 0
    for row in range(len(approximate)):
        rows[n_close] = row
        n_close += approximate[row, place] <= threshold
    singly = n_close * _ROWS_PER_SINGLE < len(approximate)
    if singly:
        distances[:] = INFINITY
        _measure(layout, selected, query, rows[:n_close], scratch)
    # Non-negative floats sort as their bits do, and a minimum of integers can be vectorised.
    bits = view(distances, np.int32)
    k_least[:] = _INFINITY_BITS
    for label in range(len(tally)):
        if tally[label]:
            if not singly:
                run = range(np.uintp(starts[label]), np.uintp(starts[label + 1]))
                _measure(layout, selected, query, run, scratch)
            _keep_k_least(bits[starts[label] : starts[label + 1]], k_least)
    limit = _limit(exact_below, k_least)

    if limit > view(k_least, np.float32)[-1]:
        n_rows = 0
        for label in range(len(tally)):
            for row in range(np.uintp(starts[label]), np.uintp(starts[label + (tally[label] > 0)])):
                if distances[row] <= limit:
                    rows[n_rows], n_rows = row, n_rows + 1
        if n_rows > len(k_least):
            _measure_differing_features(layout, selected, query, rows[:n_rows], distances)
            k_least[:] = _INFINITY_BITS
            for index in range(n_rows):
                _insert(bits[rows[index]], k_least)
            limit = min(limit, _limit(exact_below, k_least))

    for label in range(len(tally)):
        if tally[label]:
            weight = 0
            for row in range(np.uintp(starts[label]), np.uintp(starts[label + 1])):
                weight += layout.weights[row] * (distances[row] <= limit)
            tally[label] = weight
    return limit


@inlined
def _limit(exact_below: float, k_least: Int[np.ndarray, " k"]) -> np.float32:
    """The largest distance that ties with the k-th smallest."""
    kth = view(k_least, np.float32)[-1]
    return kth if kth < exact_below else min(kth * np.float32(1 + TIE_TOLERANCE), LARGEST)


# LLVM makes slower code of these loops if they are inlined.
@loop
def _measure(
    layout: Layout,
    selected: FeaturesByKind,
    query: int,
    rows: Any,
    scratch: Scratch,
) -> None:
    """Compute the exact distances to a range or an array of rows, ``PART_SIZE`` features at a time."""
    distances, earlier_parts, n_terms = scratch.distances, scratch.earlier_parts, 0
    tile, place = divmod(query, TILE_QUERIES)
    blocks, block = view(layout.blocks[0], np.int32), view(layout.query_blocks[tile], np.int32)[place]
    for row in rows:
        distances[row] = layout.padding[0, row] + (INFINITY if blocks[row] == block else np.float32(0))
    for features in (selected.numeric, selected.nominal, selected.incomplete):
        for index in range(len(features)):
            if n_terms and n_terms % PART_SIZE == 0:
                for row in rows:
                    earlier_parts[row] = distances[row] + (
                        earlier_parts[row] if n_terms > PART_SIZE else np.float32(0)
                    )
                    distances[row] = 0
            value, n_terms = _query_value(layout, features[index], query), n_terms + 1
            for row in rows:
                distances[row] += _term(layout, value, row)
    if n_terms > PART_SIZE:
        for row in rows:
            distances[row] += earlier_parts[row]


@loop
def _measure_differing_features(
    layout: Layout,
    selected: FeaturesByKind,
    query: int,
    rows: Int[np.ndarray, " rows"],
    distances: Float32[np.ndarray, " train"],
) -> None:
    """Measure these rows again, without the features that add the same amount to all of them."""
    for place in range(len(rows)):
        distances[rows[place]] = 0
    for features in (selected.numeric, selected.nominal, selected.incomplete):
        for index in range(len(features)):
            value = _query_value(layout, features[index], query)
            first, place = _term(layout, value, rows[0]), 1
            while place < len(rows) and _term(layout, value, rows[place]) == first:
                place += 1
            for each in range(len(rows) if place < len(rows) else 0):
                distances[rows[each]] += _term(layout, value, rows[each])


@inlined
def _query_value(layout: Layout, feature: np.uint32, query: int) -> QueryValue:
    tile, place = divmod(query, TILE_QUERIES)
    place += int(feature) * TILE_QUERIES
    to_missing = (
        layout.query_to_missing[tile, place] if layout.kinds[feature] == Kind.INCOMPLETE else np.float32(0)
    )
    nominal = layout.kinds[feature] == Kind.NOMINAL
    return QueryValue(
        feature, nominal, layout.query_high[tile, place], layout.query_low[tile, place], to_missing
    )


@inlined
def _term(layout: Layout, value: QueryValue, row: Any) -> np.float32:
    """What one feature adds to one squared distance."""
    if value.nominal:
        return layout.unit if value.high != layout.high[value.feature, row] else np.float32(0)
    if np.isnan(value.high):
        return layout.to_missing[value.feature, row]
    difference = (value.high - layout.high[value.feature, row]) + (value.low - layout.low[value.feature, row])
    return value.to_missing if np.isnan(difference) else difference * difference


@inlined
def _keep_k_least(values: Int[np.ndarray, " rows"], least: Int[np.ndarray, " k"]) -> None:
    smallest = least[-1]
    for row in range(len(values)):
        smallest = min(smallest, values[row])
    if len(least) == 1 or smallest == least[-1]:
        least[-1] = smallest
        return
    for row in range(len(values)):
        _insert(values[row], least)


@inlined
def _insert(value: int, least: Int[np.ndarray, " k"]) -> None:
    rank = len(least) - 1
    if value < least[rank]:
        while rank > 0 and value < least[rank - 1]:
            least[rank] = least[rank - 1]
            rank -= 1
        least[rank] = value
