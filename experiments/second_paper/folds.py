"""Weka's stratified folds, which depend on Java's random numbers."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxfs.data.splits import Fold


class JavaRandom:
    """``java.util.Random``: a 48-bit linear congruential generator."""

    _MULTIPLIER, _INCREMENT, _MODULUS = 0x5DEECE66D, 0xB, 2**48

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ self._MULTIPLIER) % self._MODULUS

    def next_int(self, bound: int) -> int:
        """A whole number from 0 to ``bound - 1``."""
        if bound.bit_count() == 1:
            return bound * self._next_31_bits() >> 31
        # Draws from the last, partial multiple of the bound would favour small numbers.
        while (bits := self._next_31_bits()) >= 2**31 - 2**31 % bound:
            pass
        return bits % bound

    def _next_31_bits(self) -> int:
        self._state = (self._state * self._MULTIPLIER + self._INCREMENT) % self._MODULUS
        return self._state >> 17


def weka_folds(y: pd.Series, repeats: int = 1, n_folds: int = 10) -> list[Fold]:
    """The folds of each repetition in turn. Repetition ``r``, counting from 1, has the seed ``r``."""
    orders = [_stratified_order(y, seed) for seed in range(1, repeats + 1)]
    return [
        Fold(np.setdiff1d(order, order[fold::n_folds]), order[fold::n_folds])
        for order in orders
        for fold in range(n_folds)
    ]


def stratified_sample(y: pd.Series, max_rows: int) -> Int[np.ndarray, " sample"]:
    """At most so many rows, in file order, with the classes in proportion."""
    size = min(max_rows, len(y))
    return np.sort(_stratified_order(y, seed=1)[np.arange(size) * len(y) // size])


def _stratified_order(y: pd.Series, seed: int) -> Int[np.ndarray, " rows"]:
    return _group_by_class(_shuffle(len(y), JavaRandom(seed)), pd.factorize(y)[0].tolist())


def _shuffle(n_rows: int, random: JavaRandom) -> list[int]:
    rows = list(range(n_rows))
    for place in range(n_rows - 1, 0, -1):
        other = random.next_int(place + 1)
        rows[place], rows[other] = rows[other], rows[place]
    return rows


def _group_by_class(rows: list[int], labels: list[int]) -> Int[np.ndarray, " rows"]:
    """Not a stable sort: the swaps reorder the classes that come later, and so decide their folds."""
    n_grouped = 0
    while n_grouped < len(rows):
        label = labels[rows[n_grouped]]
        for place in range(n_grouped, len(rows)):
            if labels[rows[place]] == label:
                rows[n_grouped], rows[place] = rows[place], rows[n_grouped]
                n_grouped += 1
    return np.array(rows)
