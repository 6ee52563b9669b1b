"""What one would write without jaxfs. Neither lets tied rows vote or guards against rounding."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float32, Int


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


@partial(jax.jit, static_argnames="chunk")
def plain_vmap(
    masks: Float32[Array, "masks features"],
    train: Float32[Array, "train features"],
    train_labels: Int[Array, " train"],
    queries: Float32[Array, "queries features"],
    query_labels: Int[Array, " queries"],
    chunk: int,
) -> Int[Array, " masks"]:
    """The GPU baseline: the expanded distance, vmapped over chunks of masks."""

    def count_errors(mask: Float32[Array, " features"]) -> Int[Array, ""]:
        rows = train * mask
        distances = (rows * rows).sum(1) - 2 * jnp.dot(queries, rows.T, precision=lax.Precision.HIGHEST)
        return (train_labels[distances.argmin(1)] != query_labels).sum()

    return lax.map(count_errors, masks, batch_size=chunk)
