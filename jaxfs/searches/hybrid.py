"""The filter and wrapper hybrid of Liu and Yu (2005)."""

import math
from dataclasses import dataclass
from typing import Any

from jaxfs._utils.placement import Workload
from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Hybrid(StepwiseSearch):
    """A filter picks each feature to add, and the selector's evaluator judges the result, once a size.

    A step is an improvement only if both scores rise. The masks of both count as trials. See
    ``StepwiseSearch`` for the other options.

    Args:
        filter: The cheap evaluator, or its name.
    """

    filter: Any = "cfs"
    patience: int | None = 1

    @property
    def _removes(self) -> bool:
        return False

    def check(self, space: Space) -> None:
        if self.filter is None:
            raise ValueError("Hybrid needs a filter, such as 'cfs'. Without one, use Forward.")
        super().check(space)

    def work(self, space: Space) -> Workload:
        """The filter does the trying, and the evaluator scores one subset at each size."""
        n_steps = self._count_steps(space)
        return self._within_trials(n_steps, n_steps / 2)

    def explore(self, run: SearchRun) -> Steps[None]:
        genes = run.position
        yield from run.begin()
        record = yield from run.score_one(genes, to_filter=True)
        while len(flips := run.space.neighbours(genes, add=True, remove=False)):
            genes, filter_loss = yield from best_flip(run, genes, flips, to_filter=True)
            loss = math.nan
            if run.space.holds(genes) and (run.answer is None or filter_loss < record):
                record, loss = filter_loss, (yield from run.score_one(genes))
            run.offer(genes, loss)
            run.end_step()
