"""Scores a few given subsets: for the trade-off with size, or for the user's own model to choose from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.data.splits import Validation
from jaxfs.engine.cache import ScoreCache
from jaxfs.evaluators.base import Evaluator, Objective, Task, WrappedObjective
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch

Masks = Bool[np.ndarray, "masks features"]

_LOSS_LIMITS = 0.01, 0.25  # A score's variance for each row is taken to be its loss, within these limits.


@dataclass(kw_only=True, eq=False, repr=False)
class Candidates(StepwiseSearch):
    """Scores each of the given subsets, and answers with the first unless another is clearly better.

    Args:
        masks: The subsets, which must be allowed.
        allowed_loss: The smallest subset within this of the best score wins. With ``None`` the first always wins.
        n_rows: How many rows the scores come from. The first subset is favoured by half a standard error, since
            steadier scores than these proposed it.
    """

    masks: Any = None
    allowed_loss: float | None = None
    n_rows: float = math.inf

    @property
    def score_options(self) -> tuple[str, ...]:
        return *super().score_options, "allowed_loss"

    def explore(self, run: SearchRun) -> Steps[None]:
        subsets, losses = np.array([run.space.by_gene(mask) for mask in self.masks]), []
        for genes in subsets:
            losses.append((yield from run.score_one(genes)))
            chosen = self._choose(np.array(losses), subsets.sum(axis=1))
            run.keep(subsets[chosen], losses[chosen])
            run.end_step()

    def _choose(self, losses: Float[np.ndarray, " scored"], sizes: Any) -> int:
        if self.allowed_loss is None:
            return 0
        losses[0] -= math.sqrt(np.clip(losses.min(), *_LOSS_LIMITS) / self.n_rows) / 2
        near = np.flatnonzero(losses <= losses.min() + self.allowed_loss)
        return int(near[sizes[near].argmin()])


class InOwnFolds(Evaluator):
    """Scores a subset as the way that it was chosen: in each fold, by the subset that the fold itself chose.

    Args:
        masks: The subsets that were chosen on all rows.
        by_fold: For each fold, its own subset in place of each of those.
    """

    def __init__(self, evaluator: Evaluator, masks: Masks, by_fold: Sequence[Masks]) -> None:
        self.evaluator = evaluator
        self.masks = masks
        self.by_fold = by_fold

    def bind(self, task: Task) -> Objective:
        (validation,) = task.validations
        apart = replace(task, validations=[Validation((fold,)) for fold in validation.folds])
        return _InOwnFoldsObjective(self.evaluator.bind(apart), self)


class _InOwnFoldsObjective(WrappedObjective):
    def __init__(self, objective: Objective, options: InOwnFolds) -> None:
        super().__init__(objective)
        self._by_fold, self._cache = options.by_fold, ScoreCache(objective)
        self._places = {mask.tobytes(): place for place, mask in enumerate(options.masks)}

    def score(self, masks: Masks, validation: int = 0) -> Float[np.ndarray, " masks"]:
        places = [self._places[mask.tobytes()] for mask in masks]
        return np.mean(
            [self._cache.score(own[places], fold) for fold, own in enumerate(self._by_fold)], axis=0
        )
