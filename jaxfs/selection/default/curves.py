"""Turns a model's held-out predictions at each size into what each size costs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.metrics.base import FoldTargets, Metric

_SMOOTHING = 20.0  # This is how strongly two adjacent sizes are pulled together if only noise parts them.
# A step of this many standard errors is smoothed half as much, and the smoothing falls steeply beyond that.
_CLEAR_STEP, _STEEPNESS = 1.4, 8


@dataclass(frozen=True)
class HeldOut:
    """A table's queries, and the ways to score predictions of them.

    Attributes:
        answers: What each fold's queries should be predicted as: numbers, or the indicators of their classes.
        shares: Each query's weight over the target's variance, so that predicting the mean loses about 1.
        observations: A code for each query, which related rows and repeats of one row share.
        metric: The user's metric, if curves are wanted in it too.
        truth: The right answers for ``metric``, in the user's units.
        to_user_units: The scale and the offset that turn a predicted number into those units.
    """

    dataset: Dataset
    answers: Float[np.ndarray, "queries outputs"]
    shares: Float[np.ndarray, " queries"]
    observations: Int[np.ndarray, " queries"]
    metric: Metric | None = None
    truth: FoldTargets | None = None
    to_user_units: tuple[float, float] = (1.0, 0.0)

    @classmethod
    def of(cls, dataset: Dataset, validation: Validation) -> Self:
        rows = np.concatenate([fold.query for fold in validation.folds])
        targets = dataset.target.numbers()[:, None] if dataset.is_regression else dataset.target.matrix()
        shares = dataset.weights[rows] / dataset.weights[rows].sum()
        observations = rows if dataset.blocks is None else dataset.blocks[rows]
        return cls(dataset, targets[rows], shares / variance_of(dataset), observations)

    def score(self, outputs: Sequence[Float[np.ndarray, "queries outputs"]]) -> float:
        """The metric's score of each fold's predictions."""
        assert self.metric is not None
        assert self.truth is not None
        padded = np.zeros((*self.truth.labels.shape, outputs[0].shape[1]))
        for fold, predicted in zip(padded, outputs, strict=True):
            fold[: len(predicted)] = predicted
        if self.metric.needs == "numbers":
            padded = padded[..., 0] * self.to_user_units[0] + self.to_user_units[1]
        elif self.metric.needs == "labels":
            padded = padded.argmax(axis=2).astype(np.int32)
        return float(self.metric.score(padded[None], self.truth)[0])


def variance_of(dataset: Dataset) -> float:
    """The squared error of predicting the mean, or the frequency of each class."""
    shares = dataset.weights / dataset.weights.sum()
    if not dataset.is_regression:
        return float(1 - np.square(np.bincount(dataset.labels, shares)).sum()) or 1.0
    numbers = dataset.target.numbers()
    return float(shares @ np.square(numbers - shares @ numbers)) or 1.0


@dataclass
class Curve:
    """One model's held-out results at each size, from the largest down.

    Its *skill* is R2 for numbers. For classes it is the same measure of the predicted probabilities, which is
    known as Brier skill.

    Attributes:
        best_skill: The highest skill so far, or 0.
        scores: The metric's score at each size, if ``held_out`` has a metric.
    """

    family: str
    held_out: HeldOut
    best_skill: float = 0.0
    sizes: list[int] = field(default_factory=list)
    skills: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    _step_errors: list[float] = field(default_factory=list)
    _last_losses: Float[np.ndarray, " queries"] | None = None

    def add(
        self, size: int, outputs: Sequence[Float[np.ndarray, "queries outputs"]], is_candidate: bool
    ) -> None:
        """Record each fold's predictions. A size that cannot be the answer counts only for ``best_skill``."""
        held_out, shares = self.held_out, self.held_out.shares
        losses = np.square(np.concatenate(outputs) - held_out.answers).sum(axis=1)
        skill = float(1 - shares @ losses)
        self.best_skill = max(self.best_skill, skill)
        if not is_candidate:
            return
        if self._last_losses is not None:
            steps = losses - self._last_losses
            deviations = np.bincount(
                held_out.observations, shares * (steps - np.average(steps, weights=shares))
            )
            self._step_errors.append(float(np.linalg.norm(deviations)))
        self._last_losses = losses
        self.sizes.append(size)
        self.skills.append(skill)
        if held_out.metric is not None:
            self.scores.append(held_out.score(outputs))

    def shortfalls(self, values: Sequence[float]) -> Float[np.ndarray, " sizes"]:
        """How far the smoothed ``skills`` or ``scores`` are below their best at each size, from the smallest up.

        A model is not charged for the features that only another needs, so a size falls no shorter than a smaller
        one does. But it is charged for doing worse than at the largest size, as it may on features that were
        chosen for fitting noise.
        """
        rising = self._smoothed(np.array(values))[::-1]
        return np.maximum(rising.max() - np.maximum.accumulate(rising), rising[-1] - rising)

    def _smoothed(self, values: Float[np.ndarray, " sizes"]) -> Float[np.ndarray, " sizes"]:
        """Whittaker's smoother, which here spares the steps that stand clear of their standard errors.

        On a small table the curve is flat and noisy, and a lucky size would otherwise pass for the best.
        """
        statistics = np.diff(self.skills) / np.maximum(self._step_errors, 1e-12)
        weights = _SMOOTHING / (1 + (statistics / _CLEAR_STEP) ** _STEEPNESS)
        steps = np.diff(np.eye(len(values)), axis=0)
        return np.linalg.solve(np.eye(len(values)) + steps.T @ (weights[:, None] * steps), values)
