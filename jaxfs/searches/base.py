"""The contract of a search."""

from abc import ABC
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from jaxfs._utils.arrays import AnyArray
from jaxfs._utils.placement import Workload
from jaxfs.rankings.base import Ranking
from jaxfs.searches.space import Space

# A name, a function, a scikit-learn model, or a score for each feature.
Measure: TypeAlias = str | Ranking | BaseEstimator | ArrayLike | Mapping[Any, float]
SMALL_SIZE = 16  # A search that starts from few features usually stops at about this many.


class Stop(IntEnum):
    """Why a run ended. ``Result.runs`` gives these names in lower case.

    Attributes:
        RUNNING: It has not ended.
        TRIALS: It used all its trials.
        GENERATIONS: It reached ``max_generations``.
        CONVERGED: Its population became too alike to go on.
        STALLED: It went too long without progress.
        EXHAUSTED: It had no subsets left to try.
        GOOD_ENOUGH: It reached the score in ``good_enough``.
        TIME: It ran for its ``seconds``.
        CALLBACK: A callback stopped it.
        INTERRUPTED: The user pressed Ctrl-C.
    """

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
    """Marks the default value of an option that is in the score's units, such as ``size_penalty``.

    Such a default suits scores of about 1. With a user's own scorer it is therefore read as a share of a typical
    score, whereas a number that the user gives is in the scorer's units.
    """


class Standing(NamedTuple):
    """The status of a run: its best subset so far, and the work done.

    Attributes:
        mask: The best subset.
        loss: The evaluator's loss of ``mask``, without any penalty for size or cost.
        trials: How many subsets have been scored.
        generations: How many generations have passed. A stepwise search counts each batch as one.
        stop: Why the run ended, as a member of ``Stop``.
    """

    mask: Bool[AnyArray, " features"]
    loss: Float[AnyArray, ""]
    trials: Int[AnyArray, ""]
    generations: Int[AnyArray, ""]
    stop: Int[AnyArray, ""]


class Search(BaseEstimator, ABC):
    """A way to propose subsets of features. It is told their losses, and never sees the data.

    To write a search, subclass one of the two kinds: ``StepwiseSearch`` for a Python generator, or
    ``GeneticSearch`` for pure JAX functions. Then pass an instance as a selector's ``search``. Every evaluator,
    the constraints, checkpoints and ``assess`` work with it. The methods here all have defaults.

    Attributes:
        trials: How many subsets a run may score, or ``None`` for no limit.
        size_penalty: What is added to the loss of all features. A smaller subset pays in proportion.
        measure: What ranks the features before the search starts, if it needs that. See ``Ranker``.
        filter: A second evaluator or its name, if the search scores some subsets with one.
        needs_monotone: Whether the search is correct only if adding a feature can never lower the score.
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
        """The names of the options that are in the score's units, and so are rescaled with a user's scorer."""
        return ()

    def check(self, space: Space) -> None:
        """Check the options before any work is done. A subclass should also call ``super().check(space)``.

        Args:
            space: The subsets that the selector's constraints allow.

        Raises:
            ValueError: An option is invalid, or this search cannot cover the space.
        """

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        """Narrow the space to the part that this search looks in, such as a shortlist or one size.

        Args:
            space: The subsets that the selector's constraints allow.
            ranking: Each feature's score under ``measure``, if the search has one.

        Returns:
            The space that the search is run on. By default it is unchanged.
        """
        return space

    def work(self, space: Space) -> Workload:
        """Estimate how much one run will score, which decides whether an accelerator is worth using.

        Args:
            space: The subsets that the selector's constraints allow.

        Returns:
            The number of subsets and their typical size. By default the run is expected to use all its trials,
            on subsets of half the features.
        """
        return self._within_trials(self.trials or space.n_genes**2 // 2, typical_size(space))

    def _within_trials(self, n_masks: float, size: float) -> Workload:
        return Workload(min(n_masks, self.trials or n_masks), size)


def typical_size(space: Space) -> float:
    """About how many features a random subset holds."""
    return min(space.n_features / 2, space.size_limits[1])
