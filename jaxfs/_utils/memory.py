"""The memory budget, which limits how much working memory the evaluators use at once."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import psutil

_UNITS = {
    "": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "ki": 2**10,
    "mi": 2**20,
    "gi": 2**30,
    "ti": 2**40,
}
_MIN_BUDGET = 10**6
# The default budget is an eighth of the memory. It is capped on the host, where larger tiles are no faster.
_DEFAULT_DIVISOR = 8
_MAX_DEFAULT_ON_HOST = 2**30

_chosen: ContextVar[int | None] = ContextVar("memory_budget", default=None)


@contextmanager
def memory_budget(size: int | str | None) -> Iterator[None]:
    """Limit jaxfs's working memory within a ``with`` block, on the host and on each device.

    jaxfs splits its work into pieces that fit in about this much memory. The budget covers temporary arrays and
    caches, but not the table or its encoded copies. A smaller budget may be slower, but never changes a result.

    Args:
        size: A number of bytes, or text such as ``"500MB"`` or ``"2GiB"``. It must be at least 1 MB. ``None``
            means the environment variable ``JAXFS_MEMORY`` if that is set. Otherwise it means the default: an
            eighth of the memory of the host or device, and at most 1 GiB on the host.

    Returns:
        A context manager, which restores the previous budget when its block ends.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> with jaxfs.memory_budget("500MB"):
        ...     selector = jaxfs.FeatureSelector("forward", "cfs").fit(X, y)
        >>> selector.get_support(indices=True).tolist()
        [2, 3]
    """
    token = _chosen.set(None if size is None else _parse("The memory budget", size))
    try:
        yield
    finally:
        _chosen.reset(token)


@cache
def machine_memory() -> int:
    """The bytes that this process may use: the machine's, unless a container or a Slurm job allows less."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(Path("/")), *_slurm_limits()])


def host_budget() -> int:
    return _users_budget() or min(_MAX_DEFAULT_ON_HOST, machine_memory() // _DEFAULT_DIVISOR)


def device_budget(device: Any) -> int:
    """The budget for one JAX device, in bytes. A CPU device has the host's budget."""
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return _users_budget() or (limit // _DEFAULT_DIVISOR if limit else host_budget())


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's control groups (version 1 or 2) and of their ancestors."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # Only Linux has control groups.
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = (
            root / "sys/fs/cgroup" / controllers,
            "memory.limit_in_bytes" if controllers else "memory.max",
        )
        own = PurePosixPath(group.lstrip("/"))
        for folder in own, *own.parents:
            # A container sees only some of these folders, and a group without a limit says "max".
            with suppress(OSError, ValueError):
                yield int((mount / folder / name).read_text())


def _slurm_limits() -> list[int]:
    """The memory that a Slurm job asked for on this node, which Slurm may enforce without a control group."""
    per_node, per_cpu, n_cpus = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    mebibytes = per_node or per_cpu * n_cpus
    return [mebibytes * 2**20] if mebibytes else []


def _users_budget() -> int | None:
    variable = os.environ.get("JAXFS_MEMORY")
    return _chosen.get() or (_parse("JAXFS_MEMORY", variable) if variable else None)


def _parse(name: str, size: int | str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) *((?:[kmgt]i?)?)b?", str(size).strip().lower())
    if match is None or (n_bytes := int(float(match[1]) * _UNITS[match[2]])) < _MIN_BUDGET:
        raise ValueError(f"{name} must be a size of at least 1MB, such as 500MB or 2GB, not {size!r}.")
    return n_bytes
