import pytest

from jaxfs.evaluators import head_start
from jaxfs.evaluators.head_start import HeadStart


@pytest.fixture
def run(monkeypatch):
    """Runs tasks that take the given seconds on a made-up clock, and counts those that were done alone."""
    clock, start = [0.0], HeadStart()
    monkeypatch.setattr(head_start, "perf_counter", lambda: clock[0])

    def run(seconds, n_workers=2):
        def work(tasks):
            clock[0] += sum(seconds[tasks])
            return list(range(len(seconds))[tasks])

        results = start.run(work, len(seconds), n_workers)
        assert results == list(range(len(results)))
        return len(results)

    return run


def test_a_quick_job_is_done_alone_though_its_first_task_is_slow(run):
    assert run([0.2] + [0.002] * 399) == 400


@pytest.mark.parametrize(("seconds", "n_alone"), [([0.01] * 400, 2), ([60.0] * 5, 1)])
def test_a_long_job_soon_goes_to_the_workers_and_so_do_all_later_ones(run, seconds, n_alone):
    assert run(seconds) == n_alone
    assert run([0.001] * 3) == 0


def test_quick_jobs_add_up(run):
    assert [run([0.008] * 100) for _ in range(4)] == [100, 100, 2, 0]


def test_more_workers_are_worth_starting_sooner(run):
    assert run([0.015] * 100, n_workers=16) == 2
