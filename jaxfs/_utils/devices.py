"""Sizes tiles for this process's JAX devices, and shards batches of masks across them."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Bool, Shaped

from jaxfs._utils.arrays import round_up
from jaxfs._utils.forks import check_jax_can_run
from jaxfs._utils.memory import device_budget

Tree = TypeVar("Tree")
Masks = Bool[Array, "validations masks features"]
# A mask is live if it needs a score. The others only fill the batch to its fixed shape.
Live = Bool[Array, "validations masks"]

_AXIS = "masks"
_BYTES_PER_VALUE = 16  # This allows for a float32 and three temporary copies.
_CPU_TILE = 2**21  # This many values fit in a CPU's caches.
_ACCELERATOR_TILE = 2**27  # This many values keep an accelerator busy.


def max_values() -> int:
    """How many float32 values one tile may hold.

    It is a power of two, so that a small change of budget does not cause a recompilation.
    """
    device = jax.local_devices()[0]
    affordable = 1 << (device_budget(device) // _BYTES_PER_VALUE).bit_length() - 1
    return min(affordable, _CPU_TILE if device.platform == "cpu" else _ACCELERATOR_TILE)


def local_mesh() -> Mesh | None:
    """A mesh of all local devices, or ``None`` if there is only one or the user has chosen a device or mesh."""
    devices = jax.local_devices()
    user_chose = jax.config.jax_default_device is not None or not jax.sharding.get_abstract_mesh().empty
    return None if user_chose or len(devices) == 1 else Mesh(devices, (_AXIS,))


def host_device() -> Any:
    """The CPU device, which runs the small compiled steps between calls to a host evaluator.

    If ``JAX_PLATFORMS`` leaves the CPU out, this is ``None``, which means JAX's default device.
    """
    check_jax_can_run()
    return _find_cpu()


@cache
def _find_cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None


def to_device(tree: Tree, sharding: NamedSharding | None = None) -> Tree:
    """Like ``jax.device_put``, but raise in a forked process where JAX would hang."""
    check_jax_can_run()
    return jax.device_put(tree, sharding)


def replicate(tree: Tree) -> Tree:
    """Put a copy on each device of ``local_mesh``."""
    mesh = local_mesh()
    return to_device(tree, None if mesh is None else NamedSharding(mesh, PartitionSpec()))


def shard_masks(
    tally: Callable[[Tree, Masks, Live], Shaped[Array, "validations masks ..."]],
    mesh: Mesh | None,
    tables: Tree,
    masks: Masks,
    live: Live,
) -> Shaped[Array, "validations masks ..."]:
    """Compute ``tally(tables, masks, live)`` with the masks sharded across the mesh.

    Each of n devices takes every n-th mask. That balances the work, since live masks tend to be adjacent.
    """
    if mesh is None:
        return tally(tables, masks, live)
    n_validations, n_masks = live.shape

    def local_shard(array: Array) -> Array:
        shards = pad_masks(array, mesh.size).reshape(n_validations, -1, mesh.size, *array.shape[2:])
        return lax.dynamic_index_in_dim(shards, lax.axis_index(_AXIS), axis=2, keepdims=False)

    def on_each_device(tables: Tree, masks: Masks, live: Live) -> Array:
        shards = lax.all_gather(tally(tables, local_shard(masks), local_shard(live)), _AXIS, axis=2)
        return lax.collapse(shards, 1, 3)[:, :n_masks]

    replicated = PartitionSpec()
    return jax.shard_map(
        on_each_device, mesh=mesh, in_specs=replicated, out_specs=replicated, check_vma=False
    )(tables, masks, live)


def pad_masks(
    array: Bool[Array, "validations masks ..."], multiple: int
) -> Bool[Array, "validations padded ..."]:
    """Pad the batch to a multiple of this size, with masks that are empty and not live."""
    n_padding = round_up(array.shape[1], multiple) - array.shape[1]
    return jnp.pad(array, [(0, 0), (0, n_padding), *[(0, 0)] * (array.ndim - 2)])
