"""Keeps a forked process from waiting for ever on threads that the fork did not copy.

JAX, OpenMP and joblib each keep a pool of workers. A forked child inherits the record of a pool that its parent
had started, but no threads to serve it. The package imports this module first, so it loads nothing heavy.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_IMPORTING_PROCESS = os.getpid()

_inherited_jax = False


def watch_for_forks() -> None:
    """From now on, record in each forked child whether its parent had started JAX, through jaxfs or not."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_detect_inherited_jax)
    if "jax" in sys.modules:
        import psutil

        # This process may already be a forked child. With only one thread, it cannot have started JAX itself.
        if psutil.Process().num_threads() == 1:
            _detect_inherited_jax()


def jax_can_run() -> bool:
    return not _inherited_jax


def check_jax_can_run() -> None:
    if _inherited_jax:
        raise RuntimeError(
            "This job needs JAX, which cannot run in a process that was forked after JAX had started. Start "
            "workers with multiprocessing.get_context('spawn') or 'forkserver', or with joblib."
        )


@contextmanager
def serial_if_forked() -> Iterator[None]:
    """In a forked process, fit scikit-learn's models without joblib's worker processes or OpenMP's threads."""
    from joblib.parallel import LokyBackend, get_active_backend, parallel_config
    from threadpoolctl import threadpool_limits

    with ExitStack() as stack:
        if _is_forked():
            stack.enter_context(threadpool_limits(1, user_api="openmp"))
            if isinstance(get_active_backend()[0], LokyBackend):
                stack.enter_context(parallel_config("sequential"))
        yield


def _is_forked() -> bool:
    """Whether this process was forked. A fork server's children do not count, since it starts no pools."""
    import multiprocessing

    if multiprocessing.parent_process() is None:
        return os.getpid() != _IMPORTING_PROCESS
    return multiprocessing.get_start_method(allow_none=True) == "fork"


def _detect_inherited_jax() -> None:
    """Record whether JAX has started. Its only public sign of that is to refuse a new number of CPU devices."""
    global _inherited_jax
    if (config := getattr(sys.modules.get("jax"), "config", None)) is None:
        return
    n_devices = config.jax_num_cpu_devices
    try:
        config.update("jax_num_cpu_devices", n_devices + 1)
    except RuntimeError:
        _inherited_jax = True
    else:
        config.update("jax_num_cpu_devices", n_devices)
