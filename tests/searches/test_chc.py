import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxfs import CHC, Space
from jaxfs.searches.base import Stop
from jaxfs.searches.chc import CHCPool

ask = jax.jit(lambda search, *arguments: search.ask(*arguments))
tell = jax.jit(lambda search, *arguments: search.tell(*arguments))


def under_way(search, genes, fitness, threshold):
    """A run after its first generation, with this population."""
    space = Space.of(genes.shape[1])
    state = search.init(jax.random.key(0), space)
    pool = CHCPool(jnp.asarray(genes), jnp.asarray(fitness, jnp.float32), jnp.int32(threshold))
    standing = state.standing._replace(generations=jnp.int32(1), trials=jnp.int32(len(genes)))
    return state._replace(pool=pool, standing=standing), space


def two_parents(n_genes, distance):
    genes = np.ones((2, n_genes), bool)
    genes[0, :distance:2] = genes[1, 1:distance:2] = False
    return genes


@pytest.mark.parametrize("n_genes", [36, 300])
@pytest.mark.parametrize("distance", [2, 7, 30])
def test_hux_swaps_exactly_half_of_the_differing_bits(n_genes, distance):
    search, parents = CHC(population=2), two_parents(n_genes, distance)
    state, space = under_way(search, parents, [0, 0], threshold=0)
    for seed in range(10):
        proposal, _ = ask(search, jax.random.key(seed), state, space)
        children = np.asarray(proposal.genes)
        assert proposal.live.all()
        np.testing.assert_array_equal(children.sum(axis=0), parents.sum(axis=0))
        assert sorted((children[0] ^ parents).sum(axis=1)) == [distance // 2, distance - distance // 2]


@pytest.mark.parametrize(
    ("mating", "distance", "mates"),
    [("half", 11, False), ("half", 12, True), ("full", 5, False), ("full", 6, True)],
)
def test_only_parents_beyond_the_threshold_mate_and_cost_trials(mating, distance, mates):
    search = CHC(population=2, mating=mating)
    state, space = under_way(search, two_parents(36, distance), [0.5, 0.5], threshold=5)
    proposal, state = ask(search, jax.random.key(0), state, space)
    state = tell(search, state, proposal, jnp.zeros(2), space)
    assert state.standing.trials == (4 if mates else 2)
    assert state.pool.threshold == (5 if mates else 4)


@pytest.mark.parametrize("children_win_ties", [False, True])
def test_ties_in_survival(children_win_ties):
    search, parents = CHC(population=2, children_win_ties=children_win_ties), two_parents(36, 20)
    state, space = under_way(search, parents, [0.5, 0.5], threshold=3)
    proposal, state = ask(search, jax.random.key(0), state, space)
    state = tell(search, state, proposal, jnp.full(2, 0.5), space)
    np.testing.assert_array_equal(state.pool.genes, proposal.genes if children_win_ties else parents)
    assert state.pool.threshold == (3 if children_win_ties else 2)


def test_the_best_of_parents_and_children_survive_and_an_odd_one_out_has_no_child():
    rng, search = np.random.default_rng(0), CHC(population=9)
    fitness, losses = np.sort(rng.random(9, np.float32)), rng.random(9, np.float32)
    state, space = under_way(search, rng.random((9, 36)) < 0.5, fitness, threshold=0)
    proposal, state = ask(search, jax.random.key(0), state, space)
    assert proposal.live.tolist() == [True] * 8 + [False]
    state = tell(search, state, proposal, losses, space)
    np.testing.assert_array_equal(state.pool.fitness, np.sort([*fitness, *losses[:8]])[:9])


@pytest.mark.parametrize(("n_genes", "n_flips", "threshold"), [(36, 12, 8), (180, 63, 40), (2, 1, 0)])
def test_a_restart_keeps_the_best_and_flips_an_exact_count_in_its_copies(n_genes, n_flips, threshold):
    search, genes = CHC(population=9), np.random.default_rng(0).random((9, n_genes)) < 0.5
    genes[0, :2] = True
    state, space = under_way(search, genes, np.arange(9) / 16, threshold=-1)
    proposal, state = ask(search, jax.random.key(0), state, space)
    assert proposal.live.tolist() == [False] + [True] * 8
    assert (np.asarray(proposal.genes[1:]) ^ genes[0]).sum(axis=1).tolist() == [n_flips] * 8
    state = tell(search, state, proposal, jnp.ones(9), space)
    np.testing.assert_array_equal(state.pool.genes, [genes[0], *proposal.genes[1:]])
    assert state.pool.threshold == threshold


@pytest.mark.parametrize("trials", [3, 9, 101])
def test_the_budget_is_met_exactly_and_a_stopped_run_no_longer_changes(trials):
    search, space = CHC(population=9, trials=trials), Space.of(36)
    state, n_scored = search.init(jax.random.key(0), space), 0
    assert state.pool.threshold == 9
    for generation in range(80):
        proposal, state = ask(search, jax.random.key(generation), state, space)
        state = tell(search, state, proposal, proposal.genes.mean(axis=1), space)
        n_scored += proposal.live.sum()
    assert (n_scored, state.standing.trials, state.standing.stop) == (trials, trials, Stop.TRIALS)
    assert state.standing.generations < 80
