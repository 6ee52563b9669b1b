"""Says how much two rows differ in their target, so that one screening rule serves classes and numbers.

Two classes disagree by 1 if they differ, and otherwise by 0. Two numbers disagree by the squared difference of their
ranks, which no unit, skew or outlier affects. It is scaled so that, over random pairs, it has the mean and variance
of a variable that is 0 or 1. Tests that count differing classes then hold for sums of it too.

Either way, the mean disagreement within groups of rows, divided by that of random pairs, is the share of the
target's variance that the groups leave unexplained.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int, Real
from scipy.stats import rankdata

from jaxfs.data.targets import REGRESSION, Target

_NOISY_SHARE = 0.6


@dataclass(frozen=True)
class Disagreement:
    """A table's target, in the form in which rows are compared.

    Attributes:
        positions: The index of each row's class, or its centred and scaled rank.
        is_ordered: Whether the positions are ranks.
    """

    positions: Real[np.ndarray, " rows"]
    is_ordered: bool

    @classmethod
    def of(cls, target: Target) -> Self:
        if target.task != REGRESSION:
            return cls(target.numbers(), False)
        ranks = rankdata(target.numbers()) - (len(target.numbers()) + 1) / 2
        if not (variance := np.square(ranks).mean()):
            return cls(ranks, True)
        # In this unit, the squares and the fourth powers of the differences have the same mean.
        return cls(ranks / np.sqrt((ranks**4).mean() / variance + 3 * variance), True)

    def between(
        self, rows: Int[np.ndarray, "*pairs"], others: Int[np.ndarray, "*pairs"]
    ) -> Float[np.ndarray, "*pairs"]:
        """The disagreement of each row with the matching one of ``others``."""
        differences = self.positions[rows] - self.positions[others]
        return np.square(differences) if self.is_ordered else (differences != 0).astype(float)

    def by_chance(self) -> float:
        """The mean disagreement of two random rows. For classes it is the Gini impurity."""
        if self.is_ordered:
            return float(2 * self.positions.var())
        return float(1 - np.square(np.bincount(self.positions) / len(self.positions)).sum())

    def tolerance(self, for_classes: float) -> float:
        """The share of the usual disagreement that rows may show, and still count as sharing their target.

        Related rows have the same class, but each has noise of its own in a number, so numbers are allowed more.
        """
        return _NOISY_SHARE if self.is_ordered else for_classes

    def labels(self) -> Int[np.ndarray, " rows"]:
        """The classes, for rules that need sets of rows. Numbers are divided into a lower and an upper half."""
        return (self.positions > 0).astype(int) if self.is_ordered else self.positions

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        return type(self)(self.positions[rows], self.is_ordered)
