"""Reports on a running search, to callbacks and as a progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.text import score_text
from jaxfs.engine.result import score_of
from jaxfs.searches.base import Standing, Stop

_QUIET_SECONDS = 0.5  # A search that is quicker than this shows no bar.


@dataclass(frozen=True)
class Progress:
    """The state of a running search, which a selector passes to its ``callbacks`` after every generation.

    A callback that returns ``True`` stops the search, and the best subset so far is selected. For a stepwise
    search, each batch of subsets counts as a generation.

    Attributes:
        generation: How many generations have passed, in the run that has gone furthest.
        trials: How many subsets have been scored, over all runs.
        score: The score of ``support``. It is optimistic, because the search chose the subset by the same rows.
        support: The best subset so far over all runs, as a mask.
        shares: For each feature, the share of the population that holds it, over all runs. If the search has
            no population, it is the share of the runs whose best subset holds it.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> def stop_at_two(progress):
        ...     print(progress.generation, progress.trials, progress.support.sum())
        ...     return progress.generation == 2
        >>> selector = jaxfs.FeatureSelector("forward", "cfs", callbacks=[stop_at_two]).fit(X, y)
        1 4 1
        2 7 2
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
        """Summarise the status of all runs, with the score multiplied by ``unit``."""
        mask, loss, trials, generations, _ = map(np.asarray, standing)
        best = loss.argmin()
        score, shares = float(score_of(loss[best], unit)), mask.mean(axis=0) if shares is None else shares
        return cls(int(generations.max()), int(trials.sum()), score, mask[best].copy(), shares)


# Called after every generation. Returning True stops the search.
Callback = Callable[[Progress], bool | None]


class ProgressBar:
    """Shows the trials done, the time left and the best score, on standard error."""

    def __init__(self, show: bool | None, trials_per_run: int | None) -> None:
        self._trials_per_run, self._bar = trials_per_run, None
        if _is_shown(show):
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


@contextmanager
def counting(show: bool | None, total: int, unit: str) -> Iterator[Callable[[], object]]:
    """Show a bar for a known number of steps, and give the function to call after each."""
    if not _is_shown(show):
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", leave=False, delay=_QUIET_SECONDS) as bar:
        yield bar.update


def _is_shown(show: bool | None) -> bool:
    if show is None:
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return show
