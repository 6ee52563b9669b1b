"""Remembers the scores of masks seen before."""

import hashlib
from collections import defaultdict

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.tiling import BATCH, how_many_fit
from jaxfs.evaluators.base import Objective

_LONGEST_KEY = 128  # A mask that packs into more bytes than this is keyed by its hash.
_BYTES_PER_ENTRY = 128  # This is Python's overhead for a key, a float and their slot in a dictionary.


class ScoreCache:
    """Scores each distinct mask once. A mask's score does not depend on its batch, so no result changes."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._max_entries = how_many_fit(_LONGEST_KEY + _BYTES_PER_ENTRY, BATCH)
        # Each validation has its own scores.
        self._scores: defaultdict[int, dict[bytes, float]] = defaultdict(dict)

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        """Do as ``Objective.score``, passing on only the masks that are new."""
        if sum(map(len, self._scores.values())) > self._max_entries:
            self._scores.clear()
        known, keys = self._scores[validation], _keys(masks)
        if unseen := {key: row for row, key in enumerate(keys) if key not in known}:
            new = masks if len(unseen) == len(masks) else masks[list(unseen.values())]
            # Numba would compile again for an array that is read-only or not contiguous.
            new = np.require(new, requirements=["C", "W"])
            known.update(zip(unseen, self._objective.score(new, validation).tolist(), strict=True))
        return np.array([known[key] for key in keys])


def _keys(masks: Bool[np.ndarray, "masks features"]) -> list[bytes]:
    packed = np.packbits(masks, axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel().tolist()
    return [hashlib.sha256(key).digest() for key in keys] if packed.shape[1] > _LONGEST_KEY else keys
