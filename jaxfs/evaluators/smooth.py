"""Neighbours whose votes fade with distance, which the default selector uses."""

from dataclasses import dataclass, field
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Real

from jaxfs._utils.arrays import as_loss
from jaxfs._utils.devices import Live, Masks
from jaxfs._utils.options import check_choice, check_count
from jaxfs._utils.placement import Cost
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.base import Objective, Task
from jaxfs.evaluators.neighbours.cost import neighbour_cost
from jaxfs.evaluators.neighbours.device import BACKENDS
from jaxfs.evaluators.neighbours.scaled_fold import ScaledFold
from jaxfs.evaluators.neighbours.scaling import check_scaling, column_kinds, scale_fold, scale_folds
from jaxfs.evaluators.neighbours.smooth import LOSS_SCALE, QueryTargets
from jaxfs.evaluators.neighbours.smooth_cpu import SmoothCpuKernel
from jaxfs.evaluators.neighbours.smooth_xla import SmoothDeviceKernel
from jaxfs.evaluators.on_device import DeviceObjective, TalliedLoss
from jaxfs.evaluators.wrapper import Predictor, Wrapper
from jaxfs.metrics.probabilities import Brier

_MAX_MASKS = 1024  # At most this many are sent to a device at a time.


class SmoothNeighbours(Wrapper):
    """Scores a subset by a distance-weighted vote of the nearest rows. The default selector uses it.

    A training row's vote fades smoothly to zero with its distance from the query, over a radius that adapts
    to the local density. Each class's share of the vote is its probability. For a numeric target, the
    prediction is the mean that the votes weight.

    For classes it is meant for ``scoring="brier"``, where the score is 1 minus half the Brier score. Unlike
    accuracy, that score responds to every small gain and is less noisy, so a search finds better subsets and
    overfits less. R2 does the same for numbers. With ``cv="auto"``, subsets are scored by leave-one-out.

    Args:
        k: How many of the nearest rows set the radius of each query's vote, from 1 to 1024.
        scale: How numeric columns are made comparable, as for ``EDT``.
        missing: How far a missing value is from others, as for ``EDT``.
        backend: Where the scores are computed: ``"auto"``, ``"cpu"`` or ``"xla"``, as for ``EDT``. Only
            ``scoring="brier"`` can run on an accelerator, so a numeric target always runs on the CPU.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> sepals, petals = [1, 1, 0, 0], [0, 0, 1, 1]
        >>> jaxfs.score_subsets(X, y, [sepals, petals], jaxfs.SmoothNeighbours(), scoring="brier").round(2)
        array([0.84, 0.98])

    References:
        Brier, "Verification of Forecasts Expressed in Terms of Probability", Monthly Weather Review 78, 1950.
    """

    default_cv: ClassVar[str | None] = "loo"

    def __init__(
        self, *, k: int = 12, scale: str = "tempered", missing: str = "equal", backend: str = "auto"
    ) -> None:
        self.k = k
        self.scale = scale
        self.missing = missing
        self.backend = backend

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        return _SmoothPredictor(self._scaled_fold(train, queries), self.k, n_threads)

    def block_predictor(self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int) -> Predictor:
        return _SmoothPredictor(self._scaled_fold(train, train.values, blocks), self.k, n_threads)

    def cost(self, task: Task) -> Cost:
        return neighbour_cost(task, reads_all_columns=False) if task.scoring == Brier.name else Cost()

    def bind(self, task: Task) -> Objective:
        check_count("k", self.k, 1, 1024)
        check_scaling(self.scale, self.missing)
        check_choice("backend", self.backend, BACKENDS)
        if task.scoring != Brier.name:  # The kernels have only the Brier score built in.
            return super().bind(task)
        validations = [self._folds(task.dataset, each) for each in task.validations]
        if not self.uses_accelerator(task):
            return _CpuObjective(validations, self.k, task.n_threads)
        kernel = SmoothDeviceKernel.of([fold for folds in validations for fold in folds], self.k)
        max_masks = max(1, min(_MAX_MASKS, kernel.tile_size // (len(kernel.unit) * task.dataset.n_features)))
        loss = SmoothLoss(kernel, len(validations[0]))
        return DeviceObjective(loss, [_score_of] * len(validations), max_masks, "xla")

    def _folds(self, dataset: Dataset, validation: Validation) -> list[tuple[ScaledFold, QueryTargets]]:
        targets = []
        for _, query in validation.folds:
            shares = dataset.weights[query] / dataset.weights[query].sum() / len(validation.folds)
            targets.append(QueryTargets.of(dataset.labels[query], shares))
        return list(zip(scale_folds(dataset, validation, self.scale, self.missing), targets, strict=True))

    def _scaled_fold(
        self,
        train: Dataset,
        queries: Float[np.ndarray, "queries features"],
        blocks: Int[np.ndarray, " train"] | None = None,
    ) -> ScaledFold:
        return scale_fold(train, queries, column_kinds(train, queries), self.scale, self.missing, blocks)


class _SmoothPredictor(SmoothCpuKernel, Predictor):
    """The CPU kernel as a ``Predictor``, which predicts a number or the class with the largest share."""

    def __init__(self, fold: ScaledFold, k: int, n_threads: int) -> None:
        super().__init__(fold, k, n_threads)
        self._targets = fold.targets

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Real[np.ndarray, "masks queries"]:
        return super().predict(masks) if self._targets is None else self.means(masks, self._targets)


class _CpuObjective(Objective):
    def __init__(
        self, validations: list[list[tuple[ScaledFold, QueryTargets]]], k: int, n_threads: int
    ) -> None:
        self._validations = [
            [(SmoothCpuKernel(fold, k, n_threads), targets) for fold, targets in folds]
            for folds in validations
        ]

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        losses = [kernel.losses(masks, targets) for kernel, targets in self._validations[validation]]
        return _score_of(np.sum(losses, axis=0))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothLoss(TalliedLoss):
    """Half the Brier score, as a pytree. The kernel holds the folds of one validation after another."""

    kernel: SmoothDeviceKernel
    n_folds: int = field(metadata={"static": True})

    @property
    def n_validations(self) -> int:
        return len(self.kernel.unit) // self.n_folds

    def tally(self, masks: Masks, live: Live) -> Int[Array, "validations masks"]:
        losses = self.kernel.losses(*(jnp.repeat(each, self.n_folds, axis=0) for each in (masks, live)))
        return losses.reshape(self.n_validations, self.n_folds, -1).sum(axis=1, dtype=jnp.int32)

    def losses(self, tallies: Int[Array, "validations masks"]) -> Float[Array, "validations masks"]:
        return as_loss(tallies)


def _score_of(losses: Int[np.ndarray, " masks"]) -> Float[np.ndarray, " masks"]:
    return 1 - losses / LOSS_SCALE
