"""Sequential backward elimination."""

from dataclasses import dataclass

from jaxfs.searches.greedy import best_flip
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.searches.walk import Steps, Walk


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

    def explore(self, walk: Walk) -> Steps[None]:
        genes = walk.position
        yield from walk.begin()
        while len(flips := walk.space.neighbours(genes, add=False, remove=True)):
            genes, loss = yield from best_flip(walk, genes, flips[::-1])
            walk.offer(genes, loss)
            walk.end_step()
