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
    """Forward selection in which a cheap filter picks each feature, and the evaluator checks the result.

    The selector's evaluator scores at most one subset of each size, which suits a slow model. A step counts as
    an improvement only if both scores rise, so the search often stops early: raise ``patience`` to keep more
    features. The subsets that the filter scores count as trials too.

    It also takes the options of ``StepwiseSearch``.

    Args:
        filter: The cheap evaluator, or its name.
        patience: Stop after this many steps in a row without an improvement.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.Hybrid(filter="cfs", size=2), GaussianNB(), random_state=0)
        >>> selector.fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        H. Liu and L. Yu, "Toward integrating feature selection algorithms for classification and clustering",
        IEEE Transactions on Knowledge and Data Engineering, 2005.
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
        """Count one subset of each size, since the filter scores all the others."""
        n_steps = self._count_steps(space)
        return self._within_trials(n_steps, n_steps / 2)

    def explore(self, run: SearchRun) -> Steps[None]:
        genes = run.position
        yield from run.begin()
        best_filter_loss = yield from run.score_one(genes, to_filter=True)
        while len(flips := run.space.neighbours(genes, add=True, remove=False)):
            genes, filter_loss = yield from best_flip(run, genes, flips, to_filter=True)
            loss = math.nan
            if run.space.holds(genes) and (run.answer is None or filter_loss < best_filter_loss):
                best_filter_loss, loss = filter_loss, (yield from run.score_one(genes))
            run.offer(genes, loss)
            run.end_step()
