"""One search of one table: the unit of work that a recipe asks for."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.searches.base import Search
from jaxfs.searches.space import Space


@dataclass(frozen=True)
class Stage:
    """A search, with all that it runs on.

    Attributes:
        task: The rows, the folds and the score that the result reports.
        ranking: The scores of the search's ``measure``, if it has one.
        surrogate: A task with a smoother score, which the search optimises in place of ``task``.
        surrogate_evaluator: What scores the surrogate, if not ``evaluator``.
        probes: Subsets from which to find a typical score, in place of random ones.
        filter: The search's second evaluator with its own task, if it has one.
        set_aside: The columns of ``space`` that a subset should hold only where the constraints need them.
    """

    search: Search
    evaluator: Evaluator
    space: Space
    task: Task
    ranking: Float[np.ndarray, " features"] | None = None
    surrogate: Task | None = None
    filter: tuple[Evaluator, Task] | None = None
    set_aside: Bool[np.ndarray, " features"] | None = None
    surrogate_evaluator: Evaluator | None = None
    probes: Bool[np.ndarray, "probes features"] | None = None

    @property
    def validation_per_run(self) -> bool:
        """Whether each run is scored on a validation of its own."""
        return len(self.task.validations) > 1
