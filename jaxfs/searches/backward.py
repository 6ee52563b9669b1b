"""Sequential backward elimination."""

from dataclasses import dataclass

from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Backward(StepwiseSearch):
    """From all features, make the best removal while the score does not fall.

    The highest index wins ties, as in Weka; scikit-learn removes the lowest. See ``StepwiseSearch`` for
    the options.
    """

    patience: int | None = 1

    @property
    def _adds(self) -> bool:
        return False

    def explore(self, run: SearchRun) -> Steps[None]:
        genes = run.position
        yield from run.begin()
        while len(flips := run.space.neighbours(genes, add=False, remove=True)):
            genes, loss = yield from best_flip(run, genes, flips[::-1])
            run.offer(genes, loss)
            run.end_step()
