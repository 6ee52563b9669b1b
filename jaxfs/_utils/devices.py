"""This process's devices: the size of a tile on one, and how a batch of masks is dealt out over several."""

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
Live = Bool[Array, "validations masks"]

_AXIS = "masks"
_BYTES_PER_VALUE = 16  # a float32, and the few temporaries of its size
_CPU_TILE = 2**21  # few enough for a CPU's caches
_ACCELERATOR_TILE = 2**27  # enough to fill an accelerator


def max_values() -> int:
    """How many float32 values one tile may hold. A power of two, since it is compiled in."""
    device = jax.local_devices()[0]
    affordable = 1 << (device_budget(device) // _BYTES_PER_VALUE).bit_length() - 1
    return min(affordable, _CPU_TILE if device.platform == "cpu" else _ACCELERATOR_TILE)


def local_mesh() -> Mesh | None:
    """All local devices, or ``None`` if there is only one or the user has placed the work already."""
    devices = jax.local_devices()
    named = jax.config.jax_default_device is not None or not jax.sharding.get_abstract_mesh().empty
    return None if named or len(devices) == 1 else Mesh(devices, (_AXIS,))


def host_device() -> Any:
    """The CPU, for small compiled steps between host calls; or the default, if ``JAX_PLATFORMS`` leaves it out."""
    check_jax_can_run()
    return _find_cpu()


@cache
def _find_cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None


def to_device(tree: Tree, sharding: NamedSharding | None = None) -> Tree:
    """``jax.device_put``, which raises where it would hang."""
    check_jax_can_run()
    return jax.device_put(tree, sharding)


def replicate(tree: Tree) -> Tree:
    """A copy on each device of ``local_mesh``."""
    mesh = local_mesh()
    return to_device(tree, None if mesh is None else NamedSharding(mesh, PartitionSpec()))


def shard_masks(
    tally: Callable[[Tree, Masks, Live], Shaped[Array, "validations masks ..."]],
    mesh: Mesh | None,
    tables: Tree,
    masks: Masks,
    live: Live,
) -> Shaped[Array, "validations masks ..."]:
    """``tally(tables, masks, live)``, with every n-th mask on each device: live masks tend to lie together."""
    if mesh is None:
        return tally(tables, masks, live)
    n_validations, n_masks = live.shape

    def own_hand(array: Array) -> Array:
        hands = pad_masks(array, mesh.size).reshape(n_validations, -1, mesh.size, *array.shape[2:])
        return lax.dynamic_index_in_dim(hands, lax.axis_index(_AXIS), axis=2, keepdims=False)

    def on_each_device(tables: Tree, masks: Masks, live: Live) -> Array:
        hands = lax.all_gather(tally(tables, own_hand(masks), own_hand(live)), _AXIS, axis=2)
        return lax.collapse(hands, 1, 3)[:, :n_masks]

    whole = PartitionSpec()
    return jax.shard_map(on_each_device, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)(
        tables, masks, live
    )


def pad_masks(
    array: Bool[Array, "validations masks ..."], multiple: int
) -> Bool[Array, "validations padded ..."]:
    """Add masks that are empty and not live."""
    spare = round_up(array.shape[1], multiple) - array.shape[1]
    return jnp.pad(array, [(0, 0), (0, spare), *[(0, 0)] * (array.ndim - 2)])
