"""Recursive feature elimination (Guyon et al., 2002)."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from jaxfs._utils.placement import Workload
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Elimination(StepwiseSearch):
    """Recursive elimination: fit the model, drop the features that it relies on least, and repeat.

    It starts from all features, scores the subset at each allowed size that it passes, and answers with the best.
    The smaller subset wins a tie. A group of features has the sum of their importances. The rows that score the
    subsets also gave the importances, so the score is optimistic, as for every search: use ``assess``.

    The evaluator must give importances, as ``"linear"``, ``"logistic"`` and ``"boosting"`` do. So does a
    scikit-learn model with ``feature_importances_`` or ``coef_``, alone or at the end of a ``Pipeline``. With this
    search, the evaluator ``"auto"`` is ``"boosting"``.

    It also takes the options of ``StepwiseSearch``.

    Args:
        step: The share of the remaining features to drop at each step, or their number if it is a whole number.
            At least one is dropped. In scikit-learn's ``RFE``, a share is of all the features instead.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.Elimination(size=3), Ridge(), n_jobs=1)
        >>> selector.fit(X, y).get_support(indices=True)
        array([2, 3, 8])

    References:
        I. Guyon, J. Weston, S. Barnhill and V. Vapnik, "Gene selection for cancer classification using support
        vector machines", Machine Learning, 2002.
    """

    step: float = 0.2

    @property
    def _adds(self) -> bool:
        return False

    def check(self, space: Space) -> None:
        is_count = isinstance(self.step, Integral) and not isinstance(self.step, bool) and self.step >= 1
        if not (is_count or (isinstance(self.step, Real) and 0 < self.step < 1)):
            raise ValueError(
                f"step must be a share between 0 and 1, or a whole number from 1, not {self.step!r}."
            )
        super().check(space)

    def work(self, space: Space) -> Workload:
        sizes = [space.n_genes]
        while sizes[-1] > 1:
            sizes.append(self._next_size(sizes[-1]))
        return self._within_trials(len(sizes), float(np.mean(sizes)))

    def explore(self, run: SearchRun) -> Steps[None]:
        genes, space = run.position, run.space
        order = np.argsort(~genes, kind="stable")
        loss, is_ranked = (yield from run.begin()), False
        while (size := int(genes.sum())) > space.min_genes:
            # If the model fails on this subset, the last order stands. That order also breaks ties.
            if loss != math.inf or not is_ranked:
                importances = np.where(genes, (yield from run.importances(genes)), -np.inf)
                order, is_ranked = order[np.argsort(-importances[order], kind="stable")], True
            order, least, most = space.prefixes(order)
            ranks, fewest = np.argsort(order), most if space.overflows(genes) else least
            if fewest >= size and space.holds(genes):
                return
            genes = ranks < max(self._next_size(size), fewest)
            # A run that is cut short on its way to the limits ends with this subset.
            run.offer(ranks < min(most, int(genes.sum())), math.nan)
            loss = math.nan
            if space.holds(genes):
                loss = yield from run.score_one(genes)
                run.offer(genes, loss)
            run.end_step()

    def _next_size(self, size: int) -> int:
        return max(0, size - max(1, int(self.step if self.step >= 1 else self.step * size)))
