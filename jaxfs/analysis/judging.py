"""Scores an assessment's subsets by its final models."""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.base import clone

from jaxfs.analysis.baseline import Baseline
from jaxfs.analysis.final_model import FinalModel
from jaxfs.analysis.jackknife import covariance
from jaxfs.analysis.outer_folds import OuterFolds, inner_folds
from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.base import Task

Mask = Bool[np.ndarray, " features"]

# The jackknife divides the held-out rows of all the folds into about this many parts, or a fold's into the second.
_PARTS, _MIN_PARTS = 60, 8
_INNER = (
    2**31
)  # The inner folds' samples are seeded from this number on, apart from those of the outer folds.


@dataclass(frozen=True)
class Judge:
    """One final model. It remembers its scores, so that the methods of a comparison share those of all features.

    Attributes:
        task: The table and the metric. The rows of a block count as one observation.
        n_folds: How many outer folds there are.
    """

    model: FinalModel
    task: Task
    baseline: Baseline
    seed: int
    n_folds: int
    _known: dict[tuple[int, bytes], Float[np.ndarray, " scores"]] = field(default_factory=dict)

    @property
    def columns(self) -> Mask:
        """The usable features."""
        return self.baseline.columns

    def detached(self) -> Self:
        """A copy that shares neither the table nor the model with the user."""
        dataset = copy.deepcopy(self.task.dataset)
        model = replace(self.model, evaluator=clone(self.model.evaluator, safe=False))
        return replace(
            self,
            model=model,
            task=replace(self.task, dataset=dataset),
            baseline=Baseline(dataset, self.columns),
        )

    def held_out(self, folds: OuterFolds) -> Task:
        """The task of scoring these folds' queries."""
        validation = Validation(tuple(Fold(np.arange(0), query) for query in folds.queries))
        return replace(self.task, validations=[validation])

    def score_fold(self, index: int, fold: Fold, mask: Mask) -> dict[str, Any]:
        """One fold's ``PAIRED`` scores, with their covariance and its degrees of freedom, as JSON values."""
        masks = [mask, self.baseline.mask(index, fold.train), np.zeros_like(mask)]
        table = self._jackknife(index, fold, masks, self._max_parts)
        scores, replicates = table[:, 0], table[:, 1:]
        if scores[0] == -np.inf:  # A subset on which the model failed counts as no features.
            replicates[0] = replicates[2]
        return {
            "scores": scores.tolist(),
            "covariance": covariance(replicates).tolist(),
            "freedom": max(replicates.shape[1] - 1, 0),
        }

    def score(
        self, index: int, fold: Fold, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, " masks"]:
        """Each subset's score in one fold. One on which the model fails counts as no features."""
        masks = np.vstack([masks & self.columns, np.zeros_like(self.columns)])
        scores = self.model.score(self.task, fold, masks, self._generators(index)[1])
        return np.where(scores == -np.inf, scores[-1], scores)[:-1]

    def mean_score(self, folds: OuterFolds, masks: Bool[np.ndarray, "folds features"]) -> float:
        """The mean score of each fold's subset. It is computed as in ``score_fold``, so that equal scores tie."""
        scores = []
        for index, (fold, mask) in enumerate(zip(folds, masks, strict=True)):
            rng = self._generators(index)[1]
            score = self.model.jackknife(self.task, fold, np.array([mask & self.columns]), rng, 1)[0, 0]
            scores.append(score if score > -np.inf else self.score(index, fold, np.zeros_like([mask]))[0])
        return float(np.mean(scores))

    def score_with_variances(self, index: int, fold: Fold, masks: list[Mask]) -> Float[np.ndarray, "2 masks"]:
        """The same scores, and their variances between samples of the fold's queries."""
        table = self._jackknife(index, fold, [*masks, np.zeros_like(self.columns)], self._max_parts)
        table = np.where(table[:, :1] == -np.inf, table[-1], table)[:-1]
        return np.array([table[:, 0], covariance(table[:, 1:]).diagonal()])

    def score_random(self, index: int, fold: Fold, size: int, n_random: int) -> float:
        """The mean score of random subsets of this size."""
        subset_rng, model_rng = self._generators(index)
        drawn = np.zeros((n_random, len(self.columns)), bool)
        for each in drawn:
            each[subset_rng.permutation(np.flatnonzero(self.columns))[:size]] = True
        scores = self.model.score(self.task, fold, drawn, model_rng)
        # Random subsets on which the model failed are left out, unless it failed on them all.
        return float(scores[scores > -np.inf].mean() if scores.max() > -np.inf else -np.inf)

    def score_within(
        self, rows: Int[np.ndarray, " train"], mask: Mask, times: Int[np.ndarray, " rows"] | None
    ) -> float:
        """The model's score within these training rows, as a mean of that with the subset and with all features.

        The subset alone would favour the family that it was selected for, and all features alone would overlook a
        family that needs the selection.
        """
        scores = [
            self._jackknife(index, fold, [mask, self.baseline.mask(index, fold.train)], max_parts=1)[:, 0]
            for index, fold in enumerate(inner_folds(self.task.dataset, rows, times, self.seed), _INNER)
        ]
        return float(np.mean(scores)) if scores else 0.0

    @property
    def _max_parts(self) -> int:
        return max(_MIN_PARTS, math.ceil(_PARTS / self.n_folds))

    def _jackknife(
        self, index: int, fold: Fold, masks: list[Mask], max_parts: int
    ) -> Float[np.ndarray, "masks scores"]:
        # A column that was set aside is in a subset only to meet its constraints, and must not be scored.
        masks = [mask & self.columns for mask in masks]
        keys = [(index, np.packbits(mask).tobytes()) for mask in masks]
        if new := {key: mask for key, mask in zip(keys, masks, strict=True) if key not in self._known}:
            rng = self._generators(index)[1]
            scores = self.model.jackknife(self.task, fold, np.array([*new.values()]), rng, max_parts)
            self._known.update(zip(new, scores, strict=True))
        return np.array([self._known[key] for key in keys])

    def _generators(self, index: int) -> list[np.random.Generator]:
        """One for the random subsets and one for the model, so that all masks get the same sample of a tall table."""
        return np.random.default_rng([self.seed, index]).spawn(2)
