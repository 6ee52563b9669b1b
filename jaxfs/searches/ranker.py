"""Selection by each feature's own score."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxfs._utils.options import check_count, check_number
from jaxfs._utils.placement import Workload
from jaxfs.searches.base import Measure, typical_size
from jaxfs.searches.candidates import Flips
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Ranker(StepwiseSearch):
    """Rank the features, and keep the top ones.

    It keeps the top ``size`` features, or those that score above ``threshold``. Given neither, it tries prefixes
    of the ranking, which are its top ``k`` features for several ``k``, and keeps the one that the evaluator
    scores best. The lowest index wins a tie.

    It also takes the options of ``StepwiseSearch``.

    Args:
        measure: What ranks the features. It may be:

            - a name that ``score_features`` takes, ``"gates"`` or ``"gates_and_anova"``;
            - a ``Ranking`` function;
            - a scikit-learn model with ``feature_importances_`` or ``coef_``, of which a clone is fitted;
            - a score for each feature, as an array, or as a Series or dict in which an omitted feature ranks last;
            - ``None``, to rank by the evaluator's score of each feature alone.
        threshold: Keep the features that score strictly above this, as far as the size limits allow. It cannot
            be combined with ``size``.
        prefixes: How many prefixes to try at most. If there are more, the sizes tried are spaced geometrically.
        start: Features that rank first and are always kept.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> search = jaxfs.Ranker(measure="info_gain", size=3)
        >>> jaxfs.FeatureSelector(search, "cfs").fit(X, y).get_support(indices=True)
        array([0, 2, 3])
    """

    measure: Measure | None = "info_gain"
    threshold: float | None = None
    prefixes: int = 64

    @property
    def _removes(self) -> bool:
        return False

    @property
    def score_options(self) -> tuple[str, ...]:
        return (*super().score_options, "threshold") if self.measure is None else super().score_options

    def check(self, space: Space) -> None:
        check_count("prefixes", self.prefixes, 2)
        if self.threshold is not None:
            check_number("threshold", self.threshold)
            if self.size is not None:
                raise ValueError("Ranker takes a size or a threshold, not both.")
        super().check(space)

    def work(self, space: Space) -> Workload:
        return self._within_trials(self.prefixes, typical_size(space))

    def explore(self, run: SearchRun) -> Steps[None]:
        start, space = run.position, run.space
        ranking = np.where(start, np.inf, (yield from self._ranking(run)))
        order, least, most = space.prefixes(np.argsort(-ranking, kind="stable"))
        ranks, least = np.argsort(order), min(max(least, int(start.sum())), most)
        if self.threshold is not None:
            least = most = int(np.clip((ranking[order[:most]] > self.threshold).sum(), least, most))
        run.offer(ranks < least, np.nan)  # A run that is cut short ends with this subset.
        sizes = np.arange(least, most + 1)
        if len(sizes) > self.prefixes:
            sizes = np.unique(np.geomspace(least + 1, most + 1, self.prefixes).round().astype(int) - 1)
        prefixes = ranks < sizes[:, None]
        losses = yield from run.score(prefixes)
        run.offer(prefixes[losses.argmin()], losses.min())
        run.end_step()

    def _ranking(self, run: SearchRun) -> Steps[Float[np.ndarray, " genes"]]:
        if run.ranking is not None:
            return run.ranking
        n_genes = run.space.n_genes
        return 1 - (yield from run.score(Flips.of([np.zeros(n_genes, bool)], [np.arange(n_genes)])))
