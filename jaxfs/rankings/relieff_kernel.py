"""The neighbour search of ReliefF, a tile of query rows at a time."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import allocating, compiled, inlined, loop
from jaxfs._utils.scratch import empty

QUERIES_PER_TILE = 16
_ROWS_PER_TILE = 256  # a tile's distances stay in the first-level cache
_ROUNDING = 1e-9  # distances this close are tied


class ReliefRows(NamedTuple):
    """Rows sorted by class.

    Attributes:
        columns: Scaled so that two values differ by their distance, or by 1 if that is less.
        blocks: Rows of one block are never each other's neighbours.
        class_edges: Class ``c`` holds the rows from edge ``c`` up to edge ``c + 1``.
    """

    columns: Float[np.ndarray, "features rows"]
    weights: Float[np.ndarray, " rows"]
    blocks: Int[np.ndarray, " rows"]
    class_edges: Int[np.ndarray, " edges"]
    class_weights: Float[np.ndarray, " classes"]


@compiled
def add_margins(
    rows: ReliefRows, tile: int, n_neighbors: int, margins: Float[np.ndarray, " features"]
) -> float:
    """Add each query's weight times its mean difference from near misses less that from near hits.

    Returns the weight of the queries that had both hits and misses; the others add nothing.
    """
    n_rows, first = len(rows.weights), tile * QUERIES_PER_TILE
    distances = _distances(rows.columns, first, min(first + QUERIES_PER_TILE, n_rows))
    neighbours, shares, counted = empty(n_rows, np.int64), empty(n_rows, np.float64), 0.0
    for query in range(first, first + len(distances)):
        from_query = distances[query - first]
        for row in range(n_rows):
            if rows.blocks[row] == rows.blocks[query]:
                from_query[row] = np.inf
        n_found = _hits_and_misses(rows, query, from_query, n_neighbors, neighbours, shares)
        if n_found == 0:
            continue
        counted += rows.weights[query]
        for feature in range(len(margins)):
            own, margin = rows.columns[feature, query], 0.0
            for place in range(n_found):
                margin += shares[place] * _difference(own, rows.columns[feature, neighbours[place]])
            margins[feature] += rows.weights[query] * margin
    return counted


@inlined
def _difference(first: float, second: float) -> float:
    gap = abs(first - second)
    return gap if gap < 1.0 else 1.0


@allocating
def _distances(
    columns: Float[np.ndarray, "features rows"], first: int, last: int
) -> Float[np.ndarray, "queries rows"]:
    n_rows = columns.shape[1]
    distances = empty((last - first, n_rows), np.float64)
    distances[:] = 0
    for start in range(0, n_rows, _ROWS_PER_TILE):
        stop = min(start + _ROWS_PER_TILE, n_rows)
        for feature in range(len(columns)):
            for query in range(last - first):
                own = columns[feature, first + query]
                # Unsigned indices need no check for wrapping around, which lets the loop vectorise.
                for row in range(np.uint64(start), np.uint64(stop)):
                    distances[query, row] += _difference(own, columns[feature, row])
    return distances


@loop
def _hits_and_misses(
    rows: ReliefRows,
    query: int,
    distances: Float[np.ndarray, " rows"],
    n_neighbors: int,
    neighbours: Int[np.ndarray, " rows"],
    shares: Float[np.ndarray, " rows"],
) -> int:
    """List and count the neighbours. Hits' shares sum to -1, and misses' to 1 by class weight."""
    n_found, miss_weight, has_hits = 0, 0.0, False
    for label in range(len(rows.class_weights)):
        start, stop = rows.class_edges[label], rows.class_edges[label + 1]
        n_new = _nearest(
            distances[start:stop],
            rows.weights[start:stop],
            n_neighbors,
            neighbours[n_found:],
            shares[n_found:],
        )
        if n_new == 0:
            continue
        if start <= query < stop:
            has_hits, factor = True, -1.0
        else:
            factor = rows.class_weights[label]
            miss_weight += factor
        for place in range(n_found, n_found + n_new):
            neighbours[place] += start
            shares[place] *= factor
        n_found += n_new
    for place in range(n_found):
        if shares[place] > 0:
            shares[place] /= miss_weight
    return n_found if has_hits and miss_weight > 0 else 0


@loop
def _nearest(
    distances: Float[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
    n_neighbors: int,
    nearest: Int[np.ndarray, " room"],
    shares: Float[np.ndarray, " room"],
) -> int:
    """List the nearest rows that weigh ``n_neighbors`` together, with shares that sum to 1.

    The rows tied for the last place split what is left, so that the order of the rows does not matter.
    """
    n_kept, kept_weight, limit, reach = 0, 0.0, np.inf, -1.0
    for row in range(len(distances)):
        if distances[row] >= limit:
            continue
        place = n_kept
        while place and distances[nearest[place - 1]] > distances[row]:
            nearest[place] = nearest[place - 1]
            place -= 1
        nearest[place] = row
        n_kept, kept_weight = n_kept + 1, kept_weight + weights[row]
        while n_kept > 1 and kept_weight - weights[nearest[n_kept - 1]] >= n_neighbors:
            n_kept, kept_weight = n_kept - 1, kept_weight - weights[nearest[n_kept - 1]]
        reach = distances[nearest[n_kept - 1]]
        if kept_weight >= n_neighbors:
            limit = reach

    n_found, inside, tied = 0, 0.0, 0.0
    for row in range(len(distances)):
        if distances[row] <= reach + _ROUNDING:
            nearest[n_found], shares[n_found] = row, weights[row]
            n_found += 1
            if distances[row] < reach - _ROUNDING:
                inside += weights[row]
            else:
                tied += weights[row]
    taken = min(inside + tied, n_neighbors)
    for place in range(n_found):
        is_tied = distances[nearest[place]] >= reach - _ROUNDING
        shares[place] *= ((taken - inside) / tied if is_tied else 1.0) / taken
    return n_found
