"""What the CPU back end's Numba loops share: the layout of a table, and of a mask."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int
from numba import njit

from jaxfs.kernels.neighbours.table import EXACT_BELOW

compiled = njit(nogil=True, cache=True, error_model="numpy")
# Loops that allocate nothing skip reference counting, whose atomic operations would cost more than they do.
loop = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
inlined = njit(inline="always", error_model="numpy")

INFINITY = np.float32(np.inf)
LARGEST = np.finfo(np.float32).max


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


@compiled
def select(layout: Layout, mask: Bool[np.ndarray, " features"]) -> Selection:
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
