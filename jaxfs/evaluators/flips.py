"""Lists where masks differ from a parent, in one quick pass when they seldom do."""

import numpy as np
from jaxtyping import Bool, Int
from numba import uint64

from jaxfs._utils.jit import compiled_loop

_CHUNK = 256  # features that are compared at once, in vector registers


def list_flips(
    masks: Bool[np.ndarray, "masks features"], parent: Bool[np.ndarray, " features"]
) -> tuple[Int[np.ndarray, " flips"], Int[np.ndarray, " flips"]]:
    """The same as ``np.nonzero(masks != parent)``."""
    owners, features = np.empty((2, masks.size + 1), np.int32)  # only the pages in use take memory
    masks, parent = (np.require(each, bool, ["C", "W"]).view(np.uint8) for each in (masks, parent))
    count = _list_flips(masks, parent, owners, features)
    return owners[:count], features[:count]


@compiled_loop
def _list_flips(
    masks: Int[np.ndarray, "masks features"],
    parent: Int[np.ndarray, " features"],
    owners: Int[np.ndarray, " room"],
    features: Int[np.ndarray, " room"],
) -> int:
    count = 0
    for owner in range(len(masks)):
        for start in range(0, len(parent), _CHUNK):
            stop, differs = min(start + _CHUNK, len(parent)), np.uint8(0)
            for feature in range(uint64(start), uint64(stop)):
                differs = np.uint8(differs | masks[owner, feature] ^ parent[feature])
            if differs:
                for feature in range(uint64(start), uint64(stop)):
                    owners[count], features[count] = owner, feature
                    count += masks[owner, feature] != parent[feature]
    return count
