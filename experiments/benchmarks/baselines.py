"""What one would write without jaxfs. None of these lets tied rows vote, or guards against rounding."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float32, Int

from jaxfs.evaluators.neighbours.smooth import ABSOLUTE_FLOOR, RADIUS_FACTOR


def numpy_loop(
    masks: Bool[np.ndarray, "masks features"],
    train: Float32[np.ndarray, "train features"],
    train_labels: Int[np.ndarray, " train"],
    queries: Float32[np.ndarray, "queries features"],
    query_labels: Int[np.ndarray, " queries"],
) -> Int[np.ndarray, " masks"]:
    """The CPU baseline: one BLAS product for each mask, over its columns only."""
    errors = []
    for mask in masks:
        a, b = queries[:, mask], train[:, mask]
        errors.append((train_labels[((b * b).sum(1) - 2 * a @ b.T).argmin(1)] != query_labels).sum())
    return np.array(errors)


@partial(jax.jit, static_argnames=("chunk", "k", "n_classes"))
def plain_vmap(
    masks: Float32[Array, "masks features"],
    train: Float32[Array, "train features"],
    train_labels: Int[Array, " train"],
    queries: Float32[Array, "queries features"],
    query_labels: Int[Array, " queries"],
    chunk: int,
    k: int = 1,
    n_classes: int = 0,
) -> Int[Array, " masks"]:
    """The GPU baseline: the expanded distance, vmapped over chunks of masks."""

    def count_errors(mask: Float32[Array, " features"]) -> Int[Array, ""]:
        rows = train * mask
        distances = (rows * rows).sum(1) - 2 * jnp.dot(queries, rows.T, precision=lax.Precision.HIGHEST)
        if k == 1:
            return (train_labels[distances.argmin(1)] != query_labels).sum()
        votes = jax.nn.one_hot(train_labels[lax.top_k(-distances, k)[1]], n_classes).sum(1)
        return (votes.argmax(1) != query_labels).sum()

    return lax.map(count_errors, masks, batch_size=chunk)


@partial(jax.jit, static_argnames=("chunk", "k"))
def plain_smooth(
    masks: Float32[Array, "masks features"],
    rows: Float32[Array, "rows features"],
    classes: Float32[Array, "rows classes"],
    chunk: int,
    k: int,
) -> Float32[Array, " masks"]:
    """``plain_vmap`` for the default's loss: half the leave-one-out Brier score of a distance-weighted vote."""

    def loss(mask: Float32[Array, " features"]) -> Float32[Array, ""]:
        masked = rows * mask
        distances = (masked * masked).sum(1) - 2 * jnp.dot(rows, masked.T, precision=lax.Precision.HIGHEST)
        distances = jnp.where(jnp.eye(len(rows), dtype=bool), jnp.inf, distances)
        least = -lax.top_k(-distances, k)[0]
        radius = RADIUS_FACTOR * (least - least[:, :1]).mean(1, keepdims=True) + ABSOLUTE_FLOOR
        votes = jnp.maximum(1 - (distances - least[:, :1]) / radius, 0) ** 4 @ classes
        return ((votes / votes.sum(1, keepdims=True) - classes) ** 2).sum(1).mean() / 2

    return lax.map(loss, masks, batch_size=chunk)
