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
    """Sort the features by a measure and keep the top ones. The lowest index wins ties.

    It keeps ``size`` features, or those above ``threshold``. Given neither, the evaluator picks the best
    prefix, all in one step. The features of ``start`` rank first and are always kept. See
    ``StepwiseSearch`` for the other options.

    Args:
        measure: A feature measure's name, or ``None`` for the evaluator's score of each feature alone.
        threshold: Keep the features whose measure is strictly above this, within the size limits.
        prefixes: The most prefixes to try. If there are more, their sizes are spaced geometrically.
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
        merits = np.where(start, np.inf, (yield from self._merits(run)))
        order, least, most = space.prefixes(np.argsort(-merits, kind="stable"))
        ranks, least = np.argsort(order), min(max(least, int(start.sum())), most)
        if self.threshold is not None:
            least = most = int(np.clip((merits[order[:most]] > self.threshold).sum(), least, most))
        run.offer(ranks < least, np.nan)  # where a run that is cut short will settle
        sizes = np.arange(least, most + 1)
        if len(sizes) > self.prefixes:
            sizes = np.unique(np.geomspace(least + 1, most + 1, self.prefixes).round().astype(int) - 1)
        prefixes = ranks < sizes[:, None]
        losses = yield from run.score(prefixes)
        run.offer(prefixes[losses.argmin()], losses.min())
        run.end_step()

    def _merits(self, run: SearchRun) -> Steps[Float[np.ndarray, " genes"]]:
        if run.ranking is not None:
            return run.ranking
        n_genes = run.space.n_genes
        return 1 - (yield from run.score(Flips.of([np.zeros(n_genes, bool)], [np.arange(n_genes)])))
