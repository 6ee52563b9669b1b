"""The memory budget: how much working memory the evaluators tile their work to."""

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
_LEAST = 10**6
_SHARE = 8  # of a device's memory, by default
_MAX_ON_HOST = 2**30  # by default, since larger tiles are no faster on a CPU

_chosen: ContextVar[int | None] = ContextVar("memory_budget", default=None)


@contextmanager
def memory_budget(size: int | str | None) -> Iterator[None]:
    """Within this block, tile work to about this much memory, on the host and on each device.

    The budget covers tiles and caches, and not the table or its encoded copies. It never changes a result.

    Args:
        size: Bytes, or text such as ``"500MB"``. ``None`` means the environment's ``JAXFS_MEMORY``, or else
            an eighth of the device's memory, and at most 1 GiB on the host.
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
    return _users_budget() or min(_MAX_ON_HOST, machine_memory() // _SHARE)


def device_budget(device: Any) -> int:
    """The bytes for one JAX device. A CPU has no memory of its own."""
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return _users_budget() or (limit // _SHARE if limit else host_budget())


def _cgroup_limits(root: Path) -> Iterator[int]:
    """The limits of this process's control groups, in version 1 or 2, and of every group above them."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # not Linux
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
    """What the job asked for on this node, since Slurm may enforce it without a control group."""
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
    if match is None or (n_bytes := int(float(match[1]) * _UNITS[match[2]])) < _LEAST:
        raise ValueError(f"{name} must be a size of at least 1MB, such as 500MB or 2GB, not {size!r}.")
    return n_bytes
