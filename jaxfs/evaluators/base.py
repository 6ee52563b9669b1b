"""The contracts of an evaluator and of its objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array, Bool, Float
from sklearn.base import BaseEstimator

from jaxfs._utils.placement import Cost, Workload, use_accelerator
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.data.targets import CLASSIFICATION
from jaxfs.metrics.base import FoldTargets, Metric
from jaxfs.metrics.registry import find_metric, get_metric

# A pytree that is called with masks, and with flags that mark those that need a score. It returns 1 - score.
DeviceLoss = Callable[
    [Bool[Array, "runs population features"], Bool[Array, "runs population"]],
    Float[Array, "runs population"],
]


@dataclass(frozen=True)
class Task:
    """The data, folds and metric on which subsets are scored.

    jaxfs makes the task from the selector's options, and passes it to the evaluator's ``bind``. Make one
    yourself only to use an evaluator directly, as in a test.

    Attributes:
        dataset: The encoded table, with its target, weights and groups.
        validations: The cross-validation that all runs share, or one for each run. Each has ``folds``, and
            each fold has the row indices ``train`` and ``query``. A filter gets none.
        scoring: A ``Metric`` or its name, or any scikit-learn scorer if the evaluator takes one.
        n_threads: How many threads the evaluator may use.
        workload: An estimate of how much scoring the search will ask for.

    Example:
        A filter needs no folds, so the data are enough.

        >>> import numpy as np
        >>> from sklearn.datasets import load_iris
        >>> task = jaxfs.Task(jaxfs.Dataset.of(*load_iris(return_X_y=True)))
        >>> jaxfs.Distance().bind(task).score(np.eye(4, dtype=bool)).round(1)
        array([1.3, 1. , 1.5, 1.6])
    """

    dataset: Dataset
    validations: Sequence[Validation] = ()
    scoring: Any = "accuracy"
    n_threads: int = 1
    workload: Workload = field(default_factory=Workload)

    @property
    def metric(self) -> Metric:
        """The metric that ``scoring`` is or names."""
        return get_metric(self.scoring)

    def standard_errors(
        self, scores: Float[np.ndarray, " masks"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        """Estimate the standard error of each score.

        Args:
            scores: Scores that were computed on this task.
            validation: Which of the task's validations they were computed on.

        Returns:
            The metric's standard errors. They are NaN for a filter and for scikit-learn's scorers.
        """
        if not self.validations or (metric := find_metric(self.scoring)) is None:
            return np.full(len(scores), np.nan)
        return metric.standard_error(scores, FoldTargets.of(self.dataset, self.validations[validation]))


class Objective(ABC):
    """An evaluator that is bound to a task, and so can score subsets. See ``Evaluator`` for an example.

    A subset is a mask, which holds one boolean for each feature.

    Attributes:
        backend: What computes the scores, for the result to report.
        device_loss: ``1 - score`` as a JAX function, for a genetic search to compile into its loop. With the
            default, ``None``, every search calls ``score``.
        n_workers: How many processes score at once, and so how many masks it takes to keep them busy.
        has_own_scale: Whether the scores may be far from 1 in size. A search then divides them by a typical
            score, so that their units change no subset.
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
        """Score each mask. Higher is better, and one mask's score must not depend on the others.

        Args:
            masks: A row for each subset. A row may be empty.
            validation: Which of the task's validations to score on.

        Returns:
            One score for each mask.
        """

    def importances(
        self, mask: Bool[np.ndarray, " features"], validation: int = 0
    ) -> Float[np.ndarray, " features"] | None:
        """How much the model that is fitted on this subset relies on each feature, or ``None`` if it cannot say.

        Args:
            mask: The subset. The features outside it get 0.
            validation: Which of the task's validations to use. The model is fitted on its training rows.
        """
        return None

    def explain_failure(self, mask: Bool[np.ndarray, " features"], validation: int = 0) -> str:
        """Say why a mask scored minus infinity.

        Args:
            mask: The subset that failed.
            validation: Which of the task's validations it failed on.

        Returns:
            A sentence for the notice or the error that the user sees.
        """
        return f"The features {np.flatnonzero(mask).tolist()} have no finite score."

    def refine(
        self,
        mask: Bool[np.ndarray, " features"],
        allowed: Bool[np.ndarray, " features"],
        limit: int | None = None,
    ) -> list[int]:
        """Propose features to add to the subset that a search has chosen. By default there are none.

        Args:
            mask: The chosen subset.
            allowed: The features that may be added.
            limit: The most features to propose, or ``None`` for no limit.

        Returns:
            The positions of the features, the most useful first.
        """
        return []


class WrappedObjective(Objective):
    """The base of an objective that changes another's ``score``, and delegates everything else to it."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self.backend, self.device_loss = objective.backend, objective.device_loss
        self.n_workers = objective.n_workers
        self.has_own_scale, self.can_fail = objective.has_own_scale, objective.can_fail

    def importances(
        self, mask: Bool[np.ndarray, " features"], validation: int = 0
    ) -> Float[np.ndarray, " features"] | None:
        return self._objective.importances(mask, validation)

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
    """A way to score subsets of features.

    Subclass it, write ``bind``, and pass an instance as a selector's ``evaluator``. Every search, checkpoints
    and ``assess`` then work with it. As in scikit-learn, ``__init__`` must only store its arguments. For a
    model that predicts, subclass ``Wrapper``, which handles the folds and the metric.

    Attributes:
        default_cv: What ``cv="auto"`` means: ``"auto"`` for five folds, or ``"loo"``. ``None`` marks a filter,
            which scores all rows at once and uses no folds.
        monotone: Whether adding a feature can never lower the score.
        fits_per_fold: Whether it fits everything, scaling included, on each fold's training rows alone. The outer
            folds of an assessment can then share one task, and run as one batch on an accelerator.
        backend: ``"auto"``, or the back end that the user chose, if the evaluator has such an option.

    Example:
        >>> import numpy as np
        >>> class Variance(jaxfs.Evaluator):
        ...     default_cv = None
        ...
        ...     def bind(self, task):
        ...         return VarianceObjective(task.dataset.values.var(axis=0))
        >>> class VarianceObjective(jaxfs.Objective):
        ...     def __init__(self, variances):
        ...         self.shares = variances / variances.sum()
        ...
        ...     def score(self, masks, validation=0):
        ...         return (masks * self.shares).sum(axis=1)
        >>> X = np.array([[0, 0], [1, 3]])
        >>> jaxfs.score_subsets(X, [0, 1], [[1, 0], [0, 1]], evaluator=Variance())
        array([0.1, 0.9])
    """

    default_cv: ClassVar[str | None] = "auto"
    monotone: ClassVar[bool] = False
    fits_per_fold: ClassVar[bool] = False
    backend: str = "auto"

    @property
    def tasks(self) -> tuple[str, ...]:
        """The tasks that it serves: ``"classification"``, which is the default, ``"regression"``, or both."""
        return (CLASSIFICATION,)

    @abstractmethod
    def bind(self, task: Task) -> Objective:
        """Check the options, and do the work that all subsets share.

        Args:
            task: The data, folds and metric.

        Returns:
            The objective, which scores subsets on that task.
        """

    def cost(self, task: Task) -> Cost:
        """Estimate how long the task's workload would take. Override it only if there is accelerator code.

        Args:
            task: The task that is about to be bound.

        Returns:
            The estimate from which ``uses_accelerator`` decides.
        """
        return Cost()

    def uses_accelerator(self, task: Task) -> bool:
        """Whether ``bind`` should use the accelerator code for this task."""
        return use_accelerator(self.cost(task), self.backend)
