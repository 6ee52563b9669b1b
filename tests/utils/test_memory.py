import threading
from types import SimpleNamespace

import psutil
import pytest

from jaxfs import memory_budget
from jaxfs._utils import memory
from jaxfs._utils.memory import device_budget, host_budget
from jaxfs._utils.threads import run_ranges


@pytest.fixture(autouse=True)
def no_variable(monkeypatch):
    monkeypatch.delenv("JAXFS_MEMORY", raising=False)


def device(stats):
    return SimpleNamespace(memory_stats=lambda: stats)


def test_the_default_is_an_eighth_of_the_memory_and_at_most_a_gibibyte_on_the_host():
    assert host_budget() == min(2**30, memory.machine_memory() // 8)
    assert device_budget(device({"bytes_limit": 80 * 10**9})) == 10**10
    assert device_budget(device(None)) == host_budget()


@pytest.mark.parametrize(
    ("size", "n_bytes"),
    [(10**6, 10**6), ("500MB", 5 * 10**8), (" 1.5 gb", 15 * 10**8), ("2GiB", 2**31), ("3M", 3 * 10**6)],
)
def test_a_size_holds_on_the_host_and_on_devices(size, n_bytes):
    with memory_budget(size):
        assert host_budget() == device_budget(device({"bytes_limit": 2**36})) == n_bytes


@pytest.mark.parametrize("size", [0, -(10**9), 500, "999kB", "lots", "", "1 GB of RAM", True])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ValueError, match="at least 1MB"), memory_budget(size):
        pass


def test_a_block_overrides_the_environment_until_it_ends(monkeypatch):
    monkeypatch.setenv("JAXFS_MEMORY", "7MB")
    with memory_budget("2MB"):
        with pytest.raises(ZeroDivisionError), memory_budget("3MB"):
            _ = 1 / (host_budget() - 3 * 10**6)
        with memory_budget(None):
            assert host_budget() == 7 * 10**6
        assert host_budget() == 2 * 10**6
    assert host_budget() == 7 * 10**6


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("JAXFS_MEMORY", "plenty")
    with pytest.raises(ValueError, match=r"JAXFS_MEMORY must be .* not 'plenty'"):
        host_budget()


def test_jaxfs_own_threads_see_the_budget():
    both_started, seen = threading.Barrier(2, timeout=60), []

    def work(start, stop):
        both_started.wait()
        seen.append(host_budget())

    with memory_budget("2MB"):
        run_ranges(work, 2, 2)
    assert seen == [2 * 10**6] * 2


@pytest.mark.parametrize(
    ("memberships", "files", "limits"),
    [
        ("0::/", {"memory.max": "2000\n"}, [2000]),
        ("0::/job/step", {"job/step/memory.max": "max\n", "job/memory.max": "3000\n"}, [3000]),
        ("5:cpu:/a\n4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": "4000\n"}, [4000]),
        (
            "4:memory:/slurm/job/task",
            {
                "memory/slurm/job/task/memory.limit_in_bytes": "9000",
                "memory/slurm/job/memory.limit_in_bytes": "50",
            },
            [9000, 50],
        ),
        ("0::/user", {"other/memory.max": "1"}, []),
        (None, {}, []),
    ],
    ids=["container 2", "job 2", "container 1", "job 1", "none", "not Linux"],
)
def test_the_limits_of_control_groups_are_found(tmp_path, memberships, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": memberships} if memberships else files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(memory._cgroup_limits(tmp_path)) == limits


@pytest.mark.parametrize(
    ("groups", "slurm", "expected"),
    [
        ([], {"MEM_PER_NODE": "0"}, psutil.virtual_memory().total),
        ([2**62, 10**8], {}, 10**8),
        ([10**9], {"MEM_PER_NODE": "64"}, 2**26),
        ([], {"MEM_PER_CPU": "16", "CPUS_ON_NODE": "2"}, 2**25),
    ],
)
def test_the_memory_is_the_least_of_the_limits(monkeypatch, groups, slurm, expected):
    monkeypatch.setattr(memory, "_cgroup_limits", lambda root: groups)
    for name in "MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE":
        monkeypatch.setenv(f"SLURM_{name}", slurm.get(name, ""))
    assert memory.machine_memory.__wrapped__() == expected
