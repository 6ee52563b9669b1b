"""Exact sums over the pairs in masks, as float32 matrix products on any device.

Numbers are split into limbs so small that no partial sum of a tile passes 2^24. Float32 then never rounds, so
a sum depends neither on its batch nor on the device. Tiles are padded to a few shapes, to compile seldom.
NumPy does the same sums in a forked process that cannot run JAX.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from jaxfs._utils.arrays import AnyArray, pad_to
from jaxfs._utils.forks import jax_can_run
from jaxfs._utils.tiling import BATCH, how_many_fit, slices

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
    on_device = jax_can_run()
    widths = _WIDTHS if _WIDTHS[-1] ** 2 <= how_many_fit(_BYTES_PER_PAIR, BATCH) else _WIDTHS[:1]
    sums, tiles = np.zeros(len(masks), np.int64), list(_tiles(masks.shape[1], widths))
    for index, (left, width) in enumerate(tiles):
        for right, _ in tiles[index:]:
            tile = pad_to(block(left, right), width, width)
            tile = jax.device_put(tile) if on_device else tile
            for batch, size in _tiles(len(masks), _BATCH_SIZES):
                own, other = (pad_to(masks[batch, side], size, width) for side in (left, right))
                limbs = _bilinear(own, other, tile) if on_device else _limb_sums(np, own, other, tile)
                low, high = np.asarray(limbs, np.int64)[:, : batch.stop - batch.start]
                sums[batch] += (low + (high << _LIMB_BITS)) // (2 if left == right else 1)
    return sums


def _tiles(count: int, sizes: tuple[int, ...]) -> Iterator[tuple[slice, int]]:
    """Slices that cover ``count``, each with its padded size: the first one, or else the last."""
    size = sizes[0] if count <= sizes[0] else sizes[-1]
    return ((each, size) for each in slices(count, size))


def _limb_sums(
    xp: Any,
    left: Bool[AnyArray, "masks left"],
    right: Bool[AnyArray, "masks right"],
    tile: Int[AnyArray, "left right"],
) -> Int[AnyArray, "2 masks"]:
    limbs = (tile % 2**_LIMB_BITS, tile >> _LIMB_BITS)
    with jax.default_matmul_precision("highest"):
        products = [(left.astype(np.float32) @ limb.astype(np.float32)).astype(np.int32) for limb in limbs]
    return xp.stack([xp.where(right, product, 0).sum(axis=1) for product in products])


_bilinear = jax.jit(partial(_limb_sums, jnp))
