"""What the CPU back end's Numba loops share: the layout of a table, and of a mask."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int

INFINITY = np.float32(np.inf)
LARGEST = np.finfo(np.float32).max

# Features are summed this many at a time. Their queries then stay in the first-level cache, and a wide mask's sum
# is rounded hundreds of times, where a running sum would be rounded once for each feature.
PART_SIZE = 128


class Layout(NamedTuple):
    """A ``Table`` by columns, with each class padded to whole tiles.

    Block ids and ``weight_bits`` are integers in float32's bits.

    Attributes:
        padding: The distance that a row starts from: infinity if it is only padding.
        query_high: For each tile, the values of its queries, one feature after another.
        lightest: The least weight of a training row.
    """

    high: Float32[np.ndarray, "features train"]
    low: Float32[np.ndarray, "features train"]
    to_missing: Float32[np.ndarray, "features train"]
    blocks: Float32[np.ndarray, "1 train"]
    padding: Float32[np.ndarray, "1 train"]
    weights: Int[np.ndarray, " train"]
    weight_bits: Float32[np.ndarray, "1 train"]
    class_starts: Int[np.ndarray, " classes+1"]
    query_high: Float32[np.ndarray, "tiles width"]
    query_low: Float32[np.ndarray, "tiles width"]
    query_to_missing: Float32[np.ndarray, "tiles width"]
    query_blocks: Float32[np.ndarray, "tiles queries"]
    n_queries: int
    min_weight: int
    kinds: Int[np.ndarray, " features"]
    whole: Bool[np.ndarray, " features"]
    unit: np.float32
    uses_blocks: bool


class FeaturesByKind(NamedTuple):
    """Some features, by kind."""

    numeric: Int[np.ndarray, " numeric"]
    nominal: Int[np.ndarray, " nominal"]
    incomplete: Int[np.ndarray, " incomplete"]
