import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs import GENESIS, Space
from jaxfs.searches.base import Stop
from jaxfs.searches.genesis import two_point_crossover, universal_sample

ask = jax.jit(lambda search, *arguments: search.ask(*arguments))
tell = jax.jit(lambda search, *arguments: search.tell(*arguments))
SPACE = Space.of(60)
NO_VARIATION = {"crossover_rate": 0, "mutation_rate": 0}


def after_first_generation(search, losses):
    proposal, state = ask(search, jax.random.key(1), search.init(jax.random.key(0), SPACE), SPACE)
    return tell(search, state, proposal, jnp.asarray(losses, jnp.float32), SPACE)


def copies(parents, genes):
    return (np.asarray(genes)[:, None] == np.asarray(parents)).all(axis=2).sum(axis=0)


def assert_rounds(counts, expected):
    assert counts.sum() == round(expected.sum())
    assert (np.floor(expected - 1e-4) <= counts).all()
    assert (counts <= np.ceil(expected + 1e-4)).all()


@given(st.lists(st.integers(1, 2**22), min_size=12, max_size=12), st.integers(0, 1000))
def test_universal_sampling_rounds_each_expectation_up_or_down(shares, seed):
    shares = np.array(shares, np.int32) * 16
    picks = jax.jit(universal_sample)(jax.random.key(seed), shares)
    assert_rounds(np.bincount(picks, minlength=12), shares / shares.mean())


@pytest.mark.parametrize("ranking", [False, True])
@pytest.mark.slow
def test_offspring_follow_scaled_losses_or_ranks(ranking):
    search = GENESIS(ranking=ranking, elitism=False, **NO_VARIATION)
    losses = np.random.default_rng(0).permutation(50) ** 2 / 2500
    state = after_first_generation(search, losses)
    baseline, rank = losses.max() * 1.0001, (-losses).argsort().argsort()
    expected = 0.75 + 0.5 * rank / 49 if ranking else (baseline - losses) / (baseline - losses.mean())
    counts = [
        copies(state.pool.genes, ask(search, jax.random.key(seed), state, SPACE)[0].genes)
        for seed in range(300)
    ]
    for each in counts:
        assert_rounds(each, expected)
    np.testing.assert_allclose(np.mean(counts, axis=0), expected, atol=0.1)


@pytest.mark.parametrize(("window", "worst"), [(2, 0.3), (0, 0.9)])
@pytest.mark.slow
def test_the_scaling_window_forgets_old_generations(window, worst):
    search = GENESIS(window=window, evaluate_all=True)
    state = after_first_generation(search, np.full(50, 0.9))
    for loss in (0.3, 0.2):
        proposal, state = ask(search, jax.random.key(0), state, SPACE)
        state = tell(search, state, proposal, jnp.full(50, loss), SPACE)
    assert state.pool.worst.max() == pytest.approx(worst * 1.0001)
    assert state.standing.trials == 150


def test_crossover_swaps_one_segment_and_marks_only_new_subsets():
    genes = np.repeat([[False], [True]] * 3, 6, axis=1)
    genes[3] = genes[2]
    children, crossed = jax.vmap(lambda key: two_point_crossover(key, genes, 2))(
        jax.random.split(jax.random.key(0), 500)
    )
    children = np.asarray(children)
    assert not crossed[:, 2:].any()
    assert (children[:, 2:] == genes[2:]).all()
    assert (children[:, 0] ^ children[:, 1]).all()
    np.testing.assert_array_equal(crossed[:, 0], children[:, 0].any(axis=1))
    segments = {tuple(np.flatnonzero(child)) for child in children[:, 0]} - {()}
    assert segments == {tuple(range(a, b)) for a in range(7) for b in range(a + 1, 7)} - {tuple(range(6))}


@pytest.mark.slow
def test_fifteen_pairs_cross_by_default_and_unchanged_rows_are_free():
    search = GENESIS(mutation_rate=0, elitism=False)
    losses = np.random.default_rng(0).random(50, np.float32)
    state = after_first_generation(search, losses)
    proposals = [ask(search, jax.random.key(seed), state, SPACE) for seed in range(10)]
    assert np.any([proposal.live for proposal, _ in proposals], axis=0).tolist() == [True] * 30 + [False] * 20
    proposal, bred = proposals[0]
    told = tell(search, bred, proposal, jnp.full(50, 7.0), SPACE)
    parent = (np.asarray(proposal.genes)[:, None] == np.asarray(state.pool.genes)).all(axis=2).argmax(axis=1)
    np.testing.assert_array_equal(told.pool.fitness, np.where(proposal.live, 7, losses[parent]))
    assert told.standing.trials == 50 + proposal.live.sum()


def test_a_redrawn_bit_flips_half_the_time_and_only_within_the_gap():
    search = GENESIS(mutation_rate=0.2, crossover_rate=0, generation_gap=0.8, elitism=False)
    state = after_first_generation(search, np.zeros(50))
    proposal, _ = ask(search, jax.random.key(0), state, SPACE)
    flips = (np.asarray(proposal.genes)[:, None] ^ np.asarray(state.pool.genes)).sum(axis=2).min(axis=1)
    assert flips[:40].mean() / 60 == pytest.approx(0.1, abs=0.02)
    np.testing.assert_array_equal(proposal.live, flips > 0)
    assert sorted(copies(state.pool.genes, proposal.genes[40:])) == [0] * 40 + [1] * 10


def test_elitism_puts_a_lost_best_in_the_last_row_without_a_trial():
    search, losses = GENESIS(mutation_rate=1.0), np.linspace(0.9, 0.25, 50)
    state = after_first_generation(search, losses)
    proposal, bred = ask(search, jax.random.key(0), state, SPACE)
    np.testing.assert_array_equal(proposal.genes[-1], state.pool.genes[losses.argmin()])
    assert proposal.live.tolist() == [True] * 49 + [False]
    assert bred.pool.fitness[-1] == 0.25


def run(search):
    def generation(state, key):
        return search.step(
            key, state, SPACE, lambda masks: (masks ^ (np.arange(60)[None] < 30)).mean(axis=1)
        ), None

    keys = jax.random.split(jax.random.key(1), 2000)
    return jax.lax.scan(generation, search.init(jax.random.key(0), SPACE), keys)[0]


@pytest.mark.slow
def test_each_stopping_rule():
    stalled = run(GENESIS(**NO_VARIATION)).standing
    assert (stalled.stop, stalled.generations, stalled.trials) == (Stop.STALLED, 3, 50)

    converged = run(GENESIS(max_spin=None))
    share = np.asarray(converged.pool.genes).mean(axis=0)
    assert converged.standing.stop == Stop.CONVERGED
    assert np.maximum(share, 1 - share).mean() > 0.99
    assert converged.standing.trials % 100 < 50

    spent = run(GENESIS(trials=60)).standing
    assert (spent.stop, spent.generations) == (Stop.TRIALS, 2)
    assert spent.trials > 60

    capped = run(GENESIS(max_spin=None, max_bias=None, max_generations=300)).standing
    assert (capped.stop, capped.generations) == (Stop.GENERATIONS, 300)
