"""Remembers the scores of masks seen before."""

from collections import defaultdict
from functools import lru_cache

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, UInt8, UInt64

from jaxfs._utils.tiling import BATCH, how_many_fit
from jaxfs.evaluators.base import Objective

_LONGEST_KEY = 128  # bytes; a wider mask is known by a 128-bit hash
_BYTES_PER_ENTRY = 128  # Python's overhead on a key, a float and their slot


class ScoreCache:
    """Scores each distinct mask once. A mask's score does not depend on its batch, so no result changes."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._max_entries = how_many_fit(_LONGEST_KEY + _BYTES_PER_ENTRY, BATCH)
        self._scores: defaultdict[int, dict[bytes, float]] = defaultdict(dict)  # by validation

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        """As ``Objective.score``."""
        if sum(map(len, self._scores.values())) > self._max_entries:
            self._scores.clear()
        known, keys = self._scores[validation], _keys(masks)
        if unseen := {key: row for row, key in enumerate(keys) if key not in known}:
            new = masks if len(unseen) == len(masks) else masks[list(unseen.values())]
            new = np.require(new, requirements=["C", "W"])  # Numba would compile anew for another kind
            known.update(zip(unseen, self._objective.score(new, validation).tolist(), strict=True))
        return np.array([known[key] for key in keys])


def _keys(masks: Bool[np.ndarray, "masks features"]) -> list[bytes]:
    packed = np.packbits(masks, axis=1)
    rows = _hashes(packed).view(np.uint8) if packed.shape[1] > _LONGEST_KEY and len(masks) else packed
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()


def _hashes(packed: UInt8[np.ndarray, "masks bytes"]) -> UInt64[np.ndarray, "masks 2"]:
    """Sums a hash of each word and its place. Only the words that differ from the first mask's are hashed."""
    n_masks, n_words = len(packed), -(-packed.shape[1] // 8)
    words = np.zeros((n_masks, n_words), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    changed = np.flatnonzero(words != words[0])
    places, edges = changed % n_words, np.searchsorted(changed, np.arange(n_masks + 1) * n_words)
    hashes = np.empty((n_masks, 2), np.uint64)
    for half, salts in enumerate(_salts(n_words)):
        firsts = pd.util.hash_array(words[0] + salts)
        changes = pd.util.hash_array(words.take(changed) + salts[places]) - firsts[places]
        hashes[:, half] = firsts.sum() + np.diff(np.append(np.uint64(0), changes.cumsum())[edges])
    return hashes


@lru_cache(1)
def _salts(n_words: int) -> UInt64[np.ndarray, "2 words"]:
    return np.random.default_rng(0).integers(2**64, size=(2, n_words), dtype=np.uint64)
