"""Sequential forward selection."""

from dataclasses import dataclass

from jaxfs.searches.greedy import best_flip
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.searches.walk import Steps, Walk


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

    def explore(self, walk: Walk) -> Steps[None]:
        genes = walk.position
        yield from walk.begin()
        while len(flips := walk.space.neighbours(genes, add=True, remove=False)):
            genes, loss = yield from best_flip(walk, genes, flips)
            walk.offer(genes, loss)
            walk.end_step()
