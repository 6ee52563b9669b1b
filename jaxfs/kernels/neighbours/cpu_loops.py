"""The CPU back end's Numba loops. A task is one mask and one tile of queries."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxfs.kernels.neighbours import tiles
from jaxfs.kernels.neighbours.cpu_layout import (
    INFINITY,
    LARGEST,
    Layout,
    Selection,
    compiled,
    inlined,
    loop,
    select,
)
from jaxfs.kernels.neighbours.cpu_settle import make_scratch, vote_directly
from jaxfs.kernels.neighbours.table import TIE_TOLERANCE
from jaxfs.kernels.neighbours.tiles import TILE_QUERIES, TILE_ROWS

_ROUNDING = 2.0**-24


@compiled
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
    tally, scratch = np.empty(n_classes, np.int32), make_scratch(layout, k)
    for mask in range(start // n_tiles, (stop - 1) // n_tiles + 1):
        selection = select(layout, masks[mask])
        for tile in range(max(start - mask * n_tiles, 0), min(stop - mask * n_tiles, n_tiles)):
            _least_by_class(layout, selection, tile, least)
            for place in range(TILE_QUERIES):
                nearest[place], rivals[place], winners[place] = INFINITY, 0, 0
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
                    vote_directly(layout, selection, query, tally, scratch)
                    _record(tally, mask, query, predictions, votes)
                    continue
                predictions[mask, query] = winners[place]
                if votes.size:
                    votes[mask, query, winners[place]] = 1


@compiled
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
    tally, scratch = np.empty(n_classes, np.int32), make_scratch(layout, k)
    for mask in range(start // n_tiles, (stop - 1) // n_tiles + 1):
        selection = select(layout, masks[mask])
        for tile in range(max(start - mask * n_tiles, 0), min(stop - mask * n_tiles, n_tiles)):
            least_overall(layout, selection, tile, least, distances)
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
                    vote_directly(layout, selection, query, tally, scratch)
                _record(tally, mask, query, predictions, votes)


@inlined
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
        total = tiles.replace_if_same_bits((total, query, tiles.load_rows(layout.blocks, 0, row), INFINITY))
    return total


@loop
def _least_by_class(
    layout: Layout, selection: Selection, tile: int, least: Float32[np.ndarray, "classes queries"]
) -> None:
    least.fill(INFINITY)
    for label in range(len(least)):
        for row in range(layout.class_starts[label], layout.class_starts[label + 1], TILE_ROWS):
            tiles.keep_least(least, label, 0, _distances(layout, selection, tile, row))


@loop
def least_overall(
    layout: Layout,
    selection: Selection,
    tile: int,
    least: Float32[np.ndarray, "k+1 queries"],
    distances: Float32[np.ndarray, "train queries"],
) -> None:
    least.fill(INFINITY)
    for row in range(0, len(distances), TILE_ROWS):
        rest = _distances(layout, selection, tile, row)
        tiles.store(distances, row, 0, rest)
        for rung in range(len(least)):
            rest = tiles.sift(least, rung, 0, rest)


@loop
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


@loop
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
        reach[place] = min(root * root, LARGEST)


@inlined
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
