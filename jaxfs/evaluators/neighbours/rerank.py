"""Exact reranking on an accelerator: turns the candidates of the approximate pass into predictions.

A query is *ambiguous* if its candidates do not decide the winner. Only those queries are measured again, by
direct differences, and only against the buckets that hold a candidate.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int, UInt32

from jaxfs._utils.arrays import FIXED_POINT_BITS
from jaxfs.evaluators.neighbours.buckets import WORD_BITS, BucketedFolds
from jaxfs.evaluators.neighbours.candidates import NeighbourCandidates
from jaxfs.evaluators.neighbours.scaled_fold import EXACT_BELOW, TIE_TOLERANCE, Kind

_MAX_SCANS = 2**15


class BucketScans(NamedTuple):
    """A batch of scans. A scan measures the distances from one ambiguous query to one bucket, under one mask.

    Attributes:
        segment: An id for segmented reductions, which all the scans of one query and mask share.
    """

    fold: Int[Array, " scans"]
    bucket: Int[Array, " scans"]
    query: Int[Array, " scans"]
    segment: Int[Array, " scans"]


def rerank_exactly(
    bucketed: BucketedFolds,
    masks: Bool[Array, "folds masks features"],
    live: Bool[Array, "folds masks"],
    candidates: NeighbourCandidates,
    *,
    k: int,
    n_classes: int,
    exact: bool,
    max_differences: int,
) -> Int[Array, "folds masks queries"]:
    """Predict each query's class under each live mask, holding about ``max_differences`` values at a time."""
    bucketed = jax.tree.map(jnp.asarray, bucketed)
    _, n_buckets, depth, n_features = bucketed.train.high.shape
    # The batch size does not depend on the masks, so a distance is always summed by the same compiled code.
    n_scans = max(n_buckets, min(_MAX_SCANS, max_differences // (depth * n_features + n_classes)))

    bitmaps = candidates.bitmaps
    if candidates.tallies is None:
        likeliest, last_class = _class_range(bucketed.classes, bitmaps)
        ambiguous = likeliest != last_class
    else:
        likeliest, ambiguous = _read_tallies(bucketed, candidates.tallies, k, exact)
    ambiguous &= live[..., None] & bucketed.real_queries[:, None]
    counts = jnp.where(ambiguous, lax.population_count(bitmaps).sum(axis=2, dtype=jnp.int32), 0).ravel()
    ends, scans = jnp.cumsum(counts), jnp.arange(n_scans, dtype=jnp.int32)

    def scan_batch(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        start, predictions = carry
        owner = jnp.searchsorted(ends, start + scans, side="right", method="scan_unrolled")
        owner = owner.clip(max=len(ends) - 1)
        # A query whose scans do not all fit waits for the next batch.
        in_batch = (start + scans < ends[-1]) & (ends[owner] <= start + n_scans)
        nth = start + scans - (ends[owner] - counts[owner])
        # A query's segment is the index of its first scan. An index that is out of range is dropped.
        segment = jnp.where(in_batch, scans - nth, n_scans)
        fold, mask, query = jnp.unravel_index(owner, predictions.shape)
        bucket = _nth_bucket(bitmaps[fold, mask, :, query], nth)

        voting = _find_voters(
            bucketed, masks[fold, mask], BucketScans(fold, bucket, query, segment), k, exact
        )
        weights = jnp.where(voting, bucketed.weights[fold, bucket], 0).sum(axis=1, dtype=jnp.int32)
        votes = (
            jnp.zeros((n_scans, n_classes), jnp.int32)
            .at[segment, bucketed.classes[fold, bucket]]
            .add(weights, mode="drop")
        )

        fold = jnp.where(in_batch & (nth == 0), fold, len(predictions))
        predictions = predictions.at[fold, mask, query].set(
            votes.argmax(axis=1).astype(jnp.int32), mode="drop"
        )
        return start + in_batch.sum(dtype=jnp.int32), predictions

    return lax.while_loop(lambda carry: carry[0] < ends[-1], scan_batch, (jnp.int32(0), likeliest))[1]


def _read_tallies(
    bucketed: BucketedFolds, tallies: Int[Array, "folds masks classes+1 queries"], k: int, exact: bool
) -> tuple[Int[Array, "folds masks queries"], Bool[Array, "folds masks queries"]]:
    """The leading class of each query, and whether the query is ambiguous.

    At least k candidates truly vote, and they weigh at least k times the smallest weight. The leader is safe
    if its margin exceeds all the remaining weight.
    """
    votes, certain = tallies[:, :, :-1], (tallies[:, :, -1] > 0) & exact
    leader = lax.argmax(votes, 2, jnp.int32)
    rivals = jnp.where(lax.broadcasted_iota(jnp.int32, votes.shape, 2) == leader[:, :, None], 0, votes)
    weights = jnp.asarray(bucketed.weights)
    cap = 2**FIXED_POINT_BITS // k  # This keeps the sure weight from overflowing.
    sure_weight = k * weights.min(axis=(1, 2), where=weights > 0, initial=cap)
    doubtful, runner_up = votes.sum(axis=2, dtype=jnp.int32) - sure_weight[:, None, None], rivals.max(axis=2)
    return leader, ~certain & (doubtful > 0) & (votes.max(axis=2) - runner_up <= doubtful)


def _class_range(
    classes: Int[Array, "folds buckets"], bitmaps: UInt32[Array, "folds masks words queries"]
) -> tuple[Int[Array, "folds masks queries"], Int[Array, "folds masks queries"]]:
    """The classes of the first and the last bucket that hold a candidate."""
    first = last = jnp.zeros_like(bitmaps[:, :, 0], jnp.int32)
    words = list(enumerate(jnp.unstack(bitmaps, axis=2)))
    for index, word in words:
        last = jnp.where(word > 0, (index + 1) * WORD_BITS - 1 - lax.clz(word).astype(jnp.int32), last)
    for index, word in reversed(words):
        first = jnp.where(
            word > 0, index * WORD_BITS + lax.population_count(~word & (word - 1)).astype(jnp.int32), first
        )
    folds = jnp.arange(len(classes))[:, None, None]
    return classes[folds, first], classes[folds, last]


def _nth_bucket(words: UInt32[Array, "scans words"], nth: Int[Array, " scans"]) -> Int[Array, " scans"]:
    """The position of the n-th set bit in each bitmap, found by bisection."""
    n_buckets, bucket = words.shape[1] * WORD_BITS, jnp.zeros_like(nth)
    for power in reversed(range((n_buckets - 1).bit_length())):
        tried, n_below = bucket + 2**power, jnp.zeros_like(nth)
        for index, word in enumerate(words.T):
            n_bits = (tried - index * WORD_BITS).clip(0, WORD_BITS).astype(jnp.uint32)
            n_below += lax.population_count(word << (WORD_BITS - n_bits)).astype(jnp.int32)
        bucket = jnp.where((n_below <= nth) & (tried < n_buckets), tried, bucket)
    return bucket


def _find_voters(
    bucketed: BucketedFolds, masks: Bool[Array, "scans features"], scans: BucketScans, k: int, exact: bool
) -> Bool[Array, "scans depth"]:
    """Which rows of each scanned bucket vote, exactly as ``scaled_fold.py`` defines it."""
    fold, bucket, query, segment = scans
    whole = ~(masks & ~bucketed.whole[fold]).any(axis=1)
    exact_below = jnp.where(whole, EXACT_BELOW * bucketed.unit[fold], 0)

    def choose(features: Array, among: Array) -> tuple[Array, Array]:
        distances = jnp.where(features[:, None], _terms(bucketed, scans, exact), 0).sum(axis=2)
        limit = _kth_distance(jnp.where(among, distances, jnp.inf), segment, k)
        inexact = (limit >= exact_below) & (limit > 0)
        limit = jnp.where(inexact, limit * (1 + TIE_TOLERANCE), limit)
        return among & (distances <= limit[:, None]), inexact

    outside_block = bucketed.train.blocks[fold, bucket] != bucketed.queries.blocks[fold, query][:, None]
    voting, inexact = choose(masks, (bucketed.weights[fold, bucket] > 0) & outside_block)
    if exact:
        return voting
    n_voting = jax.ops.segment_sum(voting.sum(axis=1), segment, len(segment))[segment]
    tied = inexact & (n_voting > k) & (segment < len(segment))

    def choose_again() -> Array:
        """Choose among the voters, without the features that add the same amount to all of them."""
        # Scans without a tie get a segment that is out of range, and so are dropped.
        terms, own = _terms(bucketed, scans, exact), jnp.where(tied, segment, len(segment))
        least = jax.ops.segment_min(
            jnp.where(voting[..., None], terms, jnp.inf).min(axis=1), own, len(segment)
        )
        most = jax.ops.segment_max(jnp.where(voting[..., None], terms, 0).max(axis=1), own, len(segment))
        return jnp.where(tied[:, None], choose(masks & (least != most)[segment], voting)[0], voting)

    return lax.cond(tied.any(), choose_again, lambda: voting)


def _terms(
    bucketed: BucketedFolds, scans: BucketScans, exact: bool
) -> Float32[Array, "scans depth features"]:
    """What each feature adds to each squared distance."""
    rows = jax.tree.map(lambda column: column[scans.fold, scans.bucket], bucketed.train)
    own = jax.tree.map(lambda column: column[scans.fold, scans.query][:, None], bucketed.queries)
    differences = own.high - rows.high if exact else (own.high - rows.high) + (own.low - rows.low)
    terms = differences**2
    if rows.to_missing.size:
        terms = jnp.where(
            jnp.isnan(own.high), rows.to_missing, jnp.where(jnp.isnan(rows.high), own.to_missing, terms)
        )
    mismatches = jnp.where(differences == 0, 0, bucketed.unit[scans.fold][:, None, None])
    return jnp.where((bucketed.kinds == Kind.NOMINAL.value)[None, None], mismatches, terms)


def _kth_distance(
    distances: Float32[Array, "scans depth"], segment: Int[Array, " scans"], k: int
) -> Float32[Array, " scans"]:
    """The k-th smallest distance over all the scans in a segment."""

    def least_above(limit: Array) -> Array:
        least = jnp.where(distances > limit[:, None], distances, jnp.inf).min(axis=1)
        return jax.ops.segment_min(least, segment, len(segment))[segment]

    def widen(_: Array, limit: Array) -> Array:
        counts = (distances <= limit[:, None]).sum(axis=1)
        n_within = jax.ops.segment_sum(counts, segment, len(segment))[segment]
        return jnp.where(n_within < k, least_above(limit), limit)

    nearest = least_above(jnp.full(len(segment), -1, jnp.float32))
    return nearest if k == 1 else lax.fori_loop(1, k, widen, nearest)
