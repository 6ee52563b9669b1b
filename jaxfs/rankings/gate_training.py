"""Trains gates by gradient descent, so that each row's near neighbours tend to share its target.

A gate is a feature's non-negative weight in the squared distance between rows. The loss is adapted from
neighbourhood component feature selection, and has an L1 penalty that shuts the gates of useless features.

References:
    Yang, Wang and Zuo, "Neighborhood Component Feature Selection for High-Dimensional Data", Journal of
    Computers, 2012.
"""

from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float, Int

from jaxfs._utils.arrays import pad_to, round_up
from jaxfs._utils.compiling import jit_recent
from jaxfs._utils.devices import host_device
from jaxfs._utils.placement import COMPILE_SECONDS, Cost, use_accelerator
from jaxfs.rankings.embedding import Embedding

STEPS = 150
# Each step draws a batch of keys, which are the possible neighbours. The first few are also its queries.
QUERIES, KEYS = 64, 1024
# This is divided by the square root of the number of features, since the spread of distances grows with that root.
INITIAL_GATE = 4.0
LEARNING_RATE = 0.07  # This is a fraction of the initial gate.
# This L1 penalty is divided by the square root of the number of rows, since the gradient's noise falls with it.
PENALTY = 0.07

_SLACK = 0.1  # Adding this to a probability bounds its logarithm, so that a mislabelled row cannot dominate.
_EXCLUDED_LOGIT = -1e9  # It is finite, so that a query with no possible neighbour has a gradient of 0.
_MIN_LOGIT = -30.0  # Smaller votes would lead to subnormal numbers, which are slow.

_MIN_PADDING_STEP = 16  # Small tables are cheap, so they are padded more and share more.
_TERMS_PER_SECOND = 1e10  # Two cores train on about this many combinations of query, key and column.
_SPEED_UP = 64  # An accelerator is about this many times faster.

Gates = Float[Array, " features"]


def train_gates(rows: Embedding) -> Float[np.ndarray, " features"]:
    """Each feature's gate, averaged over the steps of training.

    Averaging also ranks the gates that end at zero, by how long they stayed open.
    """
    (n_rows, n_columns), n_features = rows.points.shape, int(rows.feature_of.max()) + 1
    padded, n_keys, rng = _pad(rows), min(n_rows, KEYS), np.random.default_rng(0)
    batches = np.array([rng.choice(n_rows, n_keys, replace=False) for _ in range(STEPS)], np.int32)
    # A table with too few rows for the queries makes up their number with a row of padding.
    query_rows = pad_to(batches[:, :QUERIES], STEPS, min(QUERIES, len(padded.points)), fill=n_rows)
    key_rows = batches if n_keys < n_rows else None
    initial_gate, penalty = np.float32(INITIAL_GATE / n_features**0.5), np.float32(PENALTY / n_rows**0.5)

    seconds = query_rows.size * n_keys * n_columns / _TERMS_PER_SECOND
    cost = Cost(cpu=seconds, accelerator=COMPILE_SECONDS + seconds / _SPEED_UP)
    with nullcontext() if use_accelerator(cost) else jax.default_device(host_device()):
        history = _train(padded, query_rows, key_rows, initial_gate, penalty)
    return np.asarray(history, np.float64)[:, :n_features].mean(axis=0)


def _loss(gates: Gates, queries: Embedding, keys: Embedding, penalty: Float[Array, ""]) -> Float[Array, ""]:
    """The mean negative log probability that a query's neighbour shares its target, plus the L1 penalty.

    A key is the neighbour with a probability in proportion to its weight times ``exp(-squared distance)``. A number
    is shared in part, by 1 minus the squared difference, which for the indices of classes is all or nothing.
    """
    # The logit is minus the squared distance, without the query's own square, which is the same for all keys.
    # The gates multiply the queries and not the keys, so that the gradient needs only one more large product.
    scales = gates[keys.feature_of]
    products = jnp.matmul(queries.points * scales[None], keys.points.T, precision="highest")
    logits = 2 * products - jnp.matmul(keys.points**2, scales, precision="highest")[None]
    may_vote = (queries.blocks[:, None] != keys.blocks[None]) & (keys.weights[None] > 0)
    logits = jnp.where(may_vote, logits, _EXCLUDED_LOGIT)
    logits -= lax.stop_gradient(logits).max(axis=1, keepdims=True)
    votes = jnp.exp(jnp.where(logits > _MIN_LOGIT, logits, _MIN_LOGIT)) * keys.weights[None]

    shared = jnp.maximum(1 - (queries.targets[:, None] - keys.targets[None]) ** 2, 0)
    losses = jnp.log(votes.sum(axis=1)) - jnp.log((votes * (shared + _SLACK)).sum(axis=1))
    return (losses * queries.weights).sum() / queries.weights.sum() + penalty * gates.sum()


@jit_recent
def _train(
    rows: Embedding,
    query_rows: Int[Array, "steps queries"],
    key_rows: Int[Array, "steps keys"] | None,
    initial_gate: Float[Array, ""],
    penalty: Float[Array, ""],
) -> Float[Array, "steps features"]:
    """The gates after each step of projected Adam. Without ``key_rows``, all rows are keys in every step."""
    optimiser = optax.adam(LEARNING_RATE * initial_gate)

    def step(
        carry: tuple[Gates, optax.OptState], batch: tuple[Int[Array, " queries"], Int[Array, " keys"] | None]
    ) -> tuple[tuple[Gates, optax.OptState], Gates]:
        (gates, state), (queries, keys) = carry, batch
        gradient = jax.grad(_loss)(
            gates, rows.take(queries), rows if keys is None else rows.take(keys), penalty
        )
        # Optax raises a float to an integer power, which a user's strict promotion would refuse.
        with jax.numpy_dtype_promotion("standard"):
            updates, state = optimiser.update(gradient, state)
        gates = optax.projections.projection_non_negative(optax.apply_updates(gates, updates))
        return (gates, state), gates

    # There is a gate for every column, so that the number of features is not compiled in. Spare ones are unused.
    gates = jnp.full(len(rows.feature_of), initial_gate)
    return lax.scan(step, (gates, optimiser.init(gates)), (query_rows, key_rows))[1]


def _pad(rows: Embedding) -> Embedding:
    """Add rows of weight zero and columns of zeros, which change no gate, and convert to 32-bit types.

    The folds of an assessment differ a little in shape. Padding lets them share one compilation.
    """
    points, feature_of, targets, weights, blocks = map(np.asarray, rows)
    n_rows, n_columns = map(_padded_size, points.shape)
    return Embedding(
        pad_to(points.astype(np.float32), n_rows, n_columns),
        pad_to(feature_of.astype(np.int32), n_columns),
        pad_to(targets.astype(np.float32), n_rows),
        pad_to((weights / weights.mean()).astype(np.float32), n_rows),
        pad_to(blocks.astype(np.int32), n_rows),
    )


def _padded_size(size: int) -> int:
    """Round up to one of eight sizes between powers of two, which adds at most an eighth to a large size."""
    return round_up(size, max(_MIN_PADDING_STEP, 2 ** size.bit_length() // 16))
