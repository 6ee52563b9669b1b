"""Exact sums of whole numbers under masks, as float32 matrix products on any device.

Numbers are split into limbs so small that no partial sum of a tile passes 2^24. Float32 then never rounds, so
a sum depends neither on its batch nor on the device. Tiles are padded to a few shapes, to compile seldom.
"""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxfs.kernels.arrays import pad_to

PAIR_BITS = 24  # a pair's number is at most 2^24
TERM_BITS = 48  # a single term is below 2^48

_LIMB_BITS = 12
_WIDTHS = (64, 512)  # 512 x 512 limbs add up within int32
_BATCH_SIZES = (64, 1024)
_MOST_OUTPUTS_PADDED = 1024  # with more, padding to a large tile would cost more memory than the terms do


class TermSums:
    """Sums the selected features' terms, which stay on the device."""

    def __init__(self, terms: Int[np.ndarray, "features outputs"]) -> None:
        self._shifts, self._n_outputs = np.arange(0, TERM_BITS, _LIMB_BITS), terms.shape[1]
        n_sizes = 2 if self._n_outputs <= _MOST_OUTPUTS_PADDED else 1
        self._tiles, self._batch_sizes = [], _BATCH_SIZES[:n_sizes]
        for part, width in _tiles(len(terms), _WIDTHS[:n_sizes]):
            limbs = (terms[part, :, None] >> self._shifts) % 2**_LIMB_BITS
            padded = pad_to(limbs.reshape(len(limbs), -1).astype(np.float32), width)
            self._tiles.append((part, jax.device_put(padded)))

    def __call__(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks outputs"]:
        limb_sums = np.zeros((len(masks), self._n_outputs * len(self._shifts)), np.int64)
        for batch, size in _tiles(len(masks), self._batch_sizes):
            for part, limbs in self._tiles:
                sums = _product(pad_to(masks[batch, part], size, len(limbs)), limbs)
                limb_sums[batch] += np.asarray(sums)[: batch.stop - batch.start]
        return limb_sums.reshape(len(masks), self._n_outputs, len(self._shifts)) @ (1 << self._shifts)


def pair_sums(
    masks: Bool[np.ndarray, "masks features"], block: Callable[[slice, slice], Int[np.ndarray, "left right"]]
) -> Int[np.ndarray, " masks"]:
    """Sum a symmetric matrix with a zero diagonal over each mask's unordered pairs.

    ``block`` gives a tile of the matrix, and is asked once for each tile on or above the diagonal.
    """
    sums, tiles = np.zeros(len(masks), np.int64), list(_tiles(masks.shape[1], _WIDTHS))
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
    return ((slice(start, min(start + size, count)), size) for start in range(0, count, size))


@jax.jit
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
