"""Estimates what each model family gives up on any subset, for a search to minimise the worst of."""

from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.engine.cache import ScoreCache
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.families import NEIGHBOURS, OnColumns
from jaxfs.selection.default.proposal import Proposal

Masks = Bool[np.ndarray, "masks features"]


class Shortfall(Objective):
    """Scores a subset by 1 minus how far the worst family's shortfall exceeds the allowed loss.

    For trees and the linear model, a prefix of the proposal's order falls as short as their curves say. Another
    subset is compared with the prefix of its own size. Both were chosen with the rows that score them, so the
    optimism of the two scores largely cancels. The neighbours compare a subset with the proposed one.

    Args:
        members: Each family's model.
        columns: The features that a subset may hold.
        step: What any excess costs on top of itself, so that a penalty for size cannot buy one.
    """

    def __init__(
        self,
        proposal: Proposal,
        members: dict[str, Evaluator],
        columns: Int[np.ndarray, " some"],
        step: float,
    ) -> None:
        self._proposal, self._members, self._columns, self._step = proposal, members, columns, step

    def score(self, masks: Masks, validation: int = 0) -> Float[np.ndarray, " masks"]:
        worst = np.max(list(self.by_family(masks, validation).values()), axis=0)
        excess = worst - self._proposal.yardstick.allowed_loss
        return 1 - np.where(excess > 0, excess + self._step, 0)

    def by_family(self, masks: Masks, validation: int = 0) -> dict[str, Float[np.ndarray, " masks"]]:
        proposal, shortfalls = self._proposal, {}
        sizes = np.array([proposal.space.by_gene(mask).sum() for mask in masks])
        prefixes, proposed = proposal.prefixes(sizes), proposal.prefixes([proposal.size] * len(masks))
        for family in self._members:
            if family == NEIGHBOURS:
                # A subset that holds the proposed one lacks nothing.
                references, expected = (
                    np.where((proposed & ~masks).any(axis=1)[:, None], proposed, masks),
                    0.0,
                )
            else:
                references, expected = prefixes, np.interp(sizes, proposal.sizes, proposal.shortfalls[family])
            shortfalls[family] = np.maximum(expected + self._losses(family, masks, references, validation), 0)
        return shortfalls

    def _losses(
        self, family: str, masks: Masks, references: Masks, validation: int
    ) -> Float[np.ndarray, " masks"]:
        """How much worse each mask scores than its reference."""
        losses, differs = np.zeros(len(masks)), (masks != references).any(axis=1)
        if differs.any():
            cache = self._caches[family]
            gaps = cache.score(references[differs], validation) - cache.score(masks[differs], validation)
            losses[differs] = gaps / self._proposal.yardstick.unit
        return losses

    @cached_property
    def _caches(self) -> dict[str, ScoreCache]:
        task = self._proposal.yardstick.task
        return {
            name: ScoreCache(OnColumns(each, task, self._columns)) for name, each in self._members.items()
        }


class Bound(Evaluator):
    """Offers an objective that is already made to a stage, which expects an evaluator."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def bind(self, task: Task) -> Objective:
        return self.objective
