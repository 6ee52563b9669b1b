"""Padding and fixed-point helpers for arrays that go to compiled code."""

from typing import TypeVar

import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

AnyArray = np.ndarray | Array
# For functions that return a NumPy array if given one, and a JAX array if given one.
SameArray = TypeVar("SameArray", bound=AnyArray)

FIXED_POINT_BITS = 30  # Sums of up to 2**30 fit in an int32 with room to spare.

# Compiled searches round losses to multiples of this step. Float32 holds those exactly, so scores that are
# mathematically equal compare as equal on every device.
LOSS_STEP = 2.0**-24


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def count_selected(masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, " masks"]:
    """Count the features in each mask. Counting packed bits is faster than ``sum`` on wide masks."""
    return np.bitwise_count(np.packbits(masks, axis=1)).sum(axis=1)


def pad_to(array: Shaped[np.ndarray, "..."], *sizes: int, fill: float = 0) -> Shaped[np.ndarray, "..."]:
    """Extend the leading axes to the given sizes."""
    padded = np.full((*sizes, *array.shape[len(sizes) :]), fill, array.dtype)
    padded[tuple(slice(size) for size in array.shape)] = array
    return padded


def as_loss(costs: Int[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Convert fixed-point costs to float32 losses, rounded to multiples of ``LOSS_STEP``."""
    step = int(LOSS_STEP * 2**FIXED_POINT_BITS)
    return ((costs + step // 2) // step).astype(np.float32) * LOSS_STEP


def whole_weights(weights: Float[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """Scale weights to integers, so that their sums do not depend on the order of addition.

    Ratios stay exact if the weights are whole multiples of the smallest, or have at most four decimals.
    """
    smallest = max(weights[weights > 0].min(), weights.max() * 2.0**-FIXED_POINT_BITS)
    candidates = (weights / unit for unit in (smallest, 1, 1e-2, 1e-4) if weights.max() / 2**53 < unit)
    whole = (np.rint(each) for each in candidates if np.allclose(each, np.rint(each), rtol=1e-12, atol=0))
    multiples = next(whole, weights / weights.max())
    scale = 2.0 ** np.floor(FIXED_POINT_BITS - np.log2(multiples.sum()))
    return np.maximum(np.round(multiples * scale), weights > 0).astype(np.int32)
