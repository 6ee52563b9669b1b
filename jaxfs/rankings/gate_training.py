"""A relaxed mask, trained by gradient so that each row's soft neighbours share its class.

The loss is that of neighbourhood component feature selection (Yang, Wang and Zuo, 2012), with an L1 penalty.
A step is written for NumPy and JAX alike, since NumPy trains on most tables before JAX would have compiled.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxfs._utils.arrays import AnyArray
from jaxfs._utils.compiling import jit_recent

STEPS = 150
QUERIES, KEYS = 64, 1024  # the rows of one step
START = 4.0  # over the root of the number of features, as distances spread by that root
RATE = 0.07  # of the starting gate
PENALTY = 0.07  # over the root of the number of rows, as the gradient's noise falls by that root
_SLACK = 0.1  # inside the logarithm, so that a mislabelled row cannot dominate
_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8  # Adam's (Kingma and Ba, 2015)
_FAR = np.float32(1e9)
_FAINTEST = -30.0  # a vote's least logarithm, which keeps products clear of slow subnormal numbers
_MAX_HOST_CELLS = 2**22  # of one step's keys; more take a CPU seconds, and are worth an accelerator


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

    def take(self, rows: Int[AnyArray, " taken"]) -> "Embedding":
        points = self.points.take(rows, axis=0)
        return Embedding(points, self.feature_of, self.labels[rows], self.weights[rows], self.blocks[rows])


class _Descent(NamedTuple):
    """The gates, their sum over the steps so far, and Adam's moments."""

    gates: Float[AnyArray, " features"]
    total: Float[AnyArray, " features"]
    mean: Float[AnyArray, " features"]
    square: Float[AnyArray, " features"]
    n_steps: Any


def train_gates(rows: Embedding) -> Float[np.ndarray, " features"]:
    """Each feature's weight in the squared distance, averaged over the steps.

    The average also ranks the gates that end shut, by how long they stayed open. Call it under
    ``serial_blas``.
    """
    (n_rows, n_columns), rng = rows.points.shape, np.random.default_rng(0)
    n_features, n_keys = int(rows.feature_of.max()) + 1, min(n_rows, KEYS)
    weights = (rows.weights / rows.weights.mean()).astype(np.float32)
    rows = rows._replace(points=np.ascontiguousarray(rows.points, np.float32), weights=weights)
    batches = np.array([rng.choice(n_rows, n_keys, replace=False) for _ in range(STEPS)])
    zeros = np.zeros(n_features, np.float32)
    descent = _Descent(zeros + START / n_features**0.5, zeros, zeros, zeros, np.float32(0))
    if n_keys * n_columns > _MAX_HOST_CELLS:
        descent = _descend_compiled(rows, descent, batches)
    else:
        descent = reduce(partial(_step, np, rows), batches, descent)
    return np.asarray(descent.total, np.float64) / STEPS


@jit_recent
def _descend_compiled(rows: Embedding, first: _Descent, batches: Int[Array, "steps keys"]) -> _Descent:
    with jax.default_matmul_precision("highest"):
        return lax.scan(lambda descent, batch: (_step(jnp, rows, descent, batch), None), first, batches)[0]


def _step(xp: Any, rows: Embedding, descent: _Descent, batch: Int[AnyArray, " keys"]) -> _Descent:
    """One step of Adam, among the batch's rows. The first of them are its queries."""
    gates, total, mean, square, n_steps = descent
    n_rows, n_features, n_steps = len(rows.points), len(gates), n_steps + 1
    keys = rows.take(batch) if len(batch) < n_rows else rows
    slopes = _slopes(xp, gates[rows.feature_of], rows.take(batch[:QUERIES]), keys)
    bincount = np.bincount if xp is np else partial(jnp.bincount, length=n_features)
    gradient = bincount(rows.feature_of, slopes).astype(np.float32) + PENALTY / n_rows**0.5
    mean = _MEAN_DECAY * mean + (1 - _MEAN_DECAY) * gradient
    square = _SQUARE_DECAY * square + (1 - _SQUARE_DECAY) * gradient**2
    spread = xp.sqrt(square / (1 - _SQUARE_DECAY**n_steps)) + _EPSILON
    gates = xp.maximum(gates - RATE * START / n_features**0.5 * mean / (1 - _MEAN_DECAY**n_steps) / spread, 0)
    return _Descent(gates, total + gates, mean, square, n_steps)


def _slopes(
    xp: Any, scales: Float[AnyArray, " columns"], queries: Embedding, keys: Embedding
) -> Float[AnyArray, " columns"]:
    """The gradient of the mean negative log chance that a query's soft neighbour is of its class."""
    squares = keys.points**2
    nearness = queries.points * (2 * scales)[None] @ keys.points.T
    nearness -= (squares @ scales + _FAR * (keys.weights == 0).astype(np.float32))[None]
    nearness -= _FAR * (queries.blocks[:, None] == keys.blocks[None]).astype(np.float32)
    nearest = nearness.max(axis=1, keepdims=True)
    votes = xp.exp(xp.maximum(nearness - nearest, _FAINTEST)) * keys.weights[None]
    alike = (queries.labels[:, None] == keys.labels[None]).astype(np.float32)
    totals = votes.sum(axis=1, keepdims=True)
    right = (votes * alike).sum(axis=1, keepdims=True) / totals
    shares = queries.weights[:, None] / queries.weights.sum() * (nearest > -_FAR / 2).astype(np.float32)
    pulls = votes * (right - alike) * (shares / (totals * (right + _SLACK)))
    towards = (queries.points * (pulls @ keys.points)).sum(axis=0)
    return 2 * towards - pulls.sum(axis=0) @ squares
