"""Distances as one float16 matrix product, with a bound on its error.

For a mask m, ``|x - t|^2 = |x*m|^2 + |t*m|^2 - 2 (x*m).t``. The first term does not change the order of the rows,
the second is a row's *norm*, and the third is the product. Gaps and nominal levels are further columns of it.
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
from jaxfs.evaluators.neighbours.lanes import Lanes
from jaxfs.evaluators.neighbours.table import EXACT_BELOW, TOP_EXPONENT, Kind, Points

FAR = 1e30  # the norm of a row that must not be chosen
WIDTH_MULTIPLE = 16

_SHRINK = 2.0 ** (13 - TOP_EXPONENT)  # twice the largest value still fits float16
_FLAG = 2.0**14  # marks a missing value, and brings the square that it multiplies into float16's range
_MAX_LEVELS = 32  # a wider nominal column is left out of the product, and widens the error bound


class Product(NamedTuple):
    """The product's operands. Training rows are ordered by depth, then lane.

    Attributes:
        feature_of: The feature whose mask bit switches each column.
        key_terms: Each value's square, and that of its rounding error.
        query_terms: The same, and a bound on any other error in the value's part of a distance.
        weights: 0 marks a row that is only padding.
        class_ends: The lane after each class's last.
    """

    keys: Float16[Array, "tables train width"]
    queries: Float16[Array, "tables queries width"]
    feature_of: Int[Array, " width"]
    key_terms: Float32[Array, "2 tables features train"]
    query_terms: Float32[Array, "3 tables features queries"]
    weights: Int[Array, "tables depth lanes"]
    class_ends: Int[Array, "tables classes"]
    key_blocks: Int[Array, "tables train"]
    query_blocks: Int[Array, "tables queries"]
    whole: Bool[Array, "tables features"]
    exact_below: Float32[Array, " tables"]


class MaskedTerms(NamedTuple):
    """What a back end needs of each mask, besides the product's operands.

    Attributes:
        bounds: Those that ``find_limit`` takes; none if the product is exact.
    """

    columns: Float16[Array, "tables masks width"]
    norms: Float32[Array, "tables masks train"]
    bounds: tuple[Float32[Array, "tables masks queries"], ...]


def is_exact(lanes: Lanes) -> bool:
    """Whether float16 holds every value, and float32 every sum, under any mask: small whole numbers and levels."""
    if not lanes.whole.all() or (lanes.kinds == Kind.GAPPY).any():
        return False
    sides = np.abs(lanes.train.high).max(axis=(1, 2)), np.abs(lanes.queries.high).max(axis=1)
    unit = lanes.unit.astype(float)
    squares = np.where(lanes.kinds == Kind.NOMINAL, unit[:, None], np.maximum(*sides) ** 2.0)
    sums_fit = (4 * squares.sum(axis=1) < EXACT_BELOW * unit).all()
    return bool(sums_fit and (_count_levels(lanes) <= _MAX_LEVELS).all())


def _count_levels(lanes: Lanes) -> Int[np.ndarray, " nominal"]:
    return (
        np.nan_to_num(lanes.train.high[..., lanes.kinds == Kind.NOMINAL]).max(axis=(0, 1, 2)).astype(int) + 1
    )


def make_product(lanes: Lanes, on_device: Lanes, n_classes: int) -> Product:
    """Choose the columns from the host's copy of the lanes, and fill them from the device's."""
    nominal = np.flatnonzero(lanes.kinds == Kind.NOMINAL)
    n_levels = _count_levels(lanes)
    narrow = n_levels <= _MAX_LEVELS
    return _fill(
        on_device,
        np.flatnonzero(lanes.kinds != Kind.NOMINAL),
        np.flatnonzero(lanes.kinds == Kind.GAPPY),
        np.repeat(nominal[narrow], n_levels[narrow]),
        np.array([level for count in n_levels[narrow] for level in range(count)], np.float32),
        np.isin(np.arange(len(lanes.kinds)), nominal[~narrow]),
        (lanes.classes[:, None] <= np.arange(n_classes)[:, None]).sum(axis=2, dtype=np.int32),
    )


@jit_recent
def _fill(
    lanes: Lanes,
    numeric: Int[Array, " numeric"],
    gappy: Int[Array, " gappy"],
    level_features: Int[Array, " levels"],
    levels: Float32[Array, " levels"],
    left_out: Bool[Array, " features"],
    class_ends: Int[Array, "tables classes"],
) -> Product:
    def by_depth(array: Array) -> Array:
        return array.swapaxes(1, 2).reshape(len(array), array.shape[1] * array.shape[2], *array.shape[3:])

    train, queries = jax.tree.map(by_depth, lanes.train), lanes.queries
    nominal, unit = (lanes.kinds == Kind.NOMINAL.value)[None, None], lanes.unit[:, None, None] * _SHRINK**2
    (t, t_error), (x, x_error) = _round(train, nominal), _round(queries, nominal)

    # With the flag f of a missing value, a gappy feature adds f_x (gap_t - t^2) + f_t (gap_x - x^2), where the
    # last gap counts only for a known x.
    t_flag, x_flag = jnp.isnan(train.high[..., gappy]), jnp.isnan(queries.high[..., gappy])
    t_gap = train.gaps[..., gappy] * _SHRINK**2 - t[..., gappy] ** 2
    x_gap = jnp.where(x_flag, 0, queries.gaps[..., gappy] * _SHRINK**2 - x[..., gappy] ** 2)
    widest_gap = jnp.where(x_flag, jnp.abs(t_gap).max(axis=1, keepdims=True), 0)
    gap_error = (widest_gap + jnp.abs(x_gap)) * 2.0**-10 + 2
    unmatched = left_out[None, None] | nominal & (unit < 2.0**-28)  # or too small for float16 beside the rest
    other_error = jnp.broadcast_to(jnp.where(unmatched, unit, 0), x.shape).at[..., gappy].set(gap_error)

    # A nominal feature adds one unit, which the product takes back if the levels match.
    root = jnp.sqrt(unit).astype(jnp.float16)
    t_levels, x_levels = (side.high[..., level_features] == levels[None, None] for side in (train, queries))

    feature_of = jnp.concatenate([numeric, gappy, gappy, level_features])
    spare = round_up(max(1, len(feature_of)), WIDTH_MULTIPLE) - len(feature_of)

    def join(*columns: Array) -> Array:
        joined = jnp.concatenate([each.astype(jnp.float16) for each in columns], axis=2)
        return jnp.pad(joined, ((0, 0), (0, 0), (0, spare)))

    return Product(
        join(t[..., numeric], t_gap / _FLAG, jnp.where(t_flag, _FLAG, 0), jnp.where(t_levels, root, 0)),
        join(-2 * x[..., numeric], jnp.where(x_flag, _FLAG, 0), x_gap / _FLAG, jnp.where(x_levels, -root, 0)),
        jnp.pad(feature_of, (0, spare)),
        jnp.stack([t**2, t_error**2]).mT,
        jnp.stack([x**2 + jnp.where(nominal, unit, 0), x_error**2, other_error]).mT,
        jnp.asarray(lanes.weights).mT,
        class_ends,
        train.blocks,
        jnp.asarray(queries.blocks),
        jnp.asarray(lanes.whole),
        unit[:, 0, 0] * EXACT_BELOW,
    )


def _round(points: Points, nominal: Bool[Array, "1 1 features"]) -> tuple[Array, Array]:
    """The numeric values as float16 holds them, 0 if missing, and what that rounding lost."""
    high, low = (
        jnp.where(nominal | jnp.isnan(half), 0, half * _SHRINK) for half in (points.high, points.low)
    )
    rounded = lax.reduce_precision(high, exponent_bits=5, mantissa_bits=10)
    return rounded, high - rounded + low


def mask_terms(product: Product, masks: Bool[Array, "tables masks features"], exact: bool) -> MaskedTerms:
    """Sum the norms and error bounds over each mask."""
    over_mask = partial(jnp.matmul, masks.astype(jnp.float32), precision=lax.Precision.HIGHEST)
    norms, key_errors = map(over_mask, product.key_terms)
    padded_norms = jnp.where(product.weights.reshape(len(masks), 1, -1) > 0, norms, FAR)
    terms = MaskedTerms(masks[..., product.feature_of].astype(jnp.float16), padded_norms, ())
    if exact:
        return terms
    query_norms, query_errors, other_errors = map(over_mask, product.query_terms)

    # By the triangle inequality, rounding changes a distance's root by no more than it moves the two rows.
    moved = 1.001 * (jnp.sqrt(query_errors) + jnp.sqrt(key_errors.max(axis=2, keepdims=True)))
    # Float32 sums, and the tolerance of ties, add an error in proportion to the norms, unless all is exact.
    size = query_norms + norms.max(axis=2, keepdims=True)
    whole = ~(masks & ~product.whole[:, None]).any(axis=2, keepdims=True)
    summed_exactly = whole & (2 * size < product.exact_below[:, None, None])
    error = other_errors + jnp.where(
        summed_exactly, 0, size * (len(product.feature_of) + masks.shape[2] + 64) * 2.0**-23
    )
    return terms._replace(bounds=(query_norms + error, 4 * moved, 4 * moved**2 + 2 * error))
