"""How many threads the kernels use."""

import joblib
import numba
import pytest

from jaxfs._utils.threads import count_threads


@pytest.mark.parametrize(
    ("allowed", "n_jobs", "expected"), [(3, None, 3), (3, -1, 3), (3, -2, 2), (1, -2, 1), (3, 5, 5)]
)
def test_the_count_follows_a_containers_quota(allowed, n_jobs, expected, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr(joblib, "cpu_count", lambda: allowed)
    assert count_threads(n_jobs) == expected


def test_the_count_follows_joblibs_variable(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert count_threads(None) == 1


def test_a_joblib_worker_takes_its_share(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2)(joblib.delayed(count_threads)(None) for _ in range(2))
    assert counts == [max(1, joblib.cpu_count() // 2)] * 2
