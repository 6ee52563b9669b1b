"""Distances as one float16 matrix product, with a bound on its error.

For a query ``x``, a training row ``t`` and a mask ``m``, the squared distance is
``|x*m|^2 + |t*m|^2 - 2 (x*m).t``. The first term is the same for all training rows, so it is left out. The
second is called the row's *norm*, and the third is the matrix product. Missing values and nominal levels add
further columns to the operands, whose total number of columns is their *width*.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float16, Float32, Int

from jaxfs._utils.arrays import round_up
from jaxfs._utils.compiling import jit_recent
from jaxfs.evaluators.neighbours.buckets import BucketedFolds
from jaxfs.evaluators.neighbours.scaled_fold import EXACT_BELOW, MAX_EXPONENT, Float32Rows, Kind

FAR = 1e30  # This distance marks a row that must not vote.
WIDTH_MULTIPLE = 16

_SHRINK = 2.0 ** (13 - MAX_EXPONENT)  # After this factor, twice the largest value still fits in float16.
# A missing value is flagged with this in place of 1. The square that it multiplies is divided by it, and so
# fits in float16.
_FLAG = 2.0**14
# A nominal feature with more levels is left out of the product, and widens the error bound instead.
_MAX_LEVELS = 32


class MatmulOperands(NamedTuple):
    """The two matrices, and what else no mask changes. Training rows are ordered by depth, then bucket.

    Attributes:
        feature_of: The feature that each column of the matrices belongs to.
        train_terms: The square of each training value, and the square of its rounding error.
        query_terms: The same two for the queries, and a bound on any other error that the value causes.
        weights: The training rows' weights. A weight of 0 marks padding.
        class_ends: For each class, one past its last bucket.
        whole: Whether each feature holds only whole numbers.
        exact_below: Sums of whole numbers are exact in float32 below this.
    """

    train: Float16[Array, "folds train width"]
    queries: Float16[Array, "folds queries width"]
    feature_of: Int[Array, " width"]
    train_terms: Float32[Array, "2 folds features train"]
    query_terms: Float32[Array, "3 folds features queries"]
    weights: Int[Array, "folds depth buckets"]
    class_ends: Int[Array, "folds classes"]
    train_blocks: Int[Array, "folds train"]
    query_blocks: Int[Array, "folds queries"]
    whole: Bool[Array, "folds features"]
    exact_below: Float32[Array, " folds"]


class MaskedTerms(NamedTuple):
    """What the approximate pass needs for each mask, besides the operands.

    Attributes:
        columns: 1 for the operands' columns that belong to the mask's features, and 0 for the others.
        norms: Each training row's sum of squares over the mask, or ``FAR`` if it is padding.
        bounds: The error bound's offset, slope and floor, for ``find_threshold``. Empty if the product is
            exact.
    """

    columns: Float16[Array, "folds masks width"]
    norms: Float32[Array, "folds masks train"]
    bounds: tuple[Float32[Array, "folds masks queries"], ...]


def is_exact(bucketed: BucketedFolds) -> bool:
    """Whether float16 holds every value exactly, and float32 every sum, under any mask.

    That is so for small whole numbers and for nominal features with few levels.
    """
    if not bucketed.whole.all() or (bucketed.kinds == Kind.INCOMPLETE).any():
        return False
    sides = np.abs(bucketed.train.high).max(axis=(1, 2)), np.abs(bucketed.queries.high).max(axis=1)
    unit = bucketed.unit.astype(float)
    squares = np.where(bucketed.kinds == Kind.NOMINAL, unit[:, None], np.maximum(*sides) ** 2.0)
    sums_fit = (4 * squares.sum(axis=1) < EXACT_BELOW * unit).all()
    return bool(sums_fit and (_count_levels(bucketed) <= _MAX_LEVELS).all())


def _count_levels(bucketed: BucketedFolds) -> Int[np.ndarray, " nominal"]:
    codes = bucketed.train.high[..., bucketed.kinds == Kind.NOMINAL]
    return np.nan_to_num(codes).max(axis=(0, 1, 2)).astype(int) + 1


def make_operands(bucketed: BucketedFolds, on_device: BucketedFolds, n_classes: int) -> MatmulOperands:
    """Choose the columns from the host's copy of the folds, and fill them from the device's copy."""
    nominal = np.flatnonzero(bucketed.kinds == Kind.NOMINAL)
    n_levels = _count_levels(bucketed)
    narrow = n_levels <= _MAX_LEVELS
    return _fill_operands(
        on_device,
        np.flatnonzero(bucketed.kinds != Kind.NOMINAL),
        np.flatnonzero(bucketed.kinds == Kind.INCOMPLETE),
        np.repeat(nominal[narrow], n_levels[narrow]),
        np.array([level for count in n_levels[narrow] for level in range(count)], np.float32),
        np.isin(np.arange(len(bucketed.kinds)), nominal[~narrow]),
        (bucketed.classes[:, None] <= np.arange(n_classes)[:, None]).sum(axis=2, dtype=np.int32),
    )


@jit_recent
def _fill_operands(
    bucketed: BucketedFolds,
    numeric: Int[Array, " numeric"],
    incomplete: Int[Array, " incomplete"],
    level_features: Int[Array, " levels"],
    levels: Float32[Array, " levels"],
    left_out: Bool[Array, " features"],
    class_ends: Int[Array, "folds classes"],
) -> MatmulOperands:
    def by_depth(array: Array) -> Array:
        return array.swapaxes(1, 2).reshape(len(array), array.shape[1] * array.shape[2], *array.shape[3:])

    train, queries = jax.tree.map(by_depth, bucketed.train), bucketed.queries
    nominal = (bucketed.kinds == Kind.NOMINAL.value)[None, None]
    unit = bucketed.unit[:, None, None] * _SHRINK**2
    (t, t_error), (x, x_error) = _round(train, nominal), _round(queries, nominal)

    # Let f be 1 for a missing value, and d the squared distance from a missing one. An incomplete feature
    # then adds f_x (d_t - t^2) + f_t (d_x - x^2), where the second term counts only if x is known.
    t_flag, x_flag = jnp.isnan(train.high[..., incomplete]), jnp.isnan(queries.high[..., incomplete])
    t_to_missing = train.to_missing[..., incomplete] * _SHRINK**2 - t[..., incomplete] ** 2
    x_to_missing = jnp.where(
        x_flag, 0, queries.to_missing[..., incomplete] * _SHRINK**2 - x[..., incomplete] ** 2
    )
    farthest = jnp.where(x_flag, jnp.abs(t_to_missing).max(axis=1, keepdims=True), 0)
    missing_error = (farthest + jnp.abs(x_to_missing)) * 2.0**-10 + 2
    # The product omits a nominal feature that has too many levels, or whose unit underflows in float16.
    unmatched = left_out[None, None] | nominal & (unit < 2.0**-28)
    other_error = (
        jnp.broadcast_to(jnp.where(unmatched, unit, 0), x.shape).at[..., incomplete].set(missing_error)
    )

    # A nominal feature adds one unit to the query's norm, and the product subtracts it if the levels match.
    root = jnp.sqrt(unit).astype(jnp.float16)
    t_levels, x_levels = (side.high[..., level_features] == levels[None, None] for side in (train, queries))

    feature_of = jnp.concatenate([numeric, incomplete, incomplete, level_features])
    spare = round_up(max(1, len(feature_of)), WIDTH_MULTIPLE) - len(feature_of)

    def join(*columns: Array) -> Array:
        joined = jnp.concatenate([each.astype(jnp.float16) for each in columns], axis=2)
        return jnp.pad(joined, ((0, 0), (0, 0), (0, spare)))

    return MatmulOperands(
        join(
            t[..., numeric], t_to_missing / _FLAG, jnp.where(t_flag, _FLAG, 0), jnp.where(t_levels, root, 0)
        ),
        join(
            -2 * x[..., numeric],
            jnp.where(x_flag, _FLAG, 0),
            x_to_missing / _FLAG,
            jnp.where(x_levels, -root, 0),
        ),
        jnp.pad(feature_of, (0, spare)),
        jnp.stack([t**2, t_error**2]).mT,
        jnp.stack([x**2 + jnp.where(nominal, unit, 0), x_error**2, other_error]).mT,
        jnp.asarray(bucketed.weights).mT,
        class_ends,
        train.blocks,
        jnp.asarray(queries.blocks),
        jnp.asarray(bucketed.whole),
        unit[:, 0, 0] * EXACT_BELOW,
    )


def _round(rows: Float32Rows, nominal: Bool[Array, "1 1 features"]) -> tuple[Array, Array]:
    """The numeric values rounded to float16, with 0 for a missing one, and the errors of that rounding."""
    high, low = (jnp.where(nominal | jnp.isnan(half), 0, half * _SHRINK) for half in (rows.high, rows.low))
    rounded = lax.reduce_precision(high, exponent_bits=5, mantissa_bits=10)
    return rounded, high - rounded + low


def mask_terms(
    operands: MatmulOperands, masks: Bool[Array, "folds masks features"], exact: bool
) -> MaskedTerms:
    """Sum the norms and error bounds over each mask."""
    over_mask = partial(jnp.matmul, masks.astype(jnp.float32), precision=lax.Precision.HIGHEST)
    norms, train_errors = map(over_mask, operands.train_terms)
    padded_norms = jnp.where(operands.weights.reshape(len(masks), 1, -1) > 0, norms, FAR)
    terms = MaskedTerms(masks[..., operands.feature_of].astype(jnp.float16), padded_norms, ())
    if exact:
        return terms
    query_norms, query_errors, other_errors = map(over_mask, operands.query_terms)

    # By the triangle inequality, rounding changes an unsquared distance by at most how far it moves the rows.
    moved = 1.001 * (jnp.sqrt(query_errors) + jnp.sqrt(train_errors.max(axis=2, keepdims=True)))
    # Unless they are exact, float32 sums and the tie tolerance add an error in proportion to the norms.
    size = query_norms + norms.max(axis=2, keepdims=True)
    whole = ~(masks & ~operands.whole[:, None]).any(axis=2, keepdims=True)
    summed_exactly = whole & (2 * size < operands.exact_below[:, None, None])
    error = other_errors + jnp.where(
        summed_exactly, 0, size * (len(operands.feature_of) + masks.shape[2] + 64) * 2.0**-23
    )
    return terms._replace(bounds=(query_norms + error, 4 * moved, 4 * moved**2 + 2 * error))
