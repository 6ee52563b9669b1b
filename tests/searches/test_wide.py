"""The shortcuts that searches take on wide tables change no result."""

import jax
import numpy as np
import pytest

from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.driver import drive
from jaxfs.engine.progress import ProgressBar
from jaxfs.engine.stepwise import StepwiseStepper
from jaxfs.evaluators.base import Objective
from jaxfs.searches.best_first import BestFirst
from jaxfs.searches.candidates import Flips
from jaxfs.searches.chc import CHC
from jaxfs.searches.sampling import choose, count_set
from jaxfs.searches.space import Space


def test_a_wide_choice_takes_the_lowest_priorities_of_one_draw():
    rng, sizes = np.random.default_rng(0), np.array([0, 1, 40, 127, 128, 129, 700, 1501, 90])
    candidates = np.stack([rng.permutation(1501) < size for size in sizes])
    candidates[1] = np.arange(1501) == 1500
    counts = np.stack([(sizes + 1) // 2, sizes * (np.arange(len(sizes)) % 2)]).astype(np.int32)
    keys = jax.random.split(jax.random.key(1))
    chosen = jax.jit(jax.vmap(choose, (0, None, 0)))(keys, candidates, counts)
    for key, own_counts, own in zip(keys, counts, chosen, strict=True):
        priorities = np.where(candidates, np.asarray(jax.random.bits(key, candidates.shape), int) // 2, 2**31)
        ranks = priorities.argsort(kind="stable").argsort()
        np.testing.assert_array_equal(own, ranks < own_counts[:, None])


@pytest.mark.parametrize("n_items", [5, 1056, 9001])
def test_set_bits_are_counted_at_any_width(n_items):
    bits = np.random.default_rng(2).random((3, n_items)) < [[0], [0.5], [1]]
    np.testing.assert_array_equal(jax.jit(count_set)(bits), bits.sum(axis=1))


def test_a_wide_generation_leaves_its_row_by_row_draws_off_a_gpu():
    search, space, key = CHC(), Space.of(5000, max_features=20), jax.random.key(0)
    step = jax.jit(lambda state: search.step(key, state, space, lambda masks: masks.mean(axis=1)))
    traced = step.trace(jax.eval_shape(search.init, key, space))
    on_cpu, on_gpu = (traced.lower(lowering_platforms=(each,)).as_text() for each in ("cpu", "cuda"))
    assert "stablehlo.scatter" in on_cpu
    assert "stablehlo.scatter" not in on_gpu


class CountingObjective(Objective):
    def __init__(self, weights):
        self.weights, self.n_scored = weights, 0

    def score(self, masks, validation=0):
        self.n_scored += len(masks)
        return masks @ self.weights + validation


def test_the_cache_tells_wide_masks_apart_by_any_bit():
    objective, masks = CountingObjective(np.arange(1.0, 2002)), np.eye(2001, dtype=bool)
    cache = ScoreCache(objective)
    for validation in (0, 0, 1):
        np.testing.assert_array_equal(cache.score(masks, validation), objective.weights + validation)
    assert objective.n_scored == 2 * 2001


@pytest.mark.parametrize("n_features", [1024, 1025, 5000])
def test_the_cache_scores_each_distinct_mask_once_whether_sparse_or_dense(n_features):
    rng = np.random.default_rng(n_features)
    sizes = np.r_[0:30, 0:30, n_features // 2, n_features]
    masks = rng.permuted(np.arange(n_features) < sizes[:, None], axis=1)
    masks = np.vstack([masks, masks ^ (np.arange(n_features) == n_features - 1), np.roll(masks, 64, axis=1)])
    objective = CountingObjective(rng.integers(2**30, size=n_features).astype(float))
    cache = ScoreCache(objective)
    for batch in [*np.array_split(masks, 7), np.asfortranarray(rng.permutation(masks)), masks[:0]]:
        np.testing.assert_array_equal(cache.score(batch), batch @ objective.weights)
    assert objective.n_scored == len({mask.tobytes() for mask in masks})


def test_best_first_does_not_build_each_child_that_ties_with_its_answer(monkeypatch):
    built, build = [], Flips.one
    monkeypatch.setattr(Flips, "one", lambda flips, row: built.append(row) or build(flips, row))
    objective = CountingObjective((np.arange(2000) == 3) * 0.9)
    standing, _ = drive(
        StepwiseStepper(BestFirst(), Space.of(2000), objective, 0), [], ProgressBar(False, None)
    )
    assert np.flatnonzero(standing.mask[0]).tolist() == [3]
    assert len(built) < 50
