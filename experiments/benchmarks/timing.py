"""Times a job of ours beside a peer's."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

_REPEATS = 5
_ENOUGH_SECONDS = 8  # a slow side is repeated less often
_SETTLE_SECONDS = 0.2  # BLAS threads spin for a while after their last call, and would slow the next side


class Job(NamedTuple):
    """Two ways to do the same work. Each call does ``n_ours`` or ``n_peer`` units of it."""

    name: str
    peer_name: str
    ours: Callable[[], object]
    peer: Callable[[], object] | None
    n_ours: int = 1
    n_peer: int = 1


class Timing(NamedTuple):
    """Seconds for the first call, and the median of the later ones."""

    cold: float
    warm: float


def measure(call: Callable[[], object]) -> Timing:
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) <= _REPEATS and sum(seconds[1:]) < _ENOUGH_SECONDS):
        time.sleep(_SETTLE_SECONDS * (len(seconds) < 2))
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return Timing(seconds[0], statistics.median(seconds[1:]))
