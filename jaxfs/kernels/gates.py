"""A relaxed mask, trained by gradient so that each row's soft neighbours share its class.

The loss is that of neighbourhood component feature selection (Yang, Wang and Zuo, 2012), with an L1 penalty.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.kernels.arrays import AnyArray, pad_to
from jaxfs.kernels.compiling import jit_recent

STEPS = 150
QUERIES, KEYS = 64, 1024  # the rows of one step
START = 4.0  # over the root of the number of features, as distances spread by that root
RATE = 0.07  # of the starting gate
PENALTY = 0.07  # over the root of the number of rows, as the gradient's noise falls by that root
_SLACK = 0.1  # inside the logarithm, so that a mislabelled row cannot dominate
_FAR = 1e9

_product = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


class Embedding(NamedTuple):
    """Rows as points. A feature may have several columns, such as one for each level.

    Attributes:
        blocks: A row is never the neighbour of one in its block.
    """

    points: Float[AnyArray, "rows columns"]
    feature_of: Int[AnyArray, " columns"]
    labels: Int[AnyArray, " rows"]
    weights: Float[AnyArray, " rows"]
    blocks: Int[AnyArray, " rows"]


def train_gates(rows: Embedding) -> Float[np.ndarray, " features"]:
    """Each feature's weight in the squared distance, averaged over the steps.

    The average also ranks the gates that end shut, by how long they stayed open.
    """
    (n_rows, n_columns), rng = rows.points.shape, np.random.default_rng(0)
    n_features = int(rows.feature_of.max()) + 1
    height, width = _bucket(n_rows), _bucket(n_columns)
    points, feature_of, labels, weights, blocks = map(np.asarray, rows)
    padded = Embedding(
        pad_to(points.astype(np.float32), height, width),
        pad_to(feature_of.astype(np.int32), width),
        pad_to(labels.astype(np.int32), height),
        pad_to((weights / weights.mean()).astype(np.float32), height),
        pad_to(blocks.astype(np.int32), height),
    )
    # Each step's keys are distinct rows, then padding. The first of them are its queries too.
    n_keys = min(height, KEYS)
    keys = np.tile(np.arange(n_keys, dtype=np.int32), (STEPS, 1))
    for step in keys:
        step[:n_rows] = rng.choice(n_rows, min(n_rows, n_keys), replace=False)
    start, penalty = np.float32(START / np.sqrt(n_features)), np.float32(PENALTY / np.sqrt(n_rows))
    gates = _descend(padded, keys, start, penalty)
    return np.asarray(gates, np.float64)[:n_features]


def _bucket(count: int) -> int:
    """One of a few sizes, so that like tables share a compilation."""
    step = max(QUERIES, 2 ** (count.bit_length() - 3))
    return -(-count // step) * step


@jit_recent
def _descend(
    rows: Embedding, keys: Int[Array, "steps keys"], start: Float[Array, ""], penalty: Float[Array, ""]
) -> Float[Array, " gates"]:
    optimiser = optax.adam(RATE * start)
    gates = jnp.full(rows.points.shape[1], start)

    def step(carry: tuple[Array, optax.OptState, Array], batch: Array) -> tuple[tuple, None]:
        gates, state, total = carry
        gradient = jax.grad(_loss)(gates, rows, batch) + penalty
        updates, state = optimiser.update(gradient, state)
        gates = jnp.maximum(gates + updates, 0)
        return (gates, state, total + gates), None

    return lax.scan(step, (gates, optimiser.init(gates), jnp.zeros_like(gates)), keys)[0][2] / len(keys)


def _loss(gates: Float[Array, " gates"], rows: Embedding, batch: Int[Array, " keys"]) -> Float[Array, ""]:
    """The mean negative log chance that a query's soft neighbour is of its class."""
    points, labels, weights, blocks = (
        column[batch] for column in (rows.points, rows.labels, rows.weights, rows.blocks)
    )
    scales = gates[rows.feature_of]
    nearness = 2 * _product(points[:QUERIES] * scales[None], points.T) - _product(points**2, scales)[None]
    usable: Bool[Array, "queries keys"] = (blocks[:QUERIES, None] != blocks[None]) & (weights > 0)[None]
    nearness = jnp.where(usable, nearness, -_FAR)
    votes = jnp.exp(nearness - lax.stop_gradient(nearness.max(axis=1, keepdims=True))) * weights[None]
    right = jnp.where(labels[:QUERIES, None] == labels[None], votes, 0).sum(axis=1) / votes.sum(axis=1)
    return -(jnp.log(right + _SLACK) * weights[:QUERIES]).sum() / weights[:QUERIES].sum()
