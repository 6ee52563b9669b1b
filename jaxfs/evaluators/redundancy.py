"""Sums the correlations between the features of each subset, computing the whole matrix only if that pays."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from jaxtyping import Bool, Int

from jaxfs._utils.threads import serial_blas
from jaxfs._utils.tiling import BATCH, cache_holds, how_many_fit, slices

Correlate = Callable[[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]], Int[np.ndarray, " pairs"]]

PAIR_BITS = 24  # A correlation is a whole number from 0 to 2^24.

_BYTES_PER_PAIR = 128  # Computing one correlation takes this much temporary memory.
_MAX_TILE_SIDE = 512  # A tile's sum is then far below 2^53, so float64 holds it exactly.


class Redundancy:
    """Sums correlations over the pairs in each mask, by whichever method is cheaper for the batch.

    Correlations are whole numbers, so every method gives exactly the same sum.

    Args:
        correlate: Computes the correlations of pairs of features. The lower index of a pair comes first.
    """

    def __init__(self, correlate: Correlate, n_features: int) -> None:
        self._correlate, self._features = correlate, np.arange(n_features)
        self._n_computed, self._max_pairs = 0, how_many_fit(_BYTES_PER_PAIR)
        self._matrix_fits = cache_holds(4 * n_features**2)
        self._matrix: Int[np.ndarray, "features features"] | None = None
        # Remember the last parent, and each feature's summed correlation with the parent's features.
        self._parent, self._to_parent = np.zeros(n_features, bool), np.zeros(n_features, np.int64)

    def sums(
        self,
        parent: Bool[np.ndarray, " features"],
        n_masks: int,
        flips: tuple[Int[np.ndarray, " flips"], ...],
    ) -> Int[np.ndarray, " masks"]:
        """The sum over each mask's pairs.

        Args:
            parent: A mask that the others are expected to be close to.
            flips: Where the masks differ from the parent, as ``np.nonzero(masks != parent)`` gives it.
        """
        mask_indices, features = flips
        n_flips, in_use = np.bincount(mask_indices, minlength=n_masks), parent.copy()
        in_use[features] = True
        # Listing the pairs of flips is the cheaper way until they number about half the pairs in use.
        if n_flips.max() ** 2 // 2 <= self._max_pairs and n_flips @ (n_flips - 1) <= in_use.sum() ** 2 // 2:
            return self._sums_from_parent(parent, n_flips, features)
        masks, used = np.tile(parent[in_use], (n_masks, 1)), np.flatnonzero(in_use)
        masks[mask_indices, np.cumsum(in_use)[features] - 1] ^= True
        return self._sums_by_products(masks, used)

    def between(
        self, firsts: Int[np.ndarray, "..."], seconds: Int[np.ndarray, "..."]
    ) -> Int[np.ndarray, "..."]:
        """The correlations between two arrays of features, which broadcast. A feature has 0 with itself."""
        n_features = len(self._features)
        if self._matrix is None:
            self._n_computed += np.broadcast(firsts, seconds).size
            # Once single pairs have cost what the matrix would, it is likely to pay for itself.
            if not self._matrix_fits or 2 * self._n_computed < n_features**2:
                return self._compute(firsts, seconds)
            self._matrix = self._compute_matrix()
        return self._matrix[firsts, seconds]

    def _compute(
        self, firsts: Int[np.ndarray, "..."], seconds: Int[np.ndarray, "..."]
    ) -> Int[np.ndarray, "..."]:
        lower, higher = np.minimum(firsts, seconds), np.maximum(firsts, seconds)
        correlations, differ = np.zeros(lower.shape, np.int32), lower != higher
        correlations[differ] = self._correlate(lower[differ], higher[differ])
        return correlations

    def _compute_matrix(self) -> Int[np.ndarray, "features features"]:
        matrix = np.zeros((len(self._features),) * 2, np.int32)
        for feature in range(len(matrix)):
            row = self._compute(np.array(feature), self._features[:feature])
            matrix[feature, :feature] = matrix[:feature, feature] = row
        return matrix

    def _sums_by_products(
        self, masks: Bool[np.ndarray, "masks used"], used: Int[np.ndarray, " used"]
    ) -> Int[np.ndarray, " masks"]:
        """Half of ``mask @ matrix @ mask`` for each mask, from the tiles on and above the diagonal."""
        side = min(_MAX_TILE_SIDE, math.isqrt(how_many_fit(_BYTES_PER_PAIR, BATCH)))
        sums = np.zeros(len(masks), np.int64)
        for left, right in combinations_with_replacement(slices(len(used), side), 2):
            tile = self.between(used[left, None], used[right]).astype(np.float64)
            with serial_blas():
                products = masks[:, left].astype(np.float64) @ tile
            sums += (products * masks[:, right]).sum(axis=1).astype(np.int64) // (2 if left == right else 1)
        return sums

    def _sums_from_parent(
        self,
        parent: Bool[np.ndarray, " features"],
        n_flips: Int[np.ndarray, " masks"],
        features: Int[np.ndarray, " flips"],
    ) -> Int[np.ndarray, " masks"]:
        """Correct the parent's sum by each flip's correlations with the parent and with the mask's other flips."""
        to_parent, signs = self._move_to(parent), np.where(parent, -1, 1)
        sums, starts = np.full(len(n_flips), to_parent[parent].sum() // 2), np.cumsum(n_flips) - n_flips
        for count in np.unique(n_flips[n_flips > 0]):
            alike, (left, right) = np.flatnonzero(n_flips == count), np.triu_indices(count, 1)
            for tile in slices(len(alike), 1 + self._max_pairs // (count + len(left))):
                part = alike[tile]
                flipped = features[starts[part, None] + np.arange(count)]
                firsts, seconds = flipped[:, left], flipped[:, right]
                sums[part] += (signs[flipped] * to_parent[flipped]).sum(axis=1)
                sums[part] += (signs[firsts] * signs[seconds] * self.between(firsts, seconds)).sum(axis=1)
        return sums

    def _move_to(self, parent: Bool[np.ndarray, " features"]) -> Int[np.ndarray, " features"]:
        """Update each feature's summed correlation with the parent, by one matrix row for each changed feature."""
        changed, to_parent = np.flatnonzero(parent != self._parent), self._to_parent.copy()
        if parent.sum() < len(changed):
            changed, to_parent = np.flatnonzero(parent), np.zeros_like(to_parent)
        for feature in changed:
            to_parent += (1 if parent[feature] else -1) * self.between(np.array(feature), self._features)
        self._parent, self._to_parent = parent, to_parent
        return to_parent
