"""Advances independent runs of a stepwise search, one batch at a time."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from jaxfs.engine.best_by_size import BestBySize, BestBySizeTracker
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.evaluators.base import Objective
from jaxfs.searches.base import Standing, Stop
from jaxfs.searches.run import Request, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


class StepwiseStepper(Stepper):
    """Answers each run's requests from ``Objective.score``, in float64. A generation is one batch.

    Args:
        validation_per_run: Whether run ``i`` is scored on the objective's validation ``i``.
        ranking: Each feature's score under the search's ``measure``.
        filter_objective: The search's ``filter``, bound to the same runs.
    """

    def __init__(
        self,
        search: StepwiseSearch,
        space: Space,
        objective: Objective,
        seed: int,
        n_runs: int = 1,
        validation_per_run: bool = False,
        ranking: Float[np.ndarray, " features"] | None = None,
        filter_objective: Objective | None = None,
    ) -> None:
        self._space, self._validation_per_run = space, validation_per_run
        self._objective, self._cache = objective, ScoreCache(objective)
        self._filter_cache = None if filter_objective is None else ScoreCache(filter_objective)
        self._runs = [search.new_run(space, [seed, index], ranking) for index in range(n_runs)]
        self._tracker = BestBySizeTracker(self._runs[0].space)
        self._servers = [self._serve(search.steps(run), index) for index, run in enumerate(self._runs)]

    def shares(self) -> None:
        return None

    def best_by_size(self) -> BestBySize:
        return self._tracker.best_by_size()

    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        # A run that has a reason to stop is still unfinished while it has to repair its answer.
        unfinished = [next(server, False) for server in self._servers]
        standing = self._standing()
        standing = standing._replace(stop=np.where(unfinished, Stop.RUNNING, standing.stop))
        return standing, Trace.of(standing)

    def finish(self, standing: Standing) -> Standing:
        """Give an allowed answer to each run that the driver stopped outside the limits."""
        for index, run in enumerate(self._runs):
            for _ in self._serve(run.repair(), index):
                pass
        return self._standing()._replace(stop=standing.stop)

    def _standing(self) -> Standing:
        return Standing(*map(np.array, zip(*(run.standing() for run in self._runs), strict=True)))

    def _serve(self, steps: Steps[None], index: int) -> Iterator[bool]:
        """Answer one of the run's requests at each ``next``, and yield ``True`` if another is waiting."""
        request = next(steps, None)
        while request is not None:
            reply = self._reply(request, index if self._validation_per_run else 0)
            try:
                request = steps.send(reply)
            except StopIteration:
                return
            yield True

    def _reply(self, request: Request, validation: int) -> Float[np.ndarray, " answers"]:
        masks = np.asarray(self._space.expand(request.genes))
        if request.for_importances:
            if (importances := self._objective.importances(masks[0], validation)) is None:
                raise ValueError(
                    "This search needs the importances of the features, and its evaluator gives none. Use "
                    "'linear', 'logistic', 'boosting', or a scikit-learn model that has feature_importances_ "
                    "or coef_. For any other evaluator, the search 'backward' removes features by their scores."
                )
            return importances
        cache = self._filter_cache if request.to_filter else self._cache
        if cache is None:
            raise ValueError("This search sends masks to a filter, but no filter_objective was given.")
        losses = 1 - cache.score(masks, validation)
        if not request.to_filter:
            self._tracker.add(request.genes, losses)
        return losses
