"""Hill climbing by single additions and removals."""

from dataclasses import dataclass

import numpy as np

from jaxfs.searches.candidates import to_number
from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Bidirectional(StepwiseSearch):
    """Hill climbing from no features, in which each step either adds or removes one.

    Each step makes the change that scores best, and the search stops when the score no longer rises. A tie goes
    to an addition, and then to the lowest index. It never returns to a subset, so with more ``patience`` it can
    leave a local optimum.

    It also takes the options of ``StepwiseSearch``.

    Args:
        patience: Stop after this many steps in a row that do not beat the best score so far.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> search = jaxfs.Bidirectional(start=[0, 1])
        >>> jaxfs.FeatureSelector(search, "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])
    """

    patience: int | None = 1

    def explore(self, run: SearchRun) -> Steps[None]:
        genes, visited = run.position, set()
        yield from run.begin()
        while True:
            visited.add(number := to_number(genes))
            flips = run.space.neighbours(genes, add=True, remove=True).tolist()
            if not (flips := [gene for gene in flips if number ^ 1 << gene not in visited]):
                return
            genes, loss = yield from best_flip(run, genes, np.array(flips))
            run.offer(genes, loss, margin=0)
            run.end_step()
