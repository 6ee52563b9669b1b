"""What a running search shows: to callbacks, and as a progress bar."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.text import score_text
from jaxfs.engine.result import score_of
from jaxfs.searches.base import Standing, Stop

_QUIET_SECONDS = 0.5  # a quicker search shows no bar


@dataclass(frozen=True)
class Progress:
    """The generation reached, the trials of all runs, and the best subset so far with its optimistic score.

    Attributes:
        shares: Each feature's share of the population, over all runs. A search with no population counts each
            run's best subset.
    """

    generation: int
    trials: int
    score: float
    support: Bool[np.ndarray, " features"]
    shares: Float[np.ndarray, " features"]

    @classmethod
    def of(
        cls, standing: Standing, shares: Float[np.ndarray, " features"] | None = None, unit: float = 1.0
    ) -> "Progress":
        mask, loss, trials, generations, _ = map(np.asarray, standing)
        best = loss.argmin()
        score, shares = float(score_of(loss[best], unit)), mask.mean(axis=0) if shares is None else shares
        return cls(int(generations.max()), int(trials.sum()), score, mask[best].copy(), shares)


# Called after every generation. Returning True stops the search.
Callback = Callable[[Progress], bool | None]


class ProgressBar:
    """Trials done, time left and the best score, on standard error."""

    def __init__(self, show: bool | None, trials_per_run: int | None) -> None:
        self._trials_per_run, self._bar = trials_per_run, None
        if show is None:
            show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if show:
            from tqdm import tqdm

            self._bar = tqdm(unit=" trials", unit_scale=True, leave=False, delay=_QUIET_SECONDS, miniters=0)

    def update(self, standing: Standing, unit: float = 1.0) -> None:
        if self._bar is None:
            return
        progress = Progress.of(standing, unit=unit)
        if self._trials_per_run is not None:
            budgets = np.maximum(standing.trials, self._trials_per_run)
            self._bar.total = int(
                np.where(np.equal(standing.stop, Stop.RUNNING), budgets, standing.trials).sum()
            )
        best = f"best {score_text(progress.score)} (optimistic) with {progress.support.sum()} features"
        self._bar.set_postfix_str(best, refresh=False)
        self._bar.update(progress.trials - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
