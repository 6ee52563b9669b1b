"""Keeps track of the subsets that a model failed on, which score minus infinity."""

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.evaluators.base import Objective, WrappedObjective


class FailureLog(WrappedObjective):
    """Detects failures from the scores alone, so it also counts those of other processes and of a checkpoint."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self._failed: set[bytes] = set()
        self._first: tuple[Bool[np.ndarray, " features"], int] | None = None

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        scores = self._objective.score(masks, validation)
        for row in np.flatnonzero(scores == -np.inf):
            self._failed.add(np.packbits(masks[row]).tobytes())
            self._first = self._first or (masks[row].copy(), validation)
        return scores

    def notices(self) -> tuple[str, ...]:
        """One notice for all the failures, with the cause of the first."""
        if self._first is None:
            return ()
        cause = " ".join(self.explain_failure(*self._first).split())
        return (f"The model failed on {len(self._failed):,} of the subsets, which scored worst. {cause}",)
