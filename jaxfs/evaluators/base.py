"""The contract between evaluators and the driver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float
from sklearn.base import BaseEstimator

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation

# A pytree that maps masks, and which of them count, to losses of 1 - score.
DeviceLoss = Callable[
    [Bool[Array, "runs population features"], Bool[Array, "runs population"]],
    Float[Array, "runs population"],
]


class Workload(NamedTuple):
    """About how many masks will be scored, and of how many features. It chooses a back end, and nothing else."""

    n_masks: float = 1
    size: float = 1


@dataclass(frozen=True)
class Task:
    """What masks are scored on.

    Attributes:
        validations: One that all runs share, or one for each run. Empty for a filter.
        scoring: A score's name, or any scikit-learn scorer if the evaluator takes one.
    """

    dataset: Dataset
    validations: Sequence[Validation] = ()
    scoring: Any = "accuracy"
    n_threads: int = 1
    workload: Workload = field(default_factory=Workload)


class Objective(ABC):
    """An evaluator bound to a task.

    Attributes:
        backend: What computes the scores, for the result to report.
        device_loss: The same measure in traceable form, if it is best run inside a compiled search.
        n_workers: How many processes score at once, and so how many masks it takes to keep them busy.
        has_own_scale: Whether the scores come from a user's scorer, and so may be of any magnitude.
        can_fail: Whether it fits a user's model, which may fail on a mask. That mask scores minus infinity.
    """

    backend: str = "cpu"
    device_loss: DeviceLoss | None = None
    n_workers: int = 1
    has_own_scale: bool = False
    can_fail: bool = False

    @abstractmethod
    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        """One float64 score a mask, higher being better, whatever masks stand beside it."""

    def explain_failure(self, mask: Bool[np.ndarray, " features"], validation: int = 0) -> str:
        """Why this mask scored minus infinity."""
        return f"The features {np.flatnonzero(mask).tolist()} have no finite score."

    def refine(
        self,
        mask: Bool[np.ndarray, " features"],
        allowed: Bool[np.ndarray, " features"],
        limit: int | None = None,
    ) -> list[int]:
        """Up to ``limit`` of the ``allowed`` features to add to a search's answer, the most wanted first."""
        return []


class WrappedObjective(Objective):
    """An objective that scores through another, and leaves the rest to it."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self.backend, self.device_loss = objective.backend, objective.device_loss
        self.n_workers = objective.n_workers
        self.has_own_scale, self.can_fail = objective.has_own_scale, objective.can_fail

    def explain_failure(self, mask: Bool[np.ndarray, " features"], validation: int = 0) -> str:
        return self._objective.explain_failure(mask, validation)

    def refine(
        self,
        mask: Bool[np.ndarray, " features"],
        allowed: Bool[np.ndarray, " features"],
        limit: int | None = None,
    ) -> list[int]:
        return self._objective.refine(mask, allowed, limit)


class Evaluator(BaseEstimator, ABC):
    """A measure of subsets, configured by scikit-learn's parameter rules.

    Attributes:
        monotone: Whether adding a feature can never lower the score.
        default_cv: What ``cv="auto"`` means. ``None`` marks a filter, which uses no validation.
    """

    monotone: ClassVar[bool] = False
    default_cv: ClassVar[str | None] = "auto"

    @abstractmethod
    def bind(self, task: Task) -> Objective:
        """Check the options, and do the work that all masks share."""
