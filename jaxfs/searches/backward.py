"""Sequential backward elimination."""

from dataclasses import dataclass

from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Backward(StepwiseSearch):
    """Sequential backward elimination: start from all features, and remove one at a time.

    Each step makes the removal that scores best, and the search stops when the score falls. On a tie it removes
    the feature with the highest index, as Weka does; scikit-learn removes the lowest. It may score about
    ``n**2 / 2`` subsets of ``n`` features, so prefer ``Forward`` on a wide table.

    It also takes the options of ``StepwiseSearch``.

    Args:
        patience: Stop after this many removals in a row that leave the score below the best so far.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(jaxfs.Backward(size=2), "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        T. Marill and D. M. Green, "On the effectiveness of receptors in recognition systems", IEEE Transactions
        on Information Theory, 1963.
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
