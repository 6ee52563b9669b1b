"""Lists the flips of masks: the features in which they differ from a parent mask.

A stepwise search on a wide table makes long masks with a flip or two each, and finding those with NumPy takes
longer than scoring them. This loop skips the chunks without a flip, and builds no matrix of differences.
"""

import numpy as np
from jaxtyping import Bool, Int
from numba import uint64

from jaxfs._utils.jit import compiled_loop

_CHUNK = 256  # This many features are compared at once, in vector registers.


def list_flips(
    masks: Bool[np.ndarray, "masks features"], parent: Bool[np.ndarray, " features"]
) -> tuple[Int[np.ndarray, " flips"], Int[np.ndarray, " flips"]]:
    """The same as ``np.nonzero(masks != parent)``."""
    # There is space for every flip, but only the pages that are written take memory.
    mask_indices, features = np.empty((2, masks.size + 1), np.int32)
    masks, parent = (np.require(each, bool, ["C", "W"]).view(np.uint8) for each in (masks, parent))
    count = _list_flips(masks, parent, mask_indices, features)
    return mask_indices[:count], features[:count]


@compiled_loop
def _list_flips(
    masks: Int[np.ndarray, "masks features"],
    parent: Int[np.ndarray, " features"],
    mask_indices: Int[np.ndarray, " capacity"],
    features: Int[np.ndarray, " capacity"],
) -> int:
    count = 0
    for mask_index in range(len(masks)):
        for start in range(0, len(parent), _CHUNK):
            stop, differs = min(start + _CHUNK, len(parent)), np.uint8(0)
            for feature in range(uint64(start), uint64(stop)):
                differs = np.uint8(differs | masks[mask_index, feature] ^ parent[feature])
            if differs:
                for feature in range(uint64(start), uint64(stop)):
                    mask_indices[count], features[count] = mask_index, feature
                    count += masks[mask_index, feature] != parent[feature]
    return count
