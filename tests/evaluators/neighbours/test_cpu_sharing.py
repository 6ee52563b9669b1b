"""Masks that share sums on the CPU predict as the brute force does, and as they do alone."""

import numpy as np
import pytest
from numba import njit

from jaxfs._utils.memory import memory_budget
from jaxfs._utils.threads import run_ranges
from jaxfs.evaluators.neighbours import cpu
from jaxfs.evaluators.neighbours.cpu import CpuKernel, lay_out
from jaxfs.evaluators.neighbours.cpu_schedule import (
    MAX_MASKS,
    MAX_SLOTS,
    OWN_SLOT,
    SOURCE,
    TARGETS,
    SharingLimits,
    make_schedule,
    schedule_one_mask,
)
from jaxfs.evaluators.neighbours.smooth import RADIUS_FACTOR, RELATIVE_FLOOR, QueryTargets
from jaxfs.evaluators.neighbours.smooth_cpu import SmoothCpuKernel
from tests.evaluators.neighbours.test_kernel import Case


def flips(base, places):
    return base ^ (np.arange(len(base)) == np.asarray(places)[:, None])


def forward(rng, n_features, count):
    base = rng.random(n_features) < 0.4
    return flips(base, np.flatnonzero(~base)[:count])


def backward(rng, n_features, count):
    return flips(np.ones(n_features, bool), np.arange(min(count, n_features)))


def beam(rng, n_features, count):
    return np.vstack([forward(rng, n_features, count // 3 + 1) for _ in range(3)])[:count]


def unrelated(rng, n_features, count):
    return rng.random((count, n_features)) < rng.choice([0, 0.02, 0.5, 0.5, 0.5, 1], (count, 1))


BATCHES = [forward, backward, beam, unrelated]


scheduled_together = njit(lambda kinds, masks, sharing: make_schedule(kinds, masks, sharing))
scheduled_alone = njit(lambda kinds, mask: schedule_one_mask(kinds, mask))


def schedule_of(masks, kinds=None, n_slots=MAX_SLOTS):
    kinds = np.zeros(masks.shape[1]) if kinds is None else kinds
    return scheduled_together(kinds.astype(np.int8), masks, SharingLimits(MAX_MASKS, n_slots, 2))


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("n_slots", [1, 2, 4, 9, MAX_SLOTS])
def test_a_schedule_sums_each_of_a_masks_features_once_within_its_slots(batch, n_slots):
    rng = np.random.default_rng(n_slots)
    for n_features, count in zip([5, 40, 300, 3000, 3000], rng.integers(1, MAX_MASKS + 1, 5), strict=True):
        masks, kinds = batch(rng, n_features, count), rng.integers(0, 3, n_features)
        schedule, slots, sums = schedule_of(masks, kinds, n_slots), np.full((n_slots, n_features), 99), []
        for step in schedule.steps[: schedule.ends[-1]]:
            total = np.bincount(schedule.features[step[0] : step[3]], minlength=n_features)
            assert all((kinds[schedule.features[step[i] : step[i + 1]]] == i).all() for i in range(3))
            total += slots[step[SOURCE]] if step[SOURCE] >= 0 else 0
            targets = np.flatnonzero(step[TARGETS] >> np.arange(32) & 1)
            slots[targets] = total + slots[targets] * (step[SOURCE] == OWN_SLOT)
            sums += [] if len(targets) else [total]
        np.testing.assert_array_equal(sums, masks)


@pytest.mark.parametrize("size", [0, 1, 127, 128, 129, 256, 257, 400])
def test_a_lone_mask_has_the_same_schedule_from_both_schedulers(size):
    rng = np.random.default_rng(size)
    mask, kinds = rng.permutation(400) < size, rng.integers(0, 3, 400, np.int8)
    schedules = scheduled_alone(kinds, mask), schedule_of(mask[None], kinds)
    filled = (
        each._replace(features=each.features[:size], steps=each.steps[: each.ends[1]]) for each in schedules
    )
    for alone, together in zip(*filled, strict=True):
        np.testing.assert_array_equal(alone, together, strict=True)


def test_steps_and_populations_sum_far_fewer_features_than_they_hold():
    def terms(masks):
        schedule = schedule_of(masks)
        return schedule.steps[schedule.ends[-1] - 1, 3]

    rng = np.random.default_rng(0)
    additions = forward(rng, 1000, 64)
    assert terms(additions) == additions.all(axis=0).sum() + 64
    assert terms(backward(rng, 1000, 64)) <= 1000 + 64 * 8
    assert terms(rng.random((64, 20_000)) < 0.5) <= 8 * 20_000


def mixed_case(rng, n_rows, n_features, uses_blocks):
    values, kinds = rng.integers(0, 3, (n_rows, n_features)).astype(float), rng.integers(0, 3, n_features)
    values[(rng.random(values.shape) < 0.1) & (kinds == 2)] = np.nan
    return Case(
        values,
        rng.integers(0, 3, n_rows),
        None if uses_blocks else n_rows - 20,
        kinds=kinds,
        to_missing=~np.isnan(values) * 2.0,
        weights=rng.integers(1, 4, n_rows),
        blocks=rng.integers(0, 30, n_rows) if uses_blocks else None,
    )


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize(
    ("n_features", "count", "uses_blocks"), [(30, 70, True), (200, 11, False), (2500, 9, True)]
)
def test_shared_sums_vote_as_the_brute_force(batch, n_features, count, uses_blocks):
    rng = np.random.default_rng(1)
    case, masks = mixed_case(rng, 70, n_features, uses_blocks), batch(rng, n_features, count)
    for k in (1, 3):
        votes, kernel = np.array([case.votes(mask, k) for mask in masks]), CpuKernel(case.scaled_fold(), k, 2)
        np.testing.assert_array_equal(kernel.predict(masks), votes.argmax(axis=2))
        np.testing.assert_allclose(kernel.probabilities(masks), votes / votes.sum(axis=2, keepdims=True))


@pytest.mark.parametrize("k", [1, 4])
def test_removing_a_huge_column_leaves_no_trace_of_it(k):
    rng = np.random.default_rng(2)
    values = rng.normal(size=(200, 40)) * np.where(np.arange(40) == 7, 1e12, 1)
    case, masks = Case(values, rng.integers(0, 3, 200), 130), backward(rng, 40, 40)
    np.testing.assert_array_equal(
        CpuKernel(case.scaled_fold(), k, 1).predict(masks)[7], case.expected(masks[7:8], k)[0]
    )


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("n_features", [60, 3000])
def test_close_calls_do_not_depend_on_the_batch_the_threads_or_the_budget(batch, n_features):
    """The distances differ by about the tie tolerance, where each order of summing would choose other rows."""
    rng = np.random.default_rng(3)
    signs = rng.choice([-1, 1], (250, n_features)) * (np.arange(250) < 180)[:, None]
    values = (signs + rng.normal(size=signs.shape) * 3e-6 * np.sqrt(n_features)) * rng.random(n_features)
    case, masks = Case(values, rng.integers(0, 4, 250), 180), batch(rng, n_features, 10)
    fold, targets = case.scaled_fold(), QueryTargets.of(case.labels[180:], np.full(70, 1 / 70))

    def scorers(n_threads):
        smooth = SmoothCpuKernel(fold, 5, n_threads)
        hard = [CpuKernel(fold, k, n_threads) for k in (1, 3)]
        return [
            hard[0].probabilities,
            hard[1].probabilities,
            hard[1].predict,
            lambda masks: smooth.losses(masks, targets),
        ]

    with memory_budget("1MB"):
        cramped = scorers(8)
    for score, other in zip(scorers(1), cramped, strict=True):
        alone = np.concatenate([score(mask[None]) for mask in masks])
        np.testing.assert_array_equal(score(masks), alone)
        np.testing.assert_array_equal(other(masks), alone)


@pytest.mark.parametrize(("n_train", "n_features"), [(17_000, 6), (2000, 30), (100, 400)])
def test_tall_and_wide_tables_vote_as_the_brute_force(n_train, n_features):
    rng, n_rows = np.random.default_rng(4), n_train + 70
    values = rng.integers(0, 40, (n_rows, n_features))
    case, masks = Case(values, rng.integers(0, 3, n_rows), n_train), backward(rng, n_features, 2)
    np.testing.assert_array_equal(CpuKernel(case.scaled_fold(), 5, 2).predict(masks), case.expected(masks, 5))

    distances = case.distances(masks[0])
    nearest = np.sort(distances, axis=1)[:, :12]
    least = nearest[:, :1]
    radius = RADIUS_FACTOR * (nearest - least).mean(axis=1, keepdims=True) + RELATIVE_FLOOR * least
    votes = np.maximum(0, 1 - (distances - least) / radius) ** 4 @ np.eye(3)[case.labels[:n_train]]
    shares = SmoothCpuKernel(case.scaled_fold(), 12, 2).probabilities(masks)[0]
    np.testing.assert_allclose(shares, votes / votes.sum(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("budget", [10**6, 10**7, 10**9])
def test_calls_cover_the_work_once_and_keep_to_the_budget(budget, monkeypatch):
    rng = np.random.default_rng(5)
    layout = lay_out(Case(rng.normal(size=(1700, 50)), rng.integers(0, 2, 1700), 1000).scaled_fold())
    covered, threads = np.zeros((150, len(layout.query_blocks)), int), []

    def serially(work, n_tasks, n_threads, *sizes):
        threads.append(n_threads)
        run_ranges(work, n_tasks, 1, *sizes)

    def work(rows, sharing, first_tile, stop_tile):
        covered[rows, first_tile:stop_tile] += 1
        assert threads[0] * (sharing.n_slots + 1) * layout.query_blocks[0].nbytes * 1000 <= budget

    monkeypatch.setattr(cpu, "run_ranges", serially)
    cpu.run_tiles(work, layout, np.ones((150, 50), bool), MAX_MASKS, 16, budget)
    assert (covered == 1).all()


def test_long_work_is_cut_into_short_calls():
    ranges = []
    run_ranges(lambda start, stop: ranges.append(range(start, stop)), 10_001, 2, max_tasks=10)
    assert sorted(task for each in ranges for task in each) == list(range(10_001))
    assert max(map(len, ranges)) <= 11
