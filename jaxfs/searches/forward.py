"""Sequential forward selection."""

from dataclasses import dataclass

from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Forward(StepwiseSearch):
    """Sequential forward selection: start from no features, and add one at a time.

    Each step makes the addition that scores best, and the search stops when the score no longer rises. The
    lowest index wins a tie. With a ``size``, this is scikit-learn's ``SequentialFeatureSelector``.

    It also takes the options of ``StepwiseSearch``.

    Args:
        patience: Stop after this many additions in a row that do not beat the best score so far.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(jaxfs.Forward(size=2), "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        A. W. Whitney, "A direct method of nonparametric measurement selection", IEEE Transactions on
        Computers, 1971.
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
