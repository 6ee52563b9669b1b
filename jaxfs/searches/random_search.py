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
    """Draw subsets of fair random bits, one a step. See ``StepwiseSearch`` for the other options.

    Args:
        variant: ``"lvw"`` keeps a draw with a higher score, or the same with fewer features. ``"lvf"``
            starts from all features (or ``start``), and keeps a smaller draw that scores about as well as
            they do. Should none within the size limits, it answers with the best that it saw.
        draws: The most subsets to draw. LVF does not score those that are too large to keep.
        tolerance: How far below the start's score LVF may go.
        patience: Rejected draws in a row. ``"auto"`` is 50 for LVW, and no limit for LVF.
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
            # No more are drawn than patience would get through, so none is scored in vain.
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
            run.judge()


def _draw(run: SearchRun, count: int) -> Batch:
    space, rng = run.space, run.rng
    return np.stack([space.repaired(rng, rng.random(space.n_genes) < 0.5) for _ in range(count)])
