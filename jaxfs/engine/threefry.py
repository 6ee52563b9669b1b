"""Random keys that draw the same bits as JAX's default keys, but faster on a CPU.

On a CPU, JAX turns each draw into a loop of many small kernels, which is much of the cost of breeding a small
population. Unrolled, a draw is one kernel, so a genetic search both compiles and breeds faster.

The hash is Threefry-2x32 (Salmon, Moraes, Dror and Shaw, 2011). It is registered through ``jax.extend``, which
may change between releases of JAX.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.random import define_prng_impl, threefry_prng_impl
from jaxtyping import Array, UInt, UInt32

_Key = UInt32[Array, " 2"]

_ROTATIONS = np.array([[13, 15, 26, 6], [17, 29, 16, 24]], np.uint32)
_PARITY, _WORD = np.uint32(0x1BD11BDA), np.uint32(32)


def _hash(key: _Key, counts: UInt32[Array, "*shape"]) -> tuple[UInt32[Array, "*shape"], ...]:
    """Hash each count into two words. It calls ``lax``, which traces faster than Python's operators."""
    schedule = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    high, low = lax.broadcast(schedule[0], counts.shape), lax.add(counts, schedule[1])
    for group in range(1, 6):
        for by in _ROTATIONS[(group - 1) % 2]:
            high, rotated = lax.add(high, low), lax.shift_left(low, by)
            low = lax.bitwise_xor(high, lax.bitwise_or(rotated, lax.shift_right_logical(low, _WORD - by)))
        high = lax.add(high, schedule[group % 3])
        low = lax.add(low, lax.add(schedule[(group + 1) % 3], np.uint32(group)))
    return high, low


def _counts(shape: tuple[int, ...]) -> UInt32[Array, "*shape"]:
    return lax.iota(np.uint32, math.prod(shape)).reshape(shape)


def _fold_in(key: _Key, counts: UInt32[Array, "*shape"] | int) -> UInt32[Array, "*shape 2"]:
    # Without the barrier, XLA would repeat the hash inside every kernel that reads it.
    return lax.optimization_barrier(jnp.stack(_hash(key, jnp.asarray(counts)), axis=-1))


def _random_bits(key: _Key, width: int, shape: tuple[int, ...]) -> UInt[Array, "*shape"]:
    if width != _WORD or math.prod(shape) >= 2**32:
        return threefry_prng_impl.random_bits(key, width, shape)

    def bits(counts: Array) -> Array:
        return lax.bitwise_xor(*_hash(key, counts))

    if jax.__version_info__ >= (0, 12):
        return lax.optimization_barrier(bits(_counts(shape)))
    # JAX 0.10 fuses across a barrier, and would repeat the hash for each pair that ``ranks`` compares. A
    # branch prevents that, at some cost.
    return lax.cond(lax.optimization_barrier(np.True_), bits, lambda counts: counts, _counts(shape))


UNROLLED = define_prng_impl(
    key_shape=(2,),
    seed=threefry_prng_impl.seed,
    split=lambda key, shape: _fold_in(key, _counts(shape)),
    random_bits=_random_bits,
    fold_in=_fold_in,
    name="unrolled_threefry2x32",
    tag="ufry",
)
