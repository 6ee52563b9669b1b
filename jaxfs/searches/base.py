"""The contract of a search."""

from abc import ABC
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.base import BaseEstimator

from jaxfs._utils.arrays import AnyArray
from jaxfs._utils.placement import Workload
from jaxfs.rankings.base import Ranking
from jaxfs.searches.space import Space

Measure = str | Ranking
SMALL_SIZE = 16  # A search that starts from few features usually stops at about this many.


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
    """A way to propose subsets of features. It is told their losses, and never sees the data.

    A search is of one of two kinds. Subclass ``StepwiseSearch`` to write one as a Python generator, or
    ``GeneticSearch`` to write one as pure JAX functions. Then pass an instance as a selector's ``search``.
    Every evaluator, the constraints, checkpoints and ``assess`` then work with it.

    Attributes:
        trials: How many subsets a run may score, or ``None`` for no limit.
        size_penalty: What a subset of all features is charged, and a smaller one in proportion.
        measure: The ``Ranking``, or its name, whose scores the search wants before it starts.
        filter: A second evaluator, or its name, that the search may send subsets to.
        needs_monotone: Whether it is right only if adding a feature can never lower the score.
        feature_options: The names of the options that may list features. Users give those by label, and
            the search gets their positions.

    Example:
        >>> search = jaxfs.Forward(size=3)
        >>> isinstance(search, jaxfs.Search), search.work(jaxfs.Space.of(n_features=10))
        (True, Workload(n_masks=30, size=1.5))
    """

    trials: int | None
    size_penalty: float = 0.0
    measure: Measure | None = None
    filter: Any = None
    needs_monotone: ClassVar[bool] = False
    feature_options: ClassVar[tuple[str, ...]] = ()

    @property
    def score_options(self) -> tuple[str, ...]:
        """The names of the options that are in the score's units."""
        return ()

    def check(self, space: Space) -> None:
        """Refuse bad options, and a space that this search cannot cover, before any work is done."""

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        """The part of the space that this search's answer comes from, given the scores of its ``measure``."""
        return space

    def work(self, space: Space) -> Workload:
        """Estimate how much one run will score. By default that is all its trials, with half of the features."""
        return self._within_trials(self.trials or space.n_genes**2 // 2, typical_size(space))

    def _within_trials(self, n_masks: float, size: float) -> Workload:
        return Workload(min(n_masks, self.trials or n_masks), size)


def typical_size(space: Space) -> float:
    """How many features a subset that is drawn at random holds."""
    return min(space.n_features / 2, space.size_limits[1])
