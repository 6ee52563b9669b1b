"""Random choices in integer arithmetic, so that every device draws the same."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PRNGKeyArray, Real, UInt32

# Up to this many items, comparing all pairs fuses into one small kernel and beats a sort.
_PAIRWISE_LIMIT = 256
_PAIRWISE_LIMIT_ON_CPU = 56  # for a whole population's bits at once


def whole_part(count: float) -> int:
    """Round down a product of shares, where 0.35 * 180 must give 63 although floats make it 62.99..."""
    return math.floor(count + 1e-9)


def ranks(values: Real[Array, "*batch items"]) -> Int[Array, "*batch items"]:
    """Each item's place in a stable ascending sort."""
    n_items = values.shape[-1]
    if n_items > _PAIRWISE_LIMIT:
        return jnp.argsort(jnp.argsort(values)).astype(jnp.int32)
    own, other = values[..., :, None], values[..., None, :]
    earlier = jnp.broadcast_to(jnp.tri(n_items, k=-1, dtype=bool), (*values.shape, n_items))
    return jnp.where(earlier, other <= own, other < own).sum(axis=-1, dtype=jnp.int32)


def ascending_order(values: Real[Array, " items"]) -> Int[Array, " items"]:
    """A stable argsort."""
    if len(values) > _PAIRWISE_LIMIT:
        return jnp.argsort(values).astype(jnp.int32)
    places = jnp.arange(len(values), dtype=jnp.int32)
    return jnp.where(ranks(values)[None] == places[:, None], places[None], 0).sum(axis=1, dtype=jnp.int32)


def permutation(key: PRNGKeyArray, count: int) -> Int[Array, " count"]:
    return ranks(jax.random.bits(key, (count,), jnp.uint32))


def choose(
    key: PRNGKeyArray, candidates: Bool[Array, "rows items"], counts: Int[Array, " rows"]
) -> Bool[Array, "rows items"]:
    """Pick exactly ``counts`` of each row's candidates, uniformly."""
    tickets = jnp.where(
        candidates, jax.random.bits(key, candidates.shape, jnp.uint32) >> 1, jnp.uint32(2**31)
    )
    on_cpu, elsewhere = (
        _least_by_ranks if candidates.shape[1] <= limit else _least_by_bisection
        for limit in (_PAIRWISE_LIMIT_ON_CPU, _PAIRWISE_LIMIT)
    )
    return lax.platform_dependent(tickets, counts[:, None], cpu=on_cpu, default=elsewhere)


def _least_by_ranks(
    tickets: UInt32[Array, "rows items"], counts: Int[Array, "rows 1"]
) -> Bool[Array, "rows items"]:
    return ranks(tickets) < counts


def _least_by_bisection(
    tickets: UInt32[Array, "rows items"], counts: Int[Array, "rows 1"]
) -> Bool[Array, "rows items"]:
    """The same choice, by finding the last winning ticket bit by bit. It costs far less than a sort."""

    def refine(step: Array, last: Array) -> Array:
        raised = last | jnp.uint32(2**30) >> step.astype(jnp.uint32)
        return jnp.where((tickets < raised).sum(axis=1, keepdims=True) < counts, raised, last)

    last = lax.fori_loop(jnp.int32(0), jnp.int32(31), refine, jnp.zeros(counts.shape, jnp.uint32))
    sure, tied = tickets < last, tickets == last
    return sure | tied & (tied.cumsum(axis=1) <= counts - sure.sum(axis=1, keepdims=True))
