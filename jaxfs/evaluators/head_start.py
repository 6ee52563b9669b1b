"""Does quick work in this process, because joblib's workers take longer to start than a small job takes."""

import math
from collections.abc import Callable
from time import perf_counter

_SECONDS_TO_START = 1.0  # about what a fresh process takes to import scikit-learn


class HeadStart:
    """Works alone until workers would have paid for their start, counting all that was done alone before."""

    def __init__(self) -> None:
        self._seconds_lost = 0.0

    @property
    def is_over(self) -> bool:
        return self._seconds_lost >= _SECONDS_TO_START

    def run(self, work: Callable[[slice], list[float]], n_tasks: int, n_workers: int) -> list[float]:
        """The results of the first tasks, or of all. Any others are for the workers."""
        results: list[float] = []
        saved_share = 1 - 1 / n_workers
        while (n_done := len(results)) < n_tasks and not self.is_over:
            started = perf_counter()
            results += work(slice(n_done, max(1, 2 * n_done)))
            lost = (perf_counter() - started) * saved_share
            self._seconds_lost += lost
            # The first task pays for imports and cold caches, so it foretells nothing.
            foreseen = lost / (len(results) - n_done) * (n_tasks - len(results)) if n_done else 0
            if self._seconds_lost + foreseen >= _SECONDS_TO_START:
                self._seconds_lost = math.inf
        return results
