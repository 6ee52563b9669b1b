"""Random choices in integer arithmetic, so that every device draws the same."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Bool, Int, PRNGKeyArray, Real, UInt32

# Up to this many items, comparing all pairs fuses into one small kernel and beats a sort.
_PAIRWISE_LIMIT = 256
_PAIRWISE_LIMIT_ON_CPU = 56  # for a whole population's bits at once

_WIDE = 1024  # with more items, a CPU does best to skip the rows and the items that need no draw
_FEW, _BLOCK = 128, 32


def whole_part(count: float) -> int:
    """Round down a product of shares, where 0.35 * 180 must give 63 although floats make it 62.99..."""
    return math.floor(count + 1e-9)


def count_set(bits: Bool[Array, "rows items"]) -> Int[Array, " rows"]:
    """Each row's number of set bits."""

    def plainly(bits: Array) -> Array:
        return bits.sum(axis=1, dtype=jnp.int32)

    def in_bytes(bits: Array) -> Array:
        """XLA's CPU back end would first write out every bit as four bytes."""
        blocks, rest = jnp.split(bits, [bits.shape[1] // _BLOCK * _BLOCK], axis=1)
        return plainly(blocks.reshape(len(bits), _BLOCK, -1).sum(axis=1, dtype=jnp.uint8)) + plainly(rest)

    return (
        lax.platform_dependent(bits, cpu=in_bytes, default=plainly)
        if bits.shape[1] > _WIDE
        else plainly(bits)
    )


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
    usual, n_items = partial(_choose_at_once, _PAIRWISE_LIMIT), candidates.shape[1]
    if n_items > _WIDE and candidates.size <= 2**32:
        on_cpu = _choose_by_row
    elif _PAIRWISE_LIMIT_ON_CPU < n_items <= _PAIRWISE_LIMIT:
        on_cpu = partial(_choose_at_once, _PAIRWISE_LIMIT_ON_CPU)
    else:  # every platform's branch is traced, so there are two only where they differ
        return usual(key, candidates, counts)
    return lax.platform_dependent(key, candidates, counts, cpu=on_cpu, default=usual)


def _choose_at_once(
    pairwise_limit: int, key: PRNGKeyArray, candidates: Bool[Array, "rows items"], counts: Int[Array, " rows"]
) -> Bool[Array, "rows items"]:
    tickets = _tickets(jax.random.bits(key, candidates.shape, jnp.uint32), candidates)
    least = _least_by_ranks if candidates.shape[1] <= pairwise_limit else _least_by_bisection
    return least(tickets, counts[:, None])


@sequential_vmap  # under a plain vmap, every row would take every branch
def _choose_by_row(
    key: PRNGKeyArray, candidates: Bool[Array, "rows items"], counts: Int[Array, " rows"]
) -> Bool[Array, "rows items"]:
    """The same choice, drawing only for the rows that pick any, and only for their candidates if those are few."""
    n_rows, n_items = candidates.shape

    def tickets_at(places: Int[Array, " places"], valid: Bool[Array, " places"], row: Array) -> Array:
        # Under Threefry, these are the bits that one draw of the whole matrix has at these places.
        cells = row.astype(jnp.uint32) * n_items + places.astype(jnp.uint32)
        words = jax.random.key_data(jax.vmap(partial(jax.random.fold_in, key))(cells))
        return _tickets(words[:, 0] ^ words[:, -1], valid)[None]

    def among_all(row: Array) -> Array:
        return _least_by_bisection(
            tickets_at(jnp.arange(n_items), candidates[row], row), counts[row, None, None]
        )[0]

    def among_few(row: Array) -> Array:
        places, valid = _first_places(candidates[row])
        picked = _least_by_ranks(tickets_at(places, valid, row), counts[row, None, None])[0]
        return jnp.zeros(n_items, bool).at[jnp.where(picked & valid, places, n_items)].set(True, mode="drop")

    def among_any(row: Array) -> Array:
        return lax.cond(count_set(candidates[row, None])[0] <= _FEW, among_few, among_all, row)

    def in_row(row: Array) -> Array:
        return lax.cond(counts[row] > 0, among_any, lambda row: jnp.zeros(n_items, bool), row)

    return lax.map(in_row, jnp.arange(n_rows, dtype=jnp.int32))


def _first_places(bits: Bool[Array, " items"]) -> tuple[Int[Array, " few"], Bool[Array, " few"]]:
    """Where the first few set bits are, and which of those exist. Blocks spare a running sum over all items."""
    blocks = jnp.pad(bits, (0, -len(bits) % _BLOCK)).reshape(-1, _BLOCK)
    sizes, wanted = blocks.sum(axis=1, dtype=jnp.int32), jnp.arange(_FEW, dtype=jnp.int32)
    ends = sizes.cumsum()
    block = jnp.searchsorted(ends, wanted, side="right").clip(max=len(blocks) - 1)
    nth = wanted - (ends - sizes)[block]
    within = (blocks[block].cumsum(axis=1, dtype=jnp.int32) <= nth[:, None]).sum(axis=1, dtype=jnp.int32)
    return block * _BLOCK + within, wanted < ends[-1]


def _tickets(bits: UInt32[Array, "*shape"], candidates: Bool[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    return jnp.where(candidates, bits >> 1, jnp.uint32(2**31))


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
        return jnp.where(
            (tickets < raised).sum(axis=1, keepdims=True, dtype=jnp.int32) < counts, raised, last
        )

    last = lax.fori_loop(jnp.int32(0), jnp.int32(31), refine, jnp.zeros(counts.shape, jnp.uint32))
    sure, tied = tickets < last, tickets == last
    n_left = counts - sure.sum(axis=1, keepdims=True, dtype=jnp.int32)
    return sure | tied & (tied.cumsum(axis=1, dtype=jnp.int32) <= n_left)
