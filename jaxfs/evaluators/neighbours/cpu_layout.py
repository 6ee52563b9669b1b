"""The forms in which the CPU back end's Numba loops take a fold and a mask."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int

INFINITY = np.float32(np.inf)
LARGEST = np.finfo(np.float32).max

# Features are summed in parts of at most this many. The queries' values for a part then stay in the
# first-level cache. A wide mask's total also passes through far fewer roundings than one running sum would.
PART_SIZE = 128


class Layout(NamedTuple):
    """A ``ScaledFold`` stored by column, with each class padded to a whole number of tiles.

    Tiles hold only float32, so ``blocks``, ``query_blocks`` and ``weight_bits`` are int32 viewed as float32.

    Attributes:
        padding: The initial value of each row's distance: infinity if the row is padding, and otherwise 0.
        class_starts: The first row of each class, followed by the number of rows.
        query_high: For each tile, the values of its queries, one feature after another.
        min_weight: The smallest weight of a training row.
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
    """The indices of some features, split by their ``Kind``."""

    numeric: Int[np.ndarray, " numeric"]
    nominal: Int[np.ndarray, " nominal"]
    incomplete: Int[np.ndarray, " incomplete"]
