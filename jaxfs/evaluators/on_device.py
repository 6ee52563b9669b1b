"""Makes an objective of a loss that is computed on the devices, for a compiled search or for the host."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from jaxfs._utils.arrays import pad_to
from jaxfs._utils.compiling import jit_recent
from jaxfs._utils.devices import Live, Masks, local_mesh, replicate, shard_masks
from jaxfs._utils.threads import run_ranges
from jaxfs.evaluators.base import Objective

# This is one device's smallest batch. Sizes grow by factors of four, so that few are compiled.
_MIN_MASKS = 64
_IN_FLIGHT = 3  # This many batches run at once, so that the devices work while the host copies.

# This turns a validation's tallies into float64 scores on the host.
Finish = Callable[[Int[np.ndarray, "masks ..."]], Float[np.ndarray, " masks"]]


class TalliedLoss(ABC):
    """A loss that is computed from *tallies*, which are a few integer counts for each mask.

    Integer sums are exact, so neither the batch nor the number of devices can change the loss. A subclass
    must be a pytree.
    """

    @property
    @abstractmethod
    def n_validations(self) -> int: ...

    @abstractmethod
    def tally(self, masks: Masks, live: Live) -> Int[Array, "validations masks ..."]:
        """Count the tallies of the ``live`` masks, which are those that need a score."""

    @abstractmethod
    def losses(self, tallies: Int[Array, "validations masks ..."]) -> Float[Array, "validations masks"]:
        """Turn tallies into ``1 - score``, in multiples of ``LOSS_STEP``."""

    def __call__(
        self,
        masks: Bool[Array, "*runs population features"],
        live: Bool[Array, "*runs population"] | None = None,
    ) -> Float[Array, "*runs population"]:
        """Each mask's ``1 - score``. Masks that are not ``live`` are skipped, and their losses mean nothing."""
        live = jnp.ones(masks.shape[:-1], bool) if live is None else live
        tallies = _tally(
            self, masks.reshape(self.n_validations, -1, masks.shape[-1]), live.reshape(self.n_validations, -1)
        )
        return self.losses(tallies).reshape(live.shape)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Sharded(TalliedLoss):
    """A loss whose masks are sharded over the devices of a mesh."""

    loss: TalliedLoss
    mesh: Mesh | None = field(metadata={"static": True})

    @property
    def n_validations(self) -> int:
        return self.loss.n_validations

    def tally(self, masks: Masks, live: Live) -> Int[Array, "validations masks ..."]:
        return shard_masks(type(self.loss).tally, self.mesh, self.loss, masks, live)

    def losses(self, tallies: Int[Array, "validations masks ..."]) -> Float[Array, "validations masks"]:
        return self.loss.losses(tallies)


@jit_recent
def _tally(loss: TalliedLoss, masks: Masks, live: Live) -> Int[Array, "validations masks ..."]:
    return loss.tally(masks, live)


class DeviceObjective(Objective):
    """Scores masks by a tallied loss, sharded over all local devices.

    Args:
        finishes: For each validation, the function that turns its tallies into scores.
        max_masks: The most masks to send to one device at a time.
    """

    def __init__(self, loss: TalliedLoss, finishes: list[Finish], max_masks: int, backend: str) -> None:
        self.device_loss = self._loss = _Sharded(replicate(loss), local_mesh())
        self.backend, self._finishes, self._max_masks = backend, finishes, max_masks

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        size, scores = self._batch_size(len(masks)), np.empty(len(masks))
        own = np.arange(self._loss.n_validations)[:, None] == validation

        def score_batches(start: int, stop: int) -> None:
            for rows in (slice(batch * size, (batch + 1) * size) for batch in range(start, stop)):
                count = len(scores[rows])
                padded = masks[rows] if count == size else pad_to(masks[rows], size)
                every = np.broadcast_to(padded, (len(own), *padded.shape))
                tallies = np.asarray(_tally(self._loss, every, own & (np.arange(size) < count)))
                scores[rows] = self._finishes[validation](tallies[validation, :count])

        score_batches(0, 1)  # The first batch runs alone, since it may have to compile.
        n_later = -(-len(masks) // size) - 1
        # Collectives launched by two threads could reach the devices in different orders, and deadlock.
        n_threads = _IN_FLIGHT if self._loss.mesh is None else 1
        run_ranges(lambda start, stop: score_batches(start + 1, stop + 1), n_later, n_threads)
        return scores

    def _batch_size(self, n_masks: int) -> int:
        size, n_devices = _MIN_MASKS, 1 if self._loss.mesh is None else self._loss.mesh.size
        while size * n_devices < n_masks:
            size *= 4
        return min(size, self._max_masks) * n_devices
