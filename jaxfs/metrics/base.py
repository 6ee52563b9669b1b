"""The contract of a metric. It imports no JAX, because scikit-learn's worker processes use it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation

Outputs = Shaped[np.ndarray, "masks folds queries *classes"]
Scores = Float[np.ndarray, " masks"]


@dataclass(frozen=True)
class FoldTargets:
    """The right answers for the held-out rows of each fold, which are called its queries.

    Shorter folds are padded to the longest with rows of weight zero. Leave-one-out is one fold of all rows.

    Attributes:
        labels: The index into ``classes`` of each query's class. For a numeric target they are all 0.
        weights: Each query's weight.
        observations: A code for each independent observation. Queries share one if they are the same row,
            in the same group, or copies of one row.
        classes: The whole table's classes, in the order of their indices. A numeric target has none.
        values: Each query's value of a numeric target, in the user's units, or ``None`` for classes.
        positive: The index of the positive class if the table has two, and otherwise ``None``. It is the class 1
            or ``True``, or if there is no such class, the one with fewer rows.

    Example:
        >>> import numpy as np
        >>> labels, weights = np.array([[0, 0, 1]]), np.array([[1.0, 1.0, 2.0]])
        >>> truth = jaxfs.FoldTargets(labels, weights, np.array([[0, 1, 2]]), np.array(["ill", "well"]))
        >>> truth.shares.tolist()
        [[0.25, 0.25, 0.5]]
    """

    labels: Int[np.ndarray, "folds queries"]
    weights: Float[np.ndarray, "folds queries"]
    observations: Int[np.ndarray, "folds queries"]
    classes: Shaped[np.ndarray, " classes"]
    values: Float[np.ndarray, "folds queries"] | None = None
    positive: int | None = None

    @classmethod
    def of(cls, dataset: Dataset, validation: Validation, n_queries: int = 0) -> Self:
        """Collect the targets of a validation's folds.

        Args:
            dataset: The table that the folds divide.
            validation: The folds.
            n_queries: The least length to pad the folds to.
        """
        queries = [fold.query for fold in validation.folds]
        n_queries = max(n_queries, *map(len, queries))
        observations = np.arange(dataset.n_rows) if dataset.blocks is None else dataset.blocks
        targets, weights, observations = (
            np.stack([np.pad(column[rows], (0, n_queries - len(rows))) for rows in queries])
            for column in (dataset.target.numbers(), dataset.weights, observations)
        )
        if dataset.is_regression:
            return cls(np.zeros(targets.shape, np.int32), weights, observations, np.empty(0), targets)
        positive = dataset.target.as_classes().positive(dataset.weights)
        return cls(targets, weights, observations, dataset.classes, positive=positive)

    @property
    def n_classes(self) -> int:
        """How many classes the whole table has."""
        return len(self.classes)

    @property
    def shares(self) -> Float[np.ndarray, "folds queries"]:
        """Each query's weight in a score that is averaged within each fold and then over folds. They sum to 1."""
        return self.weights / self.weights.sum(axis=1, keepdims=True) / len(self.weights)

    @property
    def effective_size(self) -> float:
        """How many independent observations of equal weight would give a mean as precise as these queries do."""
        return float(1 / np.square(np.bincount(self.observations.ravel(), self.shares.ravel())).sum())

    def balanced(self) -> Self:
        """The same queries, reweighted so that the classes of each fold weigh the same."""
        folds = zip(self.labels, self.weights, strict=True)
        totals = np.stack([np.bincount(labels, weights)[labels] for labels, weights in folds])
        return replace(self, weights=self.weights / np.where(self.weights > 0, totals, 1))


class Metric(ABC):
    """A score of a model's predictions, computed for many subsets at once. Higher is better.

    Subclass it, write ``score``, and pass an instance as ``scoring``. It works with every evaluator that
    predicts, scikit-learn's models included. A checkpoint knows a metric by its class's name and its attributes.

    Attributes:
        needs: ``"labels"`` to be given predicted classes, ``"probabilities"``, or ``"numbers"`` for a
            numeric target.
        unit_free: Whether the scores are about 1 in size, as accuracy is. Otherwise a search first divides
            them by a typical score, so that their units change no subset.

    Example:
        >>> class Hits(jaxfs.Metric):
        ...     def score(self, outputs, truth):
        ...         return ((outputs == truth.labels) * truth.weights).sum(axis=(1, 2))
        >>> from sklearn.datasets import load_iris
        >>> jaxfs.score_subsets(*load_iris(return_X_y=True), [[0, 0, 1, 1]], scoring=Hits())
        array([144.])
    """

    needs: ClassVar[Literal["labels", "probabilities", "numbers"]] = "labels"
    unit_free: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """What results and reports call it. By default it is the class's name."""
        return type(self).__name__

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        """Score each subset. One subset's score must not depend on the others.

        Args:
            outputs: The predicted class indices or numbers, of shape ``[subsets, folds, queries]``. If the metric needs
                probabilities, they are along a last axis of classes.
            truth: The right answers.

        Returns:
            A score for each subset.
        """

    def standard_error(self, scores: Scores, truth: FoldTargets) -> Scores:
        """Estimate how much each score would vary between samples of rows.

        Args:
            scores: What ``score`` returned.
            truth: The right answers that they were computed from.

        Returns:
            The standard error of each score, or NaN if it is unknown, which is the default.
        """
        return np.full(len(scores), np.nan)

    def scorer(self, truth: FoldTargets) -> Callable[[Outputs], Scores]:
        """Bind ``score`` to one set of folds. Override this to do work once for all the batches of a search.

        Args:
            truth: The right answers.

        Returns:
            A function from ``outputs`` to their scores.
        """
        return lambda outputs: self.score(outputs, truth)


class ProportionMetric(Metric):
    """A metric whose error is taken to be that of a weighted proportion of right answers.

    That is exact for accuracy on independent rows, and an approximation for the others. A group counts as one
    observation, which errs on the large side.

    Attributes:
        lowest: The worst possible score.
        balances_classes: Whether every class counts the same, however few rows it has.
    """

    unit_free = True
    lowest: ClassVar[float] = 0.0
    balances_classes: ClassVar[bool] = True

    def standard_error(self, scores: Scores, truth: FoldTargets) -> Scores:
        return np.sqrt(np.maximum((scores - self.lowest) * (1 - scores), 0) / self.effective_size(truth))

    def effective_size(self, truth: FoldTargets) -> float:
        """How many observations the proportion is taken to be of."""
        return (truth.balanced() if self.balances_classes else truth).effective_size


class PositiveClassMetric(ProportionMetric):
    """A metric of how well the positive class is found. Its error depends on the number of that class's rows."""

    def effective_size(self, truth: FoldTargets) -> float:
        if truth.positive is None:
            return super().effective_size(truth)
        shares = truth.shares * (truth.labels == truth.positive)
        totals = np.bincount(truth.observations.ravel(), shares.ravel())
        return float(totals.sum() ** 2 / np.square(totals).sum()) if totals.any() else np.nan


def positive_for_f1(positive: int | None) -> int:
    """The positive class, which a target of over two classes lacks."""
    if positive is None:
        raise ValueError(
            "scoring='f1' needs two classes, but the target has more. Use scoring='f1_macro', which is the mean "
            "of each class's F1."
        )
    return positive
