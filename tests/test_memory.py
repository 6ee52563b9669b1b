import threading
from types import SimpleNamespace

import psutil
import pytest

from jaxfs import memory_budget
from jaxfs.kernels.threads import run_ranges
from jaxfs.memory import device_budget, host_budget


@pytest.fixture(autouse=True)
def no_variable(monkeypatch):
    monkeypatch.delenv("JAXFS_MEMORY", raising=False)


def device(stats):
    return SimpleNamespace(memory_stats=lambda: stats)


def test_the_default_is_an_eighth_of_the_memory_and_at_most_a_gibibyte_on_the_host():
    assert host_budget() == min(2**30, psutil.virtual_memory().total // 8)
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
