"""Turns a fast look into predictions, by direct differences wherever it leaves the winner open."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int, UInt32

from jaxfs._utils.arrays import FIXED_POINT_BITS
from jaxfs.evaluators.neighbours.lanes import WORD, Lanes
from jaxfs.evaluators.neighbours.sighting import Sighting
from jaxfs.evaluators.neighbours.table import EXACT_BELOW, TIE_TOLERANCE, Kind

_MAX_VISITS = 2**15


class Visits(NamedTuple):
    """Each measures one lane for one open query of one mask. Those of a query share a ``slot``."""

    table: Int[Array, " visits"]
    lane: Int[Array, " visits"]
    query: Int[Array, " visits"]
    slot: Int[Array, " visits"]


def settle(
    lanes: Lanes,
    masks: Bool[Array, "tables masks features"],
    live: Bool[Array, "tables masks"],
    sighting: Sighting,
    *,
    k: int,
    n_classes: int,
    exact: bool,
    max_differences: int,
) -> Int[Array, "tables masks queries"]:
    """Each live mask's predictions."""
    lanes = jax.tree.map(jnp.asarray, lanes)
    _, n_lanes, depth, n_features = lanes.train.high.shape
    # The size follows from the tables alone, so the same code sums a distance in whatever batch it comes.
    n_visits = max(n_lanes, min(_MAX_VISITS, max_differences // (depth * n_features + n_classes)))

    shortlists = sighting.shortlists
    if sighting.tallies is None:
        likeliest, last_class = _class_range(lanes.classes, shortlists)
        is_open = likeliest != last_class
    else:
        likeliest, is_open = _read_tallies(lanes, sighting.tallies, k, exact)
    is_open &= live[..., None] & lanes.real_queries[:, None]
    counts = jnp.where(is_open, lax.population_count(shortlists).sum(axis=2, dtype=jnp.int32), 0).ravel()
    ends, visits = jnp.cumsum(counts), jnp.arange(n_visits, dtype=jnp.int32)

    def visit_some(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        start, predictions = carry
        case = jnp.searchsorted(ends, start + visits, side="right", method="scan_unrolled")
        case = case.clip(max=len(ends) - 1)
        # A query whose visits do not all fit waits for the next round.
        due = (start + visits < ends[-1]) & (ends[case] <= start + n_visits)
        nth = start + visits - (ends[case] - counts[case])
        slot = jnp.where(due, visits - nth, n_visits)  # a query's results gather at its first visit
        table, mask, query = jnp.unravel_index(case, predictions.shape)
        lane = _nth_lane(shortlists[table, mask, :, query], nth)

        voting = _find_voters(lanes, masks[table, mask], Visits(table, lane, query, slot), k, exact)
        weights = jnp.where(voting, lanes.weights[table, lane], 0).sum(axis=1, dtype=jnp.int32)
        votes = (
            jnp.zeros((n_visits, n_classes), jnp.int32)
            .at[slot, lanes.classes[table, lane]]
            .add(weights, mode="drop")
        )

        table = jnp.where(due & (nth == 0), table, len(predictions))
        predictions = predictions.at[table, mask, query].set(
            votes.argmax(axis=1).astype(jnp.int32), mode="drop"
        )
        return start + due.sum(dtype=jnp.int32), predictions

    return lax.while_loop(lambda carry: carry[0] < ends[-1], visit_some, (jnp.int32(0), likeliest))[1]


def _read_tallies(
    lanes: Lanes, tallies: Int[Array, "tables masks classes+1 queries"], k: int, exact: bool
) -> tuple[Int[Array, "tables masks queries"], Bool[Array, "tables masks queries"]]:
    """The leading class, and whether it could lose once all but the k lightest votes were withdrawn."""
    votes, certain = tallies[:, :, :-1], (tallies[:, :, -1] > 0) & exact
    leader = lax.argmax(votes, 2, jnp.int32)
    rivals = jnp.where(lax.broadcasted_iota(jnp.int32, votes.shape, 2) == leader[:, :, None], 0, votes)
    weights = jnp.asarray(lanes.weights)
    cap = 2**FIXED_POINT_BITS // k  # so that the product cannot overflow
    sure = k * weights.min(axis=(1, 2), where=weights > 0, initial=cap)
    doubtful, runner_up = votes.sum(axis=2, dtype=jnp.int32) - sure[:, None, None], rivals.max(axis=2)
    return leader, ~certain & (doubtful > 0) & (votes.max(axis=2) - runner_up <= doubtful)


def _class_range(
    classes: Int[Array, "tables lanes"], shortlists: UInt32[Array, "tables masks words queries"]
) -> tuple[Int[Array, "tables masks queries"], Int[Array, "tables masks queries"]]:
    """The classes of the first and the last shortlisted lane."""
    first = last = jnp.zeros_like(shortlists[:, :, 0], jnp.int32)
    words = list(enumerate(jnp.unstack(shortlists, axis=2)))
    for index, word in words:
        last = jnp.where(word > 0, (index + 1) * WORD - 1 - lax.clz(word).astype(jnp.int32), last)
    for index, word in reversed(words):
        first = jnp.where(
            word > 0, index * WORD + lax.population_count(~word & (word - 1)).astype(jnp.int32), first
        )
    tables = jnp.arange(len(classes))[:, None, None]
    return classes[tables, first], classes[tables, last]


def _nth_lane(words: UInt32[Array, "visits words"], nth: Int[Array, " visits"]) -> Int[Array, " visits"]:
    """The place of each row's n-th set bit, by bisection."""
    n_lanes, lane = words.shape[1] * WORD, jnp.zeros_like(nth)
    for power in reversed(range((n_lanes - 1).bit_length())):
        tried, n_below = lane + 2**power, jnp.zeros_like(nth)
        for index, word in enumerate(words.T):
            n_bits = (tried - index * WORD).clip(0, WORD).astype(jnp.uint32)
            n_below += lax.population_count(word << (WORD - n_bits)).astype(jnp.int32)
        lane = jnp.where((n_below <= nth) & (tried < n_lanes), tried, lane)
    return lane


def _find_voters(
    lanes: Lanes, masks: Bool[Array, "visits features"], visits: Visits, k: int, exact: bool
) -> Bool[Array, "visits depth"]:
    """The rows that vote, exactly as the contract defines them."""
    table, lane, query, slot = visits
    whole = ~(masks & ~lanes.whole[table]).any(axis=1)
    exact_below = jnp.where(whole, EXACT_BELOW * lanes.unit[table], 0)

    def choose(features: Array, among: Array) -> tuple[Array, Array]:
        distances = jnp.where(features[:, None], _terms(lanes, visits, exact), 0).sum(axis=2)
        limit = _kth_distance(jnp.where(among, distances, jnp.inf), slot, k)
        inexact = (limit >= exact_below) & (limit > 0)
        limit = jnp.where(inexact, limit * (1 + TIE_TOLERANCE), limit)
        return among & (distances <= limit[:, None]), inexact

    outside_block = lanes.train.blocks[table, lane] != lanes.queries.blocks[table, query][:, None]
    voting, inexact = choose(masks, (lanes.weights[table, lane] > 0) & outside_block)
    if exact:
        return voting
    n_voting = jax.ops.segment_sum(voting.sum(axis=1), slot, len(slot))[slot]
    tied = inexact & (n_voting > k) & (slot < len(slot))

    def choose_again() -> Array:
        terms, own = _terms(lanes, visits, exact), jnp.where(tied, slot, len(slot))  # the rest are dropped
        least = jax.ops.segment_min(jnp.where(voting[..., None], terms, jnp.inf).min(axis=1), own, len(slot))
        most = jax.ops.segment_max(jnp.where(voting[..., None], terms, 0).max(axis=1), own, len(slot))
        return jnp.where(tied[:, None], choose(masks & (least != most)[slot], voting)[0], voting)

    return lax.cond(tied.any(), choose_again, lambda: voting)


def _terms(lanes: Lanes, visits: Visits, exact: bool) -> Float32[Array, "visits depth features"]:
    """What each feature adds to each squared distance."""
    rows = jax.tree.map(lambda column: column[visits.table, visits.lane], lanes.train)
    own = jax.tree.map(lambda column: column[visits.table, visits.query][:, None], lanes.queries)
    differences = own.high - rows.high if exact else (own.high - rows.high) + (own.low - rows.low)
    terms = differences**2
    if rows.gaps.size:
        terms = jnp.where(jnp.isnan(own.high), rows.gaps, jnp.where(jnp.isnan(rows.high), own.gaps, terms))
    mismatches = jnp.where(differences == 0, 0, lanes.unit[visits.table][:, None, None])
    return jnp.where((lanes.kinds == Kind.NOMINAL.value)[None, None], mismatches, terms)


def _kth_distance(
    distances: Float32[Array, "visits depth"], slot: Int[Array, " visits"], k: int
) -> Float32[Array, " visits"]:
    """The k-th least distance over all the visits that share a slot."""

    def least_above(limit: Array) -> Array:
        least = jnp.where(distances > limit[:, None], distances, jnp.inf).min(axis=1)
        return jax.ops.segment_min(least, slot, len(slot))[slot]

    def widen(_: Array, limit: Array) -> Array:
        n_within = jax.ops.segment_sum((distances <= limit[:, None]).sum(axis=1), slot, len(slot))[slot]
        return jnp.where(n_within < k, least_above(limit), limit)

    nearest = least_above(jnp.full(len(slot), -1, jnp.float32))
    return nearest if k == 1 else lax.fori_loop(1, k, widen, nearest)
