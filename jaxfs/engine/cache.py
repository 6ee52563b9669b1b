"""Remembers the scores of masks seen before."""

import hashlib

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.evaluators.base import Objective
from jaxfs.kernels.tiling import BATCH, how_many_fit

_LONGEST_KEY = 128  # bytes; a wider mask is known by its SHA-256
_BYTES_PER_ENTRY = 128  # Python's overhead on a key, a float and their slot


class ScoreCache:
    """Scores each distinct mask once. A mask's score does not depend on its batch, so no result changes."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._most_entries = how_many_fit(_LONGEST_KEY + _BYTES_PER_ENTRY, BATCH)
        self._scores: dict[tuple[int, bytes], float] = {}

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        """As ``Objective.score``."""
        packed = np.ascontiguousarray(np.packbits(masks, axis=1))
        if packed.shape[1] > _LONGEST_KEY:
            keys = [(validation, hashlib.sha256(bits).digest()) for bits in packed]
        else:
            keys = [(validation, bits) for bits in packed.view(f"V{packed.shape[1]}").ravel().tolist()]
        if len(self._scores) > self._most_entries:
            self._scores.clear()
        unseen = {key: row for row, key in enumerate(keys) if key not in self._scores}
        if unseen:
            scores = self._objective.score(masks[list(unseen.values())], validation)
            self._scores.update(zip(unseen, scores.tolist(), strict=True))
        return np.array([self._scores[key] for key in keys])
