"""The CPU back end's Numba loops. A task is one mask and one tile of queries."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int
from numba import njit

from jaxfs.kernels.neighbours import tiles
from jaxfs.kernels.neighbours.table import EXACT_BELOW, TIE_TOLERANCE, Kind
from jaxfs.kernels.neighbours.tiles import TILE_QUERIES, TILE_ROWS

_compiled = njit(nogil=True, cache=True, error_model="numpy")
# Loops that allocate nothing skip reference counting, whose atomic operations would cost more than they do.
_loop = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
_inlined = njit(inline="always", error_model="numpy")

_INFINITY = np.float32(np.inf)
_INFINITY_BITS = _INFINITY.view(np.int32)
_LARGEST = np.finfo(np.float32).max
_ROUNDING = 2.0**-24


class Layout(NamedTuple):
    """A ``Table`` by columns, with each class padded to whole tiles. Block ids are integers in float32's bits.

    Attributes:
        padding: The distance that a row starts from: infinity if it is only padding.
        query_high: For each tile, the values of its queries, one feature after another.
        lightest: The least weight of a training row.
    """

    high: Float32[np.ndarray, "features train"]
    low: Float32[np.ndarray, "features train"]
    gaps: Float32[np.ndarray, "features train"]
    blocks: Float32[np.ndarray, "1 train"]
    padding: Float32[np.ndarray, "1 train"]
    weights: Int[np.ndarray, " train"]
    class_starts: Int[np.ndarray, " classes+1"]
    query_high: Float32[np.ndarray, "tiles width"]
    query_low: Float32[np.ndarray, "tiles width"]
    query_gaps: Float32[np.ndarray, "tiles width"]
    query_blocks: Float32[np.ndarray, "tiles queries"]
    n_queries: int
    lightest: int
    kinds: Int[np.ndarray, " features"]
    whole: Bool[np.ndarray, " features"]
    unit: np.float32
    leaves_out: bool


class Selection(NamedTuple):
    """A mask's features by kind, and the distance below which its sums are exact."""

    numeric: Int[np.ndarray, " numeric"]
    nominal: Int[np.ndarray, " nominal"]
    gappy: Int[np.ndarray, " gappy"]
    exact_below: np.floating


@_compiled
def vote_by_nearest(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    k: int,
    start: int,
    stop: int,
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    """Keep only each class's least distance. A query is settled if one class is clearly nearest."""
    n_tiles, n_classes = len(layout.query_blocks), len(layout.class_starts) - 1
    least = np.empty((n_classes, TILE_QUERIES), np.float32)
    nearest, reach = np.empty(TILE_QUERIES, np.float32), np.empty(TILE_QUERIES, np.float32)
    rivals, winners = np.empty(TILE_QUERIES, np.int32), np.empty(TILE_QUERIES, np.int32)
    tally, direct, k_least = (
        np.empty(n_classes, np.int32),
        np.empty(len(layout.weights), np.float32),
        np.empty(k, np.int32),
    )
    for mask in range(start // n_tiles, (stop - 1) // n_tiles + 1):
        selection = _select(layout, masks[mask])
        for tile in range(max(start - mask * n_tiles, 0), min(stop - mask * n_tiles, n_tiles)):
            _least_by_class(layout, selection, tile, least)
            for place in range(TILE_QUERIES):
                nearest[place], rivals[place], winners[place] = _INFINITY, 0, 0
            for label in range(n_classes):
                for place in range(TILE_QUERIES):
                    nearest[place] = min(nearest[place], least[label, place])
            _find_reach(layout, selection, tile, nearest, reach)
            for label in range(n_classes):
                for place in range(TILE_QUERIES):
                    close = least[label, place] <= reach[place]
                    rivals[place] += close
                    winners[place] += close * label
            for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
                query = tile * TILE_QUERIES + place
                if rivals[place] > 1:
                    for label in range(n_classes):
                        tally[label] = least[label, place] <= reach[place]
                    _vote_directly(layout, selection, query, tally, direct, k_least)
                    _record(tally, mask, query, predictions, votes)
                    continue
                predictions[mask, query] = winners[place]
                if votes.size:
                    votes[mask, query, winners[place]] = 1


@_compiled
def vote_by_k_nearest(
    layout: Layout,
    masks: Bool[np.ndarray, "masks features"],
    k: int,
    start: int,
    stop: int,
    predictions: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries classes"],
) -> None:
    """Keep the k + 1 least distances. A query is settled if the last is clearly beyond the others."""
    n_tiles, n_classes = len(layout.query_blocks), len(layout.class_starts) - 1
    distances = np.empty((len(layout.weights), TILE_QUERIES), np.float32)
    least, reach = np.empty((k + 1, TILE_QUERIES), np.float32), np.empty(TILE_QUERIES, np.float32)
    tallies = np.empty((n_classes, TILE_QUERIES), np.int32)
    tally, direct, k_least = (
        np.empty(n_classes, np.int32),
        np.empty(len(layout.weights), np.float32),
        np.empty(k, np.int32),
    )
    for mask in range(start // n_tiles, (stop - 1) // n_tiles + 1):
        selection = _select(layout, masks[mask])
        for tile in range(max(start - mask * n_tiles, 0), min(stop - mask * n_tiles, n_tiles)):
            _least_overall(layout, selection, tile, least, distances)
            _find_reach(layout, selection, tile, least[k - 1], reach)
            tallies.fill(0)
            for label in range(n_classes):
                _tally(layout, label, distances, reach, tallies[label])
            for place in range(min(TILE_QUERIES, layout.n_queries - tile * TILE_QUERIES)):
                query = tile * TILE_QUERIES + place
                for label in range(n_classes):
                    tally[label] = tallies[label, place]
                if least[k, place] <= reach[place] and (
                    votes.size or _could_turn(tally, k * layout.lightest)
                ):
                    _vote_directly(layout, selection, query, tally, direct, k_least)
                _record(tally, mask, query, predictions, votes)


@_compiled
def _select(layout: Layout, mask: Bool[np.ndarray, " features"]) -> Selection:
    features, counts, whole = np.empty((3, len(mask)), np.uint32), np.empty(3, np.intp), True
    counts.fill(0)
    for feature in range(len(mask)):
        if mask[feature]:
            kind = layout.kinds[feature]
            features[kind, counts[kind]] = feature
            counts[kind] += 1
            whole &= layout.whole[feature]
    exact_below = EXACT_BELOW * layout.unit * whole
    return Selection(
        features[0, : counts[0]], features[1, : counts[1]], features[2, : counts[2]], exact_below
    )


@_inlined
def _distances(layout: Layout, selection: Selection, tile: int, row: int) -> Any:
    """A tile of distances, from the values' high halves alone."""
    total = tiles.load_rows(layout.padding, 0, row)
    for index in range(len(selection.numeric)):
        feature = selection.numeric[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        total = tiles.add_numeric((total, query, tiles.load_rows(layout.high, feature, row)))
    for index in range(len(selection.nominal)):
        feature = selection.nominal[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        total = tiles.add_if_unequal((total, query, tiles.load_rows(layout.high, feature, row), layout.unit))
    for index in range(len(selection.gappy)):
        feature = selection.gappy[index]
        query = tiles.load_queries(layout.query_high, tile, feature * TILE_QUERIES)
        query_gap = tiles.load_queries(layout.query_gaps, tile, feature * TILE_QUERIES)
        values, gaps = tiles.load_rows(layout.high, feature, row), tiles.load_rows(layout.gaps, feature, row)
        total = tiles.add_gappy((total, query, values, query_gap, gaps))
    if layout.leaves_out:
        query = tiles.load_queries(layout.query_blocks, tile, 0)
        total = tiles.replace_if_same_bits((total, query, tiles.load_rows(layout.blocks, 0, row), _INFINITY))
    return total


@_loop
def _least_by_class(
    layout: Layout, selection: Selection, tile: int, least: Float32[np.ndarray, "classes queries"]
) -> None:
    least.fill(_INFINITY)
    for label in range(len(least)):
        for row in range(layout.class_starts[label], layout.class_starts[label + 1], TILE_ROWS):
            tiles.keep_least(least, label, 0, _distances(layout, selection, tile, row))


@_loop
def _least_overall(
    layout: Layout,
    selection: Selection,
    tile: int,
    least: Float32[np.ndarray, "k+1 queries"],
    distances: Float32[np.ndarray, "train queries"],
) -> None:
    least.fill(_INFINITY)
    for row in range(0, len(distances), TILE_ROWS):
        rest = _distances(layout, selection, tile, row)
        tiles.store(distances, row, 0, rest)
        for rung in range(len(least)):
            rest = tiles.sift(least, rung, 0, rest)


@_loop
def _tally(
    layout: Layout,
    label: int,
    distances: Float32[np.ndarray, "train queries"],
    reach: Float32[np.ndarray, " queries"],
    tally: Int[np.ndarray, " queries"],
) -> None:
    for row in range(np.uintp(layout.class_starts[label]), np.uintp(layout.class_starts[label + 1])):
        weight = layout.weights[row]
        for place in range(len(tally)):
            tally[place] += weight * (distances[row, place] <= reach[place])


@_loop
def _find_reach(
    layout: Layout,
    selection: Selection,
    tile: int,
    nearest: Float32[np.ndarray, " queries"],
    reach: Float32[np.ndarray, " queries"],
) -> None:
    """The farthest that a row could seem, after rounding, and yet truly tie with one at ``nearest``."""
    reach.fill(0)
    for features in (selection.numeric, selection.gappy):
        for index in range(len(features)):
            values = layout.query_high[tile, np.intp(features[index]) * TILE_QUERIES :]
            for place in range(len(reach)):
                square = values[place] * values[place]
                reach[place] += square if square > 0 else np.float32(0)
    n_terms = len(selection.numeric) + len(selection.nominal) + len(selection.gappy)
    stretch = np.float32(1 + TIE_TOLERANCE + (2 * n_terms + 16) * _ROUNDING)
    for place in range(len(reach)):
        # Dropping the low halves moves each row by at most one rounding of its distance from the centre.
        root = np.sqrt(nearest[place]) * stretch + np.sqrt(reach[place]) * np.float32(8 * _ROUNDING)
        reach[place] = min(root * root, _LARGEST)


@_inlined
def _could_turn(tally: Int[np.ndarray, " classes"], sure_weight: int) -> bool:
    """Whether the winner could change if all but ``sure_weight`` of the votes were withdrawn."""
    first, second, total = 0, 0, 0
    for label in range(len(tally)):
        first, second, total = (
            max(first, tally[label]),
            max(second, min(first, tally[label])),
            total + tally[label],
        )
    return first - second <= total - sure_weight


@_loop
def _vote_directly(
    layout: Layout,
    selection: Selection,
    query: int,
    tally: Int[np.ndarray, " classes"],
    distances: Float32[np.ndarray, " train"],
    k_least: Int[np.ndarray, " k"],
) -> None:
    """Count one query's votes exactly as the contract defines them, in the classes whose ``tally`` is not 0."""
    starts = layout.class_starts
    bits = distances.view(np.int32)  # they order as the distances do, and their minimum vectorises
    k_least.fill(_INFINITY_BITS)
    for label in range(len(tally)):
        if tally[label]:
            _measure_directly(
                layout, selection, query, np.uintp(starts[label]), np.uintp(starts[label + 1]), distances
            )
            _keep_k_least(bits[starts[label] : starts[label + 1]], k_least)
    limit = k_least.view(np.float32)[-1]
    if limit >= selection.exact_below:
        limit = min(limit * np.float32(1 + TIE_TOLERANCE), _LARGEST)
    for label in range(len(tally)):
        if tally[label]:
            weight = 0
            for row in range(np.uintp(starts[label]), np.uintp(starts[label + 1])):
                weight += layout.weights[row] * (distances[row] <= limit)
            tally[label] = weight


@_inlined
def _measure_directly(
    layout: Layout,
    selection: Selection,
    query: int,
    start: np.uintp,
    stop: np.uintp,
    distances: Float32[np.ndarray, " train"],
) -> None:
    tile, place = divmod(query, TILE_QUERIES)
    blocks, block = layout.blocks[0].view(np.int32), layout.query_blocks[tile].view(np.int32)[place]
    for row in range(start, stop):
        distances[row] = layout.padding[0, row] + (_INFINITY if blocks[row] == block else np.float32(0))
    for features in (selection.numeric, selection.nominal, selection.gappy):
        for index in range(len(features)):
            feature = np.intp(features[index])
            cell, kind = feature * TILE_QUERIES + place, layout.kinds[feature]
            high, low = layout.query_high[tile, cell], layout.query_low[tile, cell]
            if kind == Kind.NOMINAL:
                for row in range(start, stop):
                    distances[row] += layout.unit if high != layout.high[feature, row] else np.float32(0)
            elif np.isnan(high):
                for row in range(start, stop):
                    distances[row] += layout.gaps[feature, row]
            else:
                gap = layout.query_gaps[tile, cell] if kind == Kind.GAPPY else np.float32(0)
                for row in range(start, stop):
                    difference = (high - layout.high[feature, row]) + (low - layout.low[feature, row])
                    distances[row] += gap if np.isnan(difference) else difference * difference


@_inlined
def _keep_k_least(values: Int[np.ndarray, " rows"], least: Int[np.ndarray, " k"]) -> None:
    smallest = least[-1]
    for row in range(len(values)):
        smallest = min(smallest, values[row])
    if len(least) == 1 or smallest == least[-1]:
        least[-1] = smallest
        return
    for row in range(len(values)):
        rung = len(least) - 1
        if values[row] < least[rung]:
            while rung > 0 and values[row] < least[rung - 1]:
                least[rung] = least[rung - 1]
                rung -= 1
            least[rung] = values[row]


@_inlined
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
