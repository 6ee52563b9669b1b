"""The neighbour search of ReliefF, a tile of query rows at a time.

A query's hits are its nearest rows of the same class, and its misses are its nearest rows of each other class.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import allocating, compiled, inlined, loop
from jaxfs._utils.scratch import empty

QUERIES_PER_TILE = 16
_ROWS_PER_TILE = 256  # A tile's distances then stay in the first-level cache.
_ROUNDING = 1e-9  # Distances this close are tied.


class ReliefRows(NamedTuple):
    """Rows sorted by class.

    Attributes:
        columns: The values, scaled so that the distance between two is their difference, capped at 1.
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
    """Add the weighted margin of each query in a tile to ``margins``.

    A margin is the query's mean difference from its misses, minus that from its hits. A query that lacks either
    adds nothing. Returns the total weight of the other queries.
    """
    n_rows, first = len(rows.weights), tile * QUERIES_PER_TILE
    distances = _distances(rows, first, min(first + QUERIES_PER_TILE, n_rows))
    neighbours, shares, query_weight = empty(n_rows, np.int64), empty(n_rows, np.float64), 0.0
    for query in range(first, first + len(distances)):
        n_found = _hits_and_misses(rows, query, distances[query - first], n_neighbors, neighbours, shares)
        if n_found == 0:
            continue
        query_weight += rows.weights[query]
        for feature in range(len(margins)):
            own, margin = rows.columns[feature, query], 0.0
            for index in range(n_found):
                margin += shares[index] * _difference(own, rows.columns[feature, neighbours[index]])
            margins[feature] += rows.weights[query] * margin
    return query_weight


@compiled
def add_differences(
    rows: ReliefRows,
    targets: Float[np.ndarray, " rows"],
    tile: int,
    n_neighbors: int,
    sums: Float[np.ndarray, "2 features_and_total"],
) -> float:
    """Add up the differences between each query in a tile and its neighbours, for a target from 0 to 1.

    The first row of ``sums`` weights each pair by the difference of its targets, and the second by 1 minus that.
    The last column holds the total of those weights. Returns the total weight of the queries.
    """
    n_rows, first = len(rows.weights), tile * QUERIES_PER_TILE
    distances = _distances(rows, first, min(first + QUERIES_PER_TILE, n_rows))
    neighbours, shares, query_weight = empty(n_rows, np.int64), empty(n_rows, np.float64), 0.0
    for query in range(first, first + len(distances)):
        query_weight += rows.weights[query]
        for index in range(_nearest(distances[query - first], rows.weights, n_neighbors, neighbours, shares)):
            row, weight = neighbours[index], rows.weights[query] * shares[index]
            as_miss = weight * abs(targets[query] - targets[row])
            for feature in range(len(rows.columns)):
                difference = _difference(rows.columns[feature, query], rows.columns[feature, row])
                sums[0, feature] += as_miss * difference
                sums[1, feature] += (weight - as_miss) * difference
            sums[0, -1] += as_miss
            sums[1, -1] += weight - as_miss
    return query_weight


@inlined
def _difference(first: float, second: float) -> float:
    gap = abs(first - second)
    return gap if gap < 1.0 else 1.0


@allocating
def _distances(rows: ReliefRows, first: int, last: int) -> Float[np.ndarray, "queries rows"]:
    """The distances from these queries to all rows. They are infinite within a query's own block."""
    columns, n_rows = rows.columns, len(rows.weights)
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
    for query in range(first, last):
        for other in range(n_rows):
            if rows.blocks[other] == rows.blocks[query]:
                distances[query - first, other] = np.inf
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
    """Write a query's neighbours and their shares, and return their number.

    The shares of the hits sum to -1. Those of the misses sum to 1, split among the classes by their weights.
    """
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
        for index in range(n_found, n_found + n_new):
            neighbours[index] += start
            shares[index] *= factor
        n_found += n_new
    for index in range(n_found):
        if shares[index] > 0:
            shares[index] /= miss_weight
    return n_found if has_hits and miss_weight > 0 else 0


@loop
def _nearest(
    distances: Float[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
    n_neighbors: int,
    nearest: Int[np.ndarray, " capacity"],
    shares: Float[np.ndarray, " capacity"],
) -> int:
    """Write the nearest rows whose weights total ``n_neighbors``, and return their number.

    Their shares sum to 1. Rows tied for last split the remaining weight, so the order of rows does not matter.
    """
    n_kept, kept_weight, limit, radius = 0, 0.0, np.inf, -1.0
    for row in range(len(distances)):
        if distances[row] >= limit:
            continue
        index = n_kept
        while index and distances[nearest[index - 1]] > distances[row]:
            nearest[index] = nearest[index - 1]
            index -= 1
        nearest[index] = row
        n_kept, kept_weight = n_kept + 1, kept_weight + weights[row]
        while n_kept > 1 and kept_weight - weights[nearest[n_kept - 1]] >= n_neighbors:
            n_kept, kept_weight = n_kept - 1, kept_weight - weights[nearest[n_kept - 1]]
        radius = distances[nearest[n_kept - 1]]
        if kept_weight >= n_neighbors:
            limit = radius

    n_found, inside, tied = 0, 0.0, 0.0
    for row in range(len(distances)):
        if distances[row] <= radius + _ROUNDING:
            nearest[n_found], shares[n_found] = row, weights[row]
            n_found += 1
            if distances[row] < radius - _ROUNDING:
                inside += weights[row]
            else:
                tied += weights[row]
    taken = min(inside + tied, n_neighbors)
    for index in range(n_found):
        is_tied = distances[nearest[index]] >= radius - _ROUNDING
        shares[index] *= ((taken - inside) / tied if is_tied else 1.0) / taken
    return n_found
