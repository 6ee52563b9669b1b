"""The contract between searches and the driver."""

from abc import ABC
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.base import BaseEstimator

from jaxfs._utils.arrays import AnyArray
from jaxfs.searches.space import Space


class Stop(IntEnum):
    """Why a run ended."""

    RUNNING = 0
    TRIALS = 1
    GENERATIONS = 2
    CONVERGED = 3
    STALLED = 4
    EXHAUSTED = 5
    GOOD_ENOUGH = 6
    TIME = 7
    CALLBACK = 8
    INTERRUPTED = 9


class Relative(float):
    """A default for an option that is measured like the score.

    It suits scores of about 1. With a user's scorer it is read as a share of a typical score, whereas a number
    that the user gives is in the scorer's own units.
    """


class Standing(NamedTuple):
    """Where a run stands: its answer so far, and what that has cost.

    Attributes:
        loss: The evaluator's loss of ``mask``, without any size penalty.
        stop: A member of ``Stop``.
    """

    mask: Bool[AnyArray, " features"]
    loss: Float[AnyArray, ""]
    trials: Int[AnyArray, ""]
    generations: Int[AnyArray, ""]
    stop: Int[AnyArray, ""]


class Search(BaseEstimator, ABC):
    """A way to explore subsets, configured by scikit-learn's parameter rules.

    Attributes:
        trials: How many masks a run may score, or ``None`` for no limit.
        needs_monotone: Whether it is right only if adding a feature can never lower the score.
        filter: A second evaluator, or its name, that the search may send masks to. It is opaque here.
        measure: The name of a feature measure whose scores the search wants as its prior.
    """

    trials: int | None
    needs_monotone: ClassVar[bool] = False
    filter: Any = None
    measure: str | None = None

    @property
    def score_options(self) -> tuple[str, ...]:
        """The names of the options that are measured like the score."""
        return ()

    def check(self, space: Space) -> None:
        """Refuse bad options, and a space that this search cannot cover, before any work is done."""

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        """The part of the space that this search's answer comes from, given the scores of its ``measure``."""
        return space
