"""Random choices in integer arithmetic, so that every device draws the same.

``choose`` gives each candidate a random priority, and picks those with the lowest. Its several methods all
make the same choice, and differ only in speed.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Bool, Int, PRNGKeyArray, Real, UInt32

# Up to this many items, comparing all pairs fuses into one small kernel and beats a sort.
_PAIRWISE_LIMIT = 256
_PAIRWISE_LIMIT_ON_CPU = 56  # A CPU's limit is lower when it ranks every row of a population at once.

_WIDE = 1024  # With more items than this, a CPU gains by skipping the rows and items that need no draw.
_FEW = 128  # A row with at most this many candidates draws for those alone.
_CHUNK = 32


def whole_part(count: float) -> int:
    """Round down, allowing for floating-point error: 0.35 * 180 must give 63, although it computes as 62.99..."""
    return math.floor(count + 1e-9)


def count_set(bits: Bool[Array, "rows items"]) -> Int[Array, " rows"]:
    """Each row's number of set bits."""

    def directly(bits: Array) -> Array:
        return bits.sum(axis=1, dtype=jnp.int32)

    def in_bytes(bits: Array) -> Array:
        """Sum in 8 bits first, which speeds up a genetic search on a wide table.

        In a direct sum, XLA's CPU back end would first write out every bit as a 32-bit integer.
        """
        chunks, rest = jnp.split(bits, [bits.shape[1] // _CHUNK * _CHUNK], axis=1)
        return directly(chunks.reshape(len(bits), _CHUNK, -1).sum(axis=1, dtype=jnp.uint8)) + directly(rest)

    return (
        lax.platform_dependent(bits, cpu=in_bytes, default=directly)
        if bits.shape[1] > _WIDE
        else directly(bits)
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
    """Pick exactly ``counts[row]`` of each row's candidates, uniformly at random."""
    usual, n_items = partial(_choose_at_once, _PAIRWISE_LIMIT), candidates.shape[1]
    if n_items > _WIDE and candidates.size <= 2**32:
        on_cpu = _choose_by_row
    elif _PAIRWISE_LIMIT_ON_CPU < n_items <= _PAIRWISE_LIMIT:
        on_cpu = partial(_choose_at_once, _PAIRWISE_LIMIT_ON_CPU)
    else:  # ``platform_dependent`` traces both branches, so avoid it where they would be the same.
        return usual(key, candidates, counts)
    return lax.platform_dependent(key, candidates, counts, cpu=on_cpu, default=usual)


def _choose_at_once(
    pairwise_limit: int, key: PRNGKeyArray, candidates: Bool[Array, "rows items"], counts: Int[Array, " rows"]
) -> Bool[Array, "rows items"]:
    priorities = _priorities(jax.random.bits(key, candidates.shape, jnp.uint32), candidates)
    least = _least_by_ranks if candidates.shape[1] <= pairwise_limit else _least_by_bisection
    return least(priorities, counts[:, None])


@sequential_vmap  # Under a plain ``vmap``, every row would take every branch.
def _choose_by_row(
    key: PRNGKeyArray, candidates: Bool[Array, "rows items"], counts: Int[Array, " rows"]
) -> Bool[Array, "rows items"]:
    """Make the same choice as ``_choose_at_once`` with far fewer random draws.

    It skips the rows that pick nothing, and in a row with few candidates it draws for those alone. On a wide
    table most rows are of these kinds, and drawing for every gene would take most of CHC's time on a CPU.
    """
    n_rows, n_items = candidates.shape

    def priorities_at(places: Int[Array, " places"], valid: Bool[Array, " places"], row: Array) -> Array:
        # With Threefry keys, these are the bits that one draw of the whole matrix would have at these places.
        cells = row.astype(jnp.uint32) * n_items + places.astype(jnp.uint32)
        words = jax.random.key_data(jax.vmap(partial(jax.random.fold_in, key))(cells))
        return _priorities(words[:, 0] ^ words[:, -1], valid)[None]

    def among_all(row: Array) -> Array:
        return _least_by_bisection(
            priorities_at(jnp.arange(n_items), candidates[row], row), counts[row, None, None]
        )[0]

    def among_few(row: Array) -> Array:
        places, valid = _first_places(candidates[row])
        picked = _least_by_ranks(priorities_at(places, valid, row), counts[row, None, None])[0]
        return jnp.zeros(n_items, bool).at[jnp.where(picked & valid, places, n_items)].set(True, mode="drop")

    def among_any(row: Array) -> Array:
        return lax.cond(count_set(candidates[row, None])[0] <= _FEW, among_few, among_all, row)

    def in_row(row: Array) -> Array:
        return lax.cond(counts[row] > 0, among_any, lambda row: jnp.zeros(n_items, bool), row)

    return lax.map(in_row, jnp.arange(n_rows, dtype=jnp.int32))


def _first_places(bits: Bool[Array, " items"]) -> tuple[Int[Array, " few"], Bool[Array, " few"]]:
    """The positions of the first ``_FEW`` set bits, and flags for which of those exist.

    Counting by chunks avoids a cumulative sum over the whole row, which would use up much of what
    ``_choose_by_row`` saves.
    """
    chunks = jnp.pad(bits, (0, -len(bits) % _CHUNK)).reshape(-1, _CHUNK)
    sizes, wanted = chunks.sum(axis=1, dtype=jnp.int32), jnp.arange(_FEW, dtype=jnp.int32)
    ends = sizes.cumsum()
    chunk = jnp.searchsorted(ends, wanted, side="right").clip(max=len(chunks) - 1)
    nth = wanted - (ends - sizes)[chunk]
    within = (chunks[chunk].cumsum(axis=1, dtype=jnp.int32) <= nth[:, None]).sum(axis=1, dtype=jnp.int32)
    return chunk * _CHUNK + within, wanted < ends[-1]


def _priorities(bits: UInt32[Array, "*shape"], candidates: Bool[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """A 31-bit priority for each candidate. Other items get a higher number, so they are never picked."""
    return jnp.where(candidates, bits >> 1, jnp.uint32(2**31))


def _least_by_ranks(
    priorities: UInt32[Array, "rows items"], counts: Int[Array, "rows 1"]
) -> Bool[Array, "rows items"]:
    return ranks(priorities) < counts


def _least_by_bisection(
    priorities: UInt32[Array, "rows items"], counts: Int[Array, "rows 1"]
) -> Bool[Array, "rows items"]:
    """Do as ``_least_by_ranks``, by finding the highest winning priority bit by bit. It is faster than a sort."""

    def refine(step: Array, last: Array) -> Array:
        raised = last | jnp.uint32(2**30) >> step.astype(jnp.uint32)
        return jnp.where(
            (priorities < raised).sum(axis=1, keepdims=True, dtype=jnp.int32) < counts, raised, last
        )

    last = lax.fori_loop(jnp.int32(0), jnp.int32(31), refine, jnp.zeros(counts.shape, jnp.uint32))
    sure, tied = priorities < last, priorities == last
    n_left = counts - sure.sum(axis=1, keepdims=True, dtype=jnp.int32)
    return sure | tied & (tied.cumsum(axis=1, dtype=jnp.int32) <= n_left)
