"""Sequential forward selection."""

from dataclasses import dataclass

from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Forward(StepwiseSearch):
    """From no features, add the best one while the score strictly rises. The lowest index wins ties.

    With an exact size this is scikit-learn's ``SequentialFeatureSelector``. See ``StepwiseSearch`` for
    the options.
    """

    patience: int | None = 1

    @property
    def _removes(self) -> bool:
        return False

    def explore(self, run: SearchRun) -> Steps[None]:
        genes = run.position
        yield from run.begin()
        while len(flips := run.space.neighbours(genes, add=True, remove=False)):
            genes, loss = yield from best_flip(run, genes, flips)
            run.offer(genes, loss)
            run.end_step()
