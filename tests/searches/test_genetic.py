"""``init``, ``ask``, ``tell`` and ``step``, as a JAX user calls them."""

import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs import CHC, GENESIS, Space
from jaxfs.searches.sampling import ascending_order, choose

N_FEATURES = 12
COUPLINGS = np.random.default_rng(0).integers(-8, 9, (N_FEATURES, N_FEATURES)) / 64
EVERY_SUBSET = np.array(list(itertools.product([False, True], repeat=N_FEATURES)))[1:]
UNSTOPPED = {"max_spin": None, "max_bias": None, "mutation_rate": 0.05}


def rugged_loss(masks):
    return ((masks[:, :, None] & masks[:, None]).astype(np.float32) * COUPLINGS[None].astype(np.float32)).sum(
        axis=(1, 2)
    )


def evolve(search, space, key):
    def generation(state, key):
        return search.step(key, state, space, rugged_loss), None

    first, *_ = keys = jax.random.split(key, 300)
    return jax.lax.scan(generation, search.init(first, space), keys[1:])[0].standing


@pytest.mark.parametrize(
    ("search", "limits"),
    [
        (CHC(), {}),
        (GENESIS(**UNSTOPPED), {}),
        (CHC(size_penalty=2.0), {}),
        (GENESIS(**UNSTOPPED), {"min_features": 4, "max_features": 4, "include": [0], "exclude": [5]}),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_vmapped_runs_reach_the_exhaustive_optimum(search, limits):
    sizes = EVERY_SUBSET.sum(axis=1)
    allowed = (sizes == 4) & EVERY_SUBSET[:, 0] & ~EVERY_SUBSET[:, 5] if limits else sizes > 0
    optimum = (rugged_loss(EVERY_SUBSET) + search.size_penalty * sizes / N_FEATURES)[allowed].min()
    with jax.numpy_rank_promotion("raise"):
        found = jax.jit(jax.vmap(evolve, (None, None, 0)))(
            search, Space.of(N_FEATURES, **limits), jax.random.split(jax.random.key(0), 4)
        )
    masks = np.asarray(found.mask)
    np.testing.assert_array_equal(found.loss, rugged_loss(masks))
    np.testing.assert_allclose(found.loss + search.size_penalty * masks.mean(axis=1), optimum, atol=1e-6)


def test_a_new_budget_compiles_nothing_and_a_changed_setting_is_never_stale():
    chex.clear_trace_counter()
    start = jax.jit(chex.assert_max_traces(lambda search: search.init(jax.random.key(0), Space.of(5)), n=2))
    search = CHC(population=4)
    start(search)
    start(search.set_params(trials=77))
    assert start(search.set_params(population=6)).pool.genes.shape == (6, 5)


@pytest.mark.parametrize("search", [CHC(population=6), GENESIS(population=6)], ids=repr)
@pytest.mark.slow
def test_a_nan_loss_never_wins(search):
    space, key = Space.of(N_FEATURES), jax.random.key(0)
    step = jax.jit(
        lambda key, state: search.step(
            key, state, space, lambda masks: jnp.where(masks[:, 0], jnp.nan, masks.mean(axis=1))
        )
    )
    state = search.init(key, space)
    for each in jax.random.split(key, 20):
        state = step(each, state)
    assert not state.standing.mask[0]
    assert np.isfinite(state.standing.loss)


@pytest.mark.parametrize("n_items", [9, 300])
@given(seed=st.integers(0, 10_000))
def test_choose_picks_an_exact_count_of_the_candidates(n_items, seed):
    rng = np.random.default_rng(seed)
    candidates = rng.random((8, n_items)) < rng.random((8, 1))
    counts = rng.integers(0, candidates.sum(axis=1) + 1)
    chosen = np.asarray(jax.jit(choose)(jax.random.key(seed), candidates, counts))
    np.testing.assert_array_equal(chosen.sum(axis=1), counts)
    assert not (chosen & ~candidates).any()


@pytest.mark.parametrize("n_items", [9, 300])
def test_choose_is_uniform_and_ordering_is_stable(n_items):
    chosen = choose(jax.random.key(0), np.ones((2000, n_items), bool), np.full(2000, n_items // 3))
    np.testing.assert_allclose(chosen.mean(axis=0), 1 / 3, atol=0.05)
    values = np.random.default_rng(0).integers(0, 4, n_items)
    np.testing.assert_array_equal(ascending_order(jnp.asarray(values)), np.argsort(values, kind="stable"))
