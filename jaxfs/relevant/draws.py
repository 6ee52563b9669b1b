"""Draws half samples, and the shuffles that make decoys. Both keep each block of related rows together."""

import numpy as np
from jaxtyping import Bool, Float, Int

_MIN_STRATUM = 10  # Blocks are shuffled among at least this many of a similar size.


class Blocks:
    """The rows' blocks. An independent row is a block of its own."""

    def __init__(self, blocks: Int[np.ndarray, " rows"] | None, targets: Float[np.ndarray, " rows"]) -> None:
        self._of_row = (
            np.arange(len(targets)) if blocks is None else np.unique(blocks, return_inverse=True)[1]
        )
        self._sizes = np.bincount(self._of_row)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._targets = np.bincount(self._of_row, targets) / self._sizes
        self._strata = size_strata(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def half(self, rng: np.random.Generator) -> Bool[np.ndarray, " rows"]:
        """Take one of each two blocks with like targets, so that both halves get their share of a rare class."""
        order = shuffled_order(self._targets, rng)
        is_taken, coins = np.empty(len(self), bool), rng.random((len(self) + 1) // 2) < 0.5
        is_taken[order] = np.column_stack([coins, ~coins]).ravel()[: len(self)]
        return is_taken[self._of_row]

    def donors(self, rng: np.random.Generator) -> Int[np.ndarray, " rows"]:
        """The row from which each row of a decoy takes its value.

        A block takes the shuffled rows of one other block, again and again if that is smaller. So a column that
        varies little within blocks has decoys that do too, and they have its chance of fitting the target by luck.
        """
        donor = np.empty(len(self), np.intp)
        donor[np.argsort(self._strata, kind="stable")] = shuffled_order(self._strata, rng)
        takers, givers = np.argsort(self._of_row, kind="stable"), shuffled_order(self._of_row, rng)
        block = self._of_row[takers]
        place = (np.arange(len(takers)) - self._starts[block]) % self._sizes[donor[block]]
        donors = np.empty_like(takers)
        donors[takers] = givers[self._starts[donor[block]] + place]
        return donors


def shuffled_order(keys: np.ndarray, rng: np.random.Generator) -> Int[np.ndarray, " items"]:
    """The order that sorts the keys, with ties broken at random."""
    shuffled = rng.permutation(len(keys))
    return shuffled[np.argsort(keys[shuffled], kind="stable")]


def size_strata(sizes: Int[np.ndarray, " blocks"]) -> Int[np.ndarray, " blocks"]:
    """Class the blocks by the power of two of their size, and merge the classes that have few blocks."""
    powers = np.log2(sizes).astype(int)
    counts = np.bincount(powers)
    strata, stratum, n_held = np.empty(len(counts), int), 0, 0
    for power in reversed(range(len(counts))):
        strata[power], n_held = stratum, n_held + counts[power]
        if n_held >= _MIN_STRATUM and counts[:power].sum() >= _MIN_STRATUM:
            stratum, n_held = stratum + 1, 0
    return strata[powers]
