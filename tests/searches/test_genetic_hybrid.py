import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxfs.searches.genetic_hybrid import GeneticHybrid
from jaxfs.searches.space import Space

RANKING = np.random.default_rng(0).permutation(40).astype(float)
ORDER = np.argsort(-RANKING)


def test_the_first_population_follows_the_ranking_within_the_shortlist():
    search = GeneticHybrid(shortlist=8, population=200)
    whole = Space.of(40, max_features=7, include=[ORDER[-1]], exclude=[ORDER[0]])
    space = search.limit(whole, RANKING)
    masks = np.asarray(space.expand(jax.jit(search.init)(jax.random.key(0), space).pool.genes))[:, ORDER]
    assert np.flatnonzero(masks.any(axis=0)).tolist() == [*range(1, 9), 39]
    assert masks[:, -1].all()
    assert masks.sum(axis=1).max() == 7
    for size in range(7):
        assert np.flatnonzero(masks[size]).tolist() == [*range(1, size + 1), 39]
    assert (np.diff(masks[:, [1, 4, 8]].mean(axis=0)) < -0.15).all()


def test_the_shortlist_grows_to_the_least_size():
    space = GeneticHybrid(shortlist=2).limit(Space.of(40, min_features=5), RANKING)
    assert set(np.flatnonzero(space.free)) == set(ORDER[:5])


@pytest.mark.slow
def test_a_compiled_run_drops_features_that_gain_less_than_they_cost():
    search, gains = GeneticHybrid(), np.full(40, 1e-4, np.float32)
    gains[ORDER[[2, 9]]] = 0.3
    space = search.limit(Space.of(40), RANKING)

    def generation(state, key):
        return search.step(key, state, space, lambda masks: 1 - jnp.where(masks, gains, 0).sum(axis=1)), None

    keys = jax.random.split(jax.random.key(0), 100)
    state, _ = jax.lax.scan(generation, search.init(keys[0], space), keys[1:])
    assert set(np.flatnonzero(state.standing.mask)) == set(ORDER[[2, 9]])
