"""Shows a familiar score for the answers of a search that steers by another."""

import numpy as np
from jaxtyping import Float

from jaxfs.engine.best_by_size import BestBySize
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.evaluators.base import Objective
from jaxfs.searches.base import Standing


class RescoredStepper(Stepper):
    """Replaces the loss of each run's best subset by that under ``reported``. The search never sees it."""

    def __init__(self, stepper: Stepper, reported: Objective, validation_per_run: bool) -> None:
        self._stepper, self._cache, self._validation_per_run = (
            stepper,
            ScoreCache(reported),
            validation_per_run,
        )

    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        # A trace holds no masks, so each generation must be seen.
        standing = self._rescore(self._stepper.advance(1)[0])
        return standing, Trace.of(standing)

    def shares(self) -> Float[np.ndarray, " features"] | None:
        return self._stepper.shares()

    def best_by_size(self) -> BestBySize:
        """Their losses are still those that the search steered by."""
        return self._stepper.best_by_size()

    def finish(self, standing: Standing) -> Standing:
        return self._rescore(self._stepper.finish(standing))

    def _rescore(self, standing: Standing) -> Standing:
        scores = [
            self._cache.score(mask[None], run * self._validation_per_run)[0]
            for run, mask in enumerate(np.asarray(standing.mask))
        ]
        return standing._replace(loss=1 - np.array(scores))
