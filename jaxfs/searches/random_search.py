"""The Las Vegas filter and wrapper (Liu and Setiono, 1996)."""

from dataclasses import dataclass

import numpy as np

from jaxfs._utils.options import check_choice, check_count, check_number
from jaxfs._utils.placement import Workload
from jaxfs.searches.base import typical_size
from jaxfs.searches.candidates import Batch
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch

_LVW_PATIENCE = 50
_DRAWS_PER_BATCH = 64


@dataclass(kw_only=True, eq=False, repr=False)
class RandomSearch(StepwiseSearch):
    """Random search: the Las Vegas wrapper (LVW) and the Las Vegas filter (LVF).

    Each step draws one subset, in which each feature has an even chance. LVW keeps a subset that has a higher
    score than the best so far, or the same score with fewer features. LVF starts from all features, or from
    ``start``, and keeps any smaller subset that scores about as well as that start. If it finds none within the
    size limits, it returns the best that it saw. Despite the names, both work with any evaluator.

    It also takes the options of ``StepwiseSearch``.

    Args:
        variant: ``"lvw"`` or ``"lvf"``.
        draws: How many subsets to draw at most. LVF does not score those that are too large to keep.
        tolerance: How far below the start's score LVF may go.
        patience: Stop after this many rejected draws in a row. ``"auto"`` means 50 for LVW, and no limit for LVF.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.RandomSearch(draws=100), "cfs", random_state=0)
        >>> selector.fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        H. Liu and R. Setiono, "A probabilistic approach to feature selection: a filter solution", International
        Conference on Machine Learning, 1996.

        H. Liu and R. Setiono, "Feature selection and classification: a probabilistic wrapper approach",
        Industrial and Engineering Applications of Artificial Intelligence and Expert Systems, 1996.
    """

    variant: str = "lvw"
    draws: int = 10_000
    tolerance: float = 0.0
    patience: int | str | None = "auto"

    @property
    def _patience(self) -> int | None:
        if self.patience == "auto":
            return _LVW_PATIENCE if self.variant == "lvw" else None
        return super()._patience

    @property
    def score_options(self) -> tuple[str, ...]:
        return *super().score_options, "tolerance"

    def check(self, space: Space) -> None:
        check_choice("variant", self.variant, ("lvw", "lvf"))
        check_count("draws", self.draws, 1)
        check_number("tolerance", self.tolerance, 0)
        super().check(space)

    def work(self, space: Space) -> Workload:
        # Random draws seldom go on for longer than twice the patience.
        return self._within_trials(min(self.draws, 2 * (self._patience or self.draws)), typical_size(space))

    def explore(self, run: SearchRun) -> Steps[None]:
        if self.variant == "lvf" and self.start is None:
            run.position = np.ones(run.space.n_genes, bool)
        start_loss = yield from run.begin()
        allowed = start_loss + self.tolerance if self.variant == "lvf" and start_loss < np.inf else -np.inf
        left = self.draws
        while left:
            # Draw no more than the remaining patience, so that no subset is scored after the run should stop.
            batch = _draw(run, int(min(left, run.patience - run.stale, _DRAWS_PER_BATCH, run.batch_size)))
            left -= len(batch)
            wanted = np.ones(len(batch), bool)
            if run.answer is not None and run.loss <= allowed:
                wanted = batch.sum(axis=1) < run.answer.sum()
            losses = np.full(len(batch), np.inf)
            losses[wanted] = yield from run.score(batch[wanted])
            for genes, loss in zip(batch, losses, strict=True):
                if run.answer is None or run.loss > allowed:
                    run.offer(genes, loss)
                elif loss <= allowed and genes.sum() < run.answer.sum():
                    run.keep(genes, loss)
                run.count_step()
            run.stop_if_due()


def _draw(run: SearchRun, count: int) -> Batch:
    space, rng = run.space, run.rng
    return np.stack([space.repaired(rng, rng.random(space.n_genes) < 0.5) for _ in range(count)])
