"""Exact sums over the pairs in masks, as float32 matrix products on any device.

Numbers are split into limbs so small that no partial sum of a tile passes 2^24. Float32 then never rounds, so
a sum depends neither on its batch nor on the device. Tiles are padded to a few shapes, to compile seldom.
"""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxfs.kernels.arrays import pad_to
from jaxfs.kernels.tiling import BATCH, how_many_fit, slices

PAIR_BITS = 24  # a pair's number is at most 2^24

_LIMB_BITS = 12
_WIDTHS = (64, 512)  # 512 x 512 limbs add up within int32
_BATCH_SIZES = (64, 1024)
_BYTES_PER_PAIR = 128  # of the temporary arrays behind one number of a tile


def pair_sums(
    masks: Bool[np.ndarray, "masks features"], block: Callable[[slice, slice], Int[np.ndarray, "left right"]]
) -> Int[np.ndarray, " masks"]:
    """Sum a symmetric matrix with a zero diagonal over each mask's unordered pairs.

    ``block`` gives a tile of the matrix, and is asked once for each tile on or above the diagonal.
    """
    widths = _WIDTHS if _WIDTHS[-1] ** 2 <= how_many_fit(_BYTES_PER_PAIR, BATCH) else _WIDTHS[:1]
    sums, tiles = np.zeros(len(masks), np.int64), list(_tiles(masks.shape[1], widths))
    for index, (left, width) in enumerate(tiles):
        for right, _ in tiles[index:]:
            tile = jax.device_put(pad_to(block(left, right), width, width))
            for batch, size in _tiles(len(masks), _BATCH_SIZES):
                sides = (pad_to(masks[batch, side], size, width) for side in (left, right))
                low, high = np.asarray(_bilinear(*sides, tile), np.int64)[:, : batch.stop - batch.start]
                sums[batch] += (low + (high << _LIMB_BITS)) // (2 if left == right else 1)
    return sums


def _tiles(count: int, sizes: tuple[int, ...]) -> Iterator[tuple[slice, int]]:
    """Slices that cover ``count``, each with its padded size: the first one, or else the last."""
    size = sizes[0] if count <= sizes[0] else sizes[-1]
    return ((each, size) for each in slices(count, size))


def _product(
    masks: Bool[Array, "masks features"], limbs: Float[Array, "features outputs"]
) -> Int[Array, "masks outputs"]:
    return jnp.matmul(masks.astype(jnp.float32), limbs, precision=jax.lax.Precision.HIGHEST).astype(jnp.int32)


@jax.jit
def _bilinear(
    left: Bool[Array, "masks left"], right: Bool[Array, "masks right"], tile: Int[Array, "left right"]
) -> Int[Array, "2 masks"]:
    limbs = (tile % 2**_LIMB_BITS, tile >> _LIMB_BITS)
    return jnp.stack(
        [jnp.where(right, _product(left, limb.astype(jnp.float32)), 0).sum(axis=1) for limb in limbs]
    )
