"""Scores a few given subsets: for the trade-off with size, or for the user's own model to choose from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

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

    def _choose(self, losses: Float[np.ndarray, " scored"], sizes: Int[np.ndarray, " subsets"]) -> int:
        if self.allowed_loss is None:
            return 0
        losses[0] -= math.sqrt(np.clip(losses.min(), *_LOSS_LIMITS) / self.n_rows) / 2
        near = np.flatnonzero(losses <= losses.min() + self.allowed_loss)
        return int(near[sizes[near].argmin()])


def distinct(masks: Masks) -> Int[np.ndarray, " distinct"]:
    """The position of each different mask's first occurrence, in order."""
    return np.flatnonzero(~pd.Index([mask.tobytes() for mask in masks]).duplicated())
