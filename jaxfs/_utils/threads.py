"""Runs serial kernels that release the GIL on a pool of threads, and limits BLAS's own threads.

Numba's ``parallel=True`` is not used, because it aborts the process after a fork and inside JAX's callbacks.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import RLock
from typing import TypeVar

import joblib
import numba
from threadpoolctl import ThreadpoolController

from jaxfs._utils.options import check_count

Item = TypeVar("Item")
Output = TypeVar("Output")

_PIECES_PER_THREAD = 16  # Many small pieces balance tasks of unequal cost.

_thread_controller = cache(ThreadpoolController)  # Finding the loaded libraries takes milliseconds.
# BLAS has one limit for the whole process, so overlapping callers would restore each other's values.
_blas_lock = RLock()


def count_threads(n_jobs: int | None) -> int:
    """Turn ``n_jobs`` into a number of threads. ``None`` and -1 mean every usable core, and -2 all but one."""
    # joblib tells each of its workers its share of the cores through Numba's variable.
    cores = min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if n_jobs is None:
        return cores
    check_count("n_jobs", n_jobs, -1024, 1024)
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0.")
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def run_ranges(
    work: Callable[[int, int], object],
    n_tasks: int,
    n_threads: int,
    grain: int = 1,
    max_tasks: int | None = None,
) -> None:
    """Call ``work(start, stop)`` on ranges that cover ``n_tasks``, each of about ``grain`` tasks or more.

    Ctrl-C takes effect only between calls, so slow work should limit a range to about ``max_tasks`` tasks.
    """
    n_pieces = max(
        1, min(n_tasks // grain, n_threads * _PIECES_PER_THREAD), n_tasks // max_tasks if max_tasks else 0
    )
    n_threads = min(n_threads, n_pieces)
    n_pieces -= n_pieces % n_threads
    pieces = iter(range(n_pieces))

    def run_pieces() -> None:
        try:
            for piece in pieces:
                work(piece * n_tasks // n_pieces, (piece + 1) * n_tasks // n_pieces)
        finally:
            # After an error or Ctrl-C, use up the pieces so that the other threads start no more.
            list(pieces)

    futures = [_pool(os.getpid()).submit(copy_context().run, run_pieces) for _ in range(n_threads - 1)]
    run_pieces()
    for future in futures:
        if not future.cancel():
            future.result()


def map_in_threads(work: Callable[[Item], Output], items: Sequence[Item], n_threads: int) -> list[Output]:
    """Call ``work`` on each of a few slow items, and return the outputs in order."""
    outputs: dict[int, Output] = {}

    def run(start: int, stop: int) -> None:
        outputs.update({index: work(items[index]) for index in range(start, stop)})

    run_ranges(run, len(items), n_threads, max_tasks=1)
    return [outputs[index] for index in range(len(items))]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread.

    With more, its sums depend on the number of threads, and small products are very slow on busy cores.
    """
    with _blas_lock, _thread_controller().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Limit both BLAS and OpenMP to one thread. OpenMP's threads also spin on busy cores, and hang after a fork."""
    with serial_blas(), _thread_controller().limit(limits=1, user_api="openmp"):
        yield


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Return this process's pool. A forked child needs its own, since it inherits no threads."""
    return ThreadPoolExecutor(1024, thread_name_prefix="jaxfs")
