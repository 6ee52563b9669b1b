"""The unrolled keys against JAX's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxfs.kernels.threefry import UNROLLED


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
def test_the_bits_are_those_of_jax(x64):
    seeds = np.append([0, 2**32 - 1], np.random.default_rng(0).integers(2**32, size=20)).astype(np.uint32)
    with jax.enable_x64(x64):
        ours, theirs = (
            jax.jit(jax.vmap(draws, (None, 0)), static_argnums=0)(generator, seeds)
            for generator in (UNROLLED, "threefry2x32")
        )
    for own, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(own, expected, strict=True)
