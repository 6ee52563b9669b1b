"""Spreads serial, ``nogil`` Numba code over threads.

Numba's own ``parallel=True`` aborts the process after a fork and inside JAX's callbacks.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import joblib
import numba

from jaxfs._utils.options import check_count

_PIECES_PER_THREAD = 16  # evens out tasks of unequal cost


def count_threads(n_jobs: int | None) -> int:
    """``None`` is every core that this process may use; -2 is all but one, as in scikit-learn."""
    # joblib tells each of its workers its share of the cores through Numba's variable.
    cores = min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if n_jobs is None:
        return cores
    check_count("n_jobs", n_jobs, -1024, 1024)
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0.")
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def run_ranges(
    work: Callable[[int, int], object], n_tasks: int, n_threads: int, grain: int = 1, most: int | None = None
) -> None:
    """Call ``work(start, stop)`` on ranges that cover ``n_tasks``, each of about ``grain`` tasks or more.

    Ctrl-C is heard only between calls, so long work should set about the ``most`` tasks for one.
    """
    n_pieces = max(1, min(n_tasks // grain, n_threads * _PIECES_PER_THREAD), n_tasks // most if most else 0)
    n_threads = min(n_threads, n_pieces)
    n_pieces -= n_pieces % n_threads
    pieces = iter(range(n_pieces))

    def drain() -> None:
        try:
            for piece in pieces:
                work(piece * n_tasks // n_pieces, (piece + 1) * n_tasks // n_pieces)
        finally:
            list(pieces)  # after an error or Ctrl-C, leaves the other threads nothing to start

    helpers = [_pool(os.getpid()).submit(copy_context().run, drain) for _ in range(n_threads - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process, because a fork inherits the pool but not its threads."""
    return ThreadPoolExecutor(1024, thread_name_prefix="jaxfs")
