"""The shortcuts that searches take on wide tables change no result."""

import jax
import numpy as np

from jaxfs.searches.sampling import choose


def test_a_wide_choice_takes_the_least_tickets_of_one_draw():
    rng, sizes = np.random.default_rng(0), np.array([0, 1, 40, 127, 128, 129, 700, 1501, 90])
    candidates = np.stack([rng.permutation(1501) < size for size in sizes])
    candidates[1] = np.arange(1501) == 1500
    counts = np.stack([(sizes + 1) // 2, sizes * (np.arange(len(sizes)) % 2)]).astype(np.int32)
    keys = jax.random.split(jax.random.key(1))
    chosen = jax.jit(jax.vmap(choose, (0, None, 0)))(keys, candidates, counts)
    for key, own_counts, own in zip(keys, counts, chosen, strict=True):
        tickets = np.where(candidates, np.asarray(jax.random.bits(key, candidates.shape), int) // 2, 2**31)
        ranks = tickets.argsort(kind="stable").argsort()
        np.testing.assert_array_equal(own, ranks < own_counts[:, None])
