"""Computes the reported score of each run's best subset, for a search that optimises a surrogate."""

import numpy as np
from jaxtyping import Float

from jaxfs.engine.best_by_size import BestBySize
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.evaluators.base import Objective
from jaxfs.searches.base import Standing


class RescoredStepper(Stepper):
    """Replaces the loss of each run's best subset by its loss under ``reported``. The search is not affected."""

    def __init__(self, stepper: Stepper, reported: Objective, validation_per_run: bool) -> None:
        self._stepper, self._cache = stepper, ScoreCache(reported)
        self._validation_per_run = validation_per_run

    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        # Take one generation at a time, since a trace holds no masks to rescore.
        standing = self._rescore(self._stepper.advance(1)[0])
        return standing, Trace.of(standing)

    def shares(self) -> Float[np.ndarray, " features"] | None:
        return self._stepper.shares()

    def best_by_size(self) -> BestBySize:
        """The best subsets, whose losses are still those of the surrogate."""
        return self._stepper.best_by_size()

    def finish(self, standing: Standing) -> Standing:
        return self._rescore(self._stepper.finish(standing))

    def _rescore(self, standing: Standing) -> Standing:
        scores = [
            self._cache.score(mask[None], run * self._validation_per_run)[0]
            for run, mask in enumerate(np.asarray(standing.mask))
        ]
        return standing._replace(loss=1 - np.array(scores))
