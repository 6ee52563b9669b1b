import gc

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend

from jaxfs._utils.compiling import _MAX_KEPT, jit_recent


def count_executables(platform=None):
    gc.collect()
    return len(get_backend(platform).live_executables())


@pytest.mark.slow
def test_only_recent_shapes_keep_their_code_and_the_users_own_is_spared():
    traced = []

    def double(values, *, offset):
        traced.append(len(values))
        return 2 * values + offset

    ours, theirs = jit_recent(double), jax.jit(double)
    theirs(np.ones(100), offset=1)
    before = count_executables()
    for size in range(2, 2 + 3 * _MAX_KEPT):
        np.testing.assert_array_equal(ours(np.arange(size), offset=size), 2 * np.arange(size) + size)
        ours(np.arange(1), offset=0)  # This shape is in constant use, so it is never evicted.
    theirs(np.ones(100), offset=1)
    assert count_executables() - before == _MAX_KEPT
    assert sorted(traced) == [*range(1, 2 + 3 * _MAX_KEPT), 100]


def test_works_inside_other_transformations():
    square = jit_recent(lambda tree: tree["x"] ** 2)
    gradients = jax.jit(jax.vmap(jax.grad(square)))({"x": np.arange(3.0)})
    np.testing.assert_array_equal(gradients["x"], [0, 2, 4])
