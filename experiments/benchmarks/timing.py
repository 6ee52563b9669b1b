"""Times a job of ours beside a peer's."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from jaxfs._utils.threads import count_threads

_REPEATS = 5
_ENOUGH_SECONDS = 8  # A slow call is repeated fewer times.
_PAUSE_SECONDS = (
    0.2  # BLAS threads spin for a while after their last call, and would slow what is timed next.
)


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
    return Timing(seconds_of(call), warm_seconds(call))


def seconds_of(call: Callable[[], object], pause: bool = True) -> float:
    time.sleep(_PAUSE_SECONDS * pause)
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def warm_seconds(call: Callable[[], object], enough: float = _ENOUGH_SECONDS) -> float:
    """The median of a few calls, or of fewer once they have taken ``enough`` seconds."""
    seconds: list[float] = []
    while len(seconds) < _REPEATS and sum(seconds) < enough:
        seconds.append(seconds_of(call, pause=False))
    return statistics.median(seconds)


def python(*arguments: str, given: bytes = b"", **variables: Any) -> str:
    """The output of a new Python process, with ``given`` as its input and more environment variables."""
    done = subprocess.run(
        [sys.executable, *arguments],
        input=given,
        env=os.environ | variables,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"python {' '.join(arguments)} failed:\n{done.stderr.decode()}")
    return done.stdout.decode()


def machine() -> str:
    """Describe the hardware and the versions. This starts JAX's back end."""
    return (
        f"{jax.devices()[0].device_kind}, {count_threads(None)} threads, "
        f"Python {platform.python_version()}, JAX {jax.__version__}"
    )
