"""Pads and stacks folds for the accelerator back ends.

The training rows are split into buckets. All buckets hold the same number of rows, called the *depth*, and
each holds rows of only one class. The approximate pass keeps a running minimum for each bucket instead of
sorting the distances, and reports the buckets that could hold a voting row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxfs._utils.arrays import pad_to, round_up
from jaxfs.evaluators.neighbours.scaled_fold import Float32Rows, ScaledFold, group_by_class

WORD_BITS = 32  # One word of a bitmap covers this many buckets.
MIN_BUCKETS = 64
_QUERY_MULTIPLE = 64


class BucketedFolds(NamedTuple):
    """Folds that are padded to one shape and stacked.

    Attributes:
        train: Indexed by fold, bucket and depth.
        queries: Indexed by fold and query.
        weights: The training rows' weights. A weight of 0 marks padding.
        classes: Each bucket's class, in ascending order.
        real_queries: False for the queries that are padding.
    """

    train: Float32Rows
    queries: Float32Rows
    weights: Int[np.ndarray, "folds buckets depth"]
    classes: Int[np.ndarray, "folds buckets"]
    real_queries: Bool[np.ndarray, "folds queries"]
    kinds: Int[np.ndarray, " features"]
    whole: Bool[np.ndarray, "folds features"]
    unit: Float32[np.ndarray, " folds"]


def stack_in_buckets(folds: Sequence[ScaledFold]) -> BucketedFolds:
    """Pad and stack the folds. Sizes are rounded up, so that similar folds share a compilation."""
    sizes = np.stack([fold.class_sizes for fold in folds])
    n_buckets = max(MIN_BUCKETS, round_up(3 * int((sizes > 0).sum(axis=1).max()) // 2, WORD_BITS))
    depth = -(-int(sizes.sum(axis=1).max()) // n_buckets)
    while (-(-sizes // depth)).sum(axis=1).max() > n_buckets:
        depth += 1
    depth = padded_size(depth)
    n_queries = count_padded_queries(folds)

    def arrange(fold: ScaledFold) -> tuple[object, ...]:
        rows, classes = group_by_class(fold.class_sizes, depth)
        rows, classes = pad_to(rows, n_buckets, fill=-1), pad_to(classes, n_buckets, fill=classes[-1])
        return (
            Float32Rows(*(column[rows] for column in fold.train)),
            Float32Rows(*(pad_to(column, n_queries) for column in fold.queries)),
            np.where(rows < 0, 0, fold.weights[rows]),
            classes,
            np.arange(n_queries) < len(fold.queries.high),
            fold.whole,
            fold.unit,
        )

    *stacked, whole, unit = jax.tree.map(lambda *each: np.stack(each), *map(arrange, folds))
    return BucketedFolds._make([*stacked, folds[0].kinds, whole, unit])


def count_padded_queries(folds: Sequence[ScaledFold]) -> int:
    longest = max(len(fold.queries.high) for fold in folds)
    return _QUERY_MULTIPLE * padded_size(-(-longest // _QUERY_MULTIPLE))


def padded_size(count: int) -> int:
    """Round up to five significant bits, which wastes at most a sixteenth."""
    return round_up(count, 1 << max(0, count.bit_length() - 5))
