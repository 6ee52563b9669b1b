"""The unrolled keys against JAX's own."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfs
from jaxfs.engine.threefry import UNROLLED
from jaxfs.searches.base import Stop
from jaxfs.searches.genetic import GeneticSearch, Proposal


def draws(generator, seed):
    key = jax.random.fold_in(jax.random.key(seed, impl=generator), seed // 3)
    keys = jax.random.split(key, (2, 3))
    return (
        jax.random.key_data(keys),
        jax.random.bits(keys[0, 1], (5, 7), jnp.uint32),
        jax.random.bits(keys[1, 0], (3,), jnp.uint8),
        jax.random.uniform(keys[1, 2]),
    )


@pytest.mark.parametrize("x64", [False, True])
def test_the_bits_are_those_of_jax(x64, enable_x64):
    seeds = np.append([0, 2**32 - 1], np.random.default_rng(0).integers(2**32, size=20)).astype(np.uint32)
    with enable_x64(x64):
        ours, theirs = (
            jax.jit(jax.vmap(draws, (None, 0)), static_argnums=0)(generator, seeds)
            for generator in (UNROLLED, "threefry2x32")
        )
    for own, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(own, expected, strict=True)


@dataclass(kw_only=True, eq=False, repr=False)
class PoissonDraws(GeneticSearch):
    population: int = 8
    trials: int = 80
    max_generations: int = 100
    size_penalty: float = 0.01

    def _start(self, genes, space):
        return genes

    def _breed(self, key, state, space):
        genes = space.repair(key, jax.random.poisson(key, 0.3, state.pool.shape) > 0)
        return Proposal(genes, jnp.ones(self.population, bool)), state.pool

    def _survive(self, state, proposal, fitness, trials):
        return proposal.genes, jnp.int32(Stop.RUNNING)


def test_a_search_of_your_own_may_use_any_distribution():
    y = np.arange(40) % 2
    X = np.column_stack([np.arange(40) // 20, y, np.arange(40) // 10])
    selector = jaxfs.FeatureSelector(PoissonDraws(), "consistency", random_state=0).fit(X, y)
    assert selector.support_.tolist() == [False, True, False]
