"""Joins columns that are strongly correlated, without looking at the target."""

from itertools import combinations_with_replacement

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxfs._utils.threads import run_ranges, serial_blas
from jaxfs._utils.tiling import in_pieces, slices
from jaxfs.relevant.codes import Codes, centred

MIN_CORRELATION = 0.8
_CHANCE_MARGIN = 2  # A correlation must be this many standard errors beyond the greatest that chance gives.
_MAX_ROWS = 2000
_MAX_WORK = 2**38  # Comparing every pair of columns takes rows x columns x columns steps.
_TILE = 512  # A fixed shape makes the products the same whatever the budget and the threads.


def find_clusters(
    codes: Codes, n_blocks: int, rng: np.random.Generator, n_threads: int
) -> Int[np.ndarray, " features"]:
    """Number the clusters in the order of their first columns. Most hold one column.

    The column with the most close neighbours takes them all, and so on among those that are left. So every member
    is close to one central column, and a chain of neighbours, as in a spectrum, does not become one cluster.

    Args:
        n_blocks: How many independent rows, or groups of rows, there are.
    """
    n_rows, n_features = codes.stored.shape
    rows = np.sort(rng.permutation(n_rows)[:_MAX_ROWS])
    # If the table is too wide, the fullest columns are compared. The others stay apart.
    fullest = np.argsort(-np.diff(codes.stored.indptr), kind="stable")
    features = np.sort(fullest[~codes.is_nominal[fullest]][: int(np.sqrt(_MAX_WORK / len(rows)))])
    chance = (np.sqrt(2 * np.log(n_features)) + _CHANCE_MARGIN) / np.sqrt(max(n_blocks - 3, 1))
    centres = np.arange(n_features)
    with serial_blas():
        found = _centres(
            _unit_vectors(codes, features, rows), max(MIN_CORRELATION, np.tanh(chance)), n_threads
        )
    centres[features] = features[found]
    _, firsts, clusters = np.unique(centres, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[clusters]


def _unit_vectors(
    codes: Codes, features: Int[np.ndarray, " taken"], rows: Int[np.ndarray, " rows"]
) -> Float32[np.ndarray, "taken rows"]:
    """Centre and scale the bins, so that their products are close to rank correlations."""
    vectors = np.empty((len(features), len(rows)), np.float32)
    for piece in in_pieces(len(features), codes.stored.shape[0], 64):
        bins = centred(codes.dense(features[piece]).take(rows, axis=1))
        vectors[piece] = bins / np.maximum(np.linalg.norm(bins, axis=1), 1e-9)[:, None]
    return vectors


def _centres(
    vectors: Float32[np.ndarray, "features rows"], threshold: float, n_threads: int
) -> Int[np.ndarray, " features"]:
    """The central column of each column's cluster."""
    tiles = list(slices(len(vectors), _TILE))
    pairs = list(combinations_with_replacement(range(len(tiles)), 2))
    counts = np.zeros(
        (len(tiles), len(vectors)), np.int16
    )  # These are each column's neighbours in each tile.

    def are_close(these: np.ndarray, those: np.ndarray) -> Bool[np.ndarray, "these those"]:
        return np.abs(these @ those.T) >= np.float32(threshold)

    def count(start: int, stop: int) -> None:
        for first, second in pairs[start:stop]:
            is_close = are_close(vectors[tiles[first]], vectors[tiles[second]])
            counts[second, tiles[first]], counts[first, tiles[second]] = (
                is_close.sum(axis=1),
                is_close.sum(axis=0),
            )

    run_ranges(count, len(pairs), n_threads, max_tasks=32)
    n_close = counts.sum(axis=0)
    centres, left = (
        np.arange(len(vectors)),
        np.argsort(-n_close, kind="stable")[: np.count_nonzero(n_close > 1)],
    )
    while len(left):
        is_left = np.ones(len(left), bool)
        for place, is_close in enumerate(are_close(vectors[left[:_TILE]], vectors[left])):
            if is_left[place]:
                centres[left[is_close & is_left]] = left[place]
                is_left &= ~is_close
                is_left[place] = False
        left = left[is_left]
    return centres
