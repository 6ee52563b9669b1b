"""Remembers the scores of masks seen before."""

import hashlib
from collections import defaultdict

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.evaluators.base import Objective
from jaxfs.kernels.tiling import BATCH, how_many_fit

_LONGEST_KEY = 128  # bytes
_MOST_WORDS = _LONGEST_KEY // (8 + 4)  # that a key can list, each as its 64 bits and its place
_BYTES_PER_ENTRY = 128  # Python's overhead on a key, a float and their slot


class ScoreCache:
    """Scores each distinct mask once. A mask's score does not depend on its batch, so no result changes."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._most_entries = how_many_fit(_LONGEST_KEY + _BYTES_PER_ENTRY, BATCH)
        self._scores: defaultdict[int, dict[bytes, float]] = defaultdict(dict)  # by validation

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        """As ``Objective.score``."""
        if sum(map(len, self._scores.values())) > self._most_entries:
            self._scores.clear()
        known, keys = self._scores[validation], _keys(masks)
        if unseen := {key: row for row, key in enumerate(keys) if key not in known}:
            new = masks if len(unseen) == len(masks) else masks[list(unseen.values())]
            new = np.require(new, requirements=["C", "W"])  # Numba would compile anew for another kind
            known.update(zip(unseen, self._objective.score(new, validation).tolist(), strict=True))
        return np.array([known[key] for key in keys])


def _keys(masks: Bool[np.ndarray, "masks features"]) -> list[bytes]:
    """A narrow mask's bits. A wide one's words that are not 0, or its SHA-256 if those are many."""
    packed = np.packbits(masks, axis=1)
    if packed.shape[1] <= _LONGEST_KEY:
        return _as_bytes(packed)
    words = np.zeros((len(masks), -(-packed.shape[1] // 8)), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    used = words != 0
    counts = np.count_nonzero(used, axis=1)
    crowded = counts > _MOST_WORDS
    used[crowded], counts[crowded] = False, 0
    found, slots = np.flatnonzero(used), np.arange(_MOST_WORDS) < counts[:, None]
    places, bits = np.zeros(slots.shape, np.uint32), np.zeros(slots.shape, np.uint64)
    places[slots], bits[slots] = found % words.shape[1], words.ravel()[found]
    keys = _as_bytes(np.hstack([places.view(np.uint8), bits.view(np.uint8)]))
    for row in np.flatnonzero(crowded).tolist():
        keys[row] = hashlib.sha256(words[row]).digest()
    return keys


def _as_bytes(rows: Int[np.ndarray, "rows bytes"]) -> list[bytes]:
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()
