"""Neighbours whose votes fade with distance: the evaluator behind the default selector."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Objective, Task
from jaxfs.evaluators.scaling import MISSING_RULES, SCALES, column_kinds, scale_fold
from jaxfs.evaluators.scoring import SCORERS
from jaxfs.evaluators.wrapper import Predictor, Wrapper
from jaxfs.kernels.arrays import LOSS_STEP, pad_to, round_up
from jaxfs.kernels.neighbours.device import choose_backend
from jaxfs.kernels.neighbours.smooth import WHOLE_LOSS, Truth
from jaxfs.kernels.neighbours.smooth_cpu import SmoothCpuKernel
from jaxfs.kernels.neighbours.smooth_xla import MASKS_PER_TILE, SmoothDeviceKernel
from jaxfs.kernels.neighbours.table import Table
from jaxfs.options import check_choice, check_count

BRIER = "brier"
_MOST_DEVICE_TABLES = 16  # each is compiled apart


class SmoothNeighbours(Wrapper):
    """Scores a subset by a vote of near rows, the nearer counting for more.

    With ``scoring="brier"`` the score is 1 less half the Brier score of the votes' shares. Unlike accuracy it
    moves with every small gain, and is less noisy, so a search finds more and overfits less.

    Args:
        k: How many of the nearest rows set the reach of each query's vote.
        scale: As for ``EDT``. ``"tempered"`` is half ranks and half clipped standard scores.
        missing: As for ``EDT``.
        backend: ``"auto"``, ``"cpu"`` or ``"xla"``. Only ``"brier"`` is scored on an accelerator.
    """

    default_cv: ClassVar[str | None] = "loo"

    def __init__(
        self, *, k: int = 12, scale: str = "tempered", missing: str = "equal", backend: str = "auto"
    ) -> None:
        self.k = k
        self.scale = scale
        self.missing = missing
        self.backend = backend

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        return _SmoothPredictor(self._table(train, queries), self.k, n_threads)

    def block_predictor(self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int) -> Predictor:
        return _SmoothPredictor(self._table(train, train.values, blocks), self.k, n_threads)

    def bind(self, task: Task) -> Objective:
        check_count("k", self.k, 1, 1024)
        check_choice("scale", self.scale, SCALES)
        check_choice("missing", self.missing, MISSING_RULES)
        check_choice("scoring", task.scoring, [BRIER, *SCORERS])
        backend = choose_backend(self.backend)
        if task.scoring != BRIER:
            return super().bind(task)
        validations = [self._folds(task.dataset, each) for each in task.validations]
        if backend == "cpu" or sum(map(len, validations)) > _MOST_DEVICE_TABLES:
            return _CpuObjective(validations, self.k, task.n_threads)
        kernels = [[SmoothDeviceKernel.of(*fold, self.k) for fold in folds] for folds in validations]
        return _DeviceObjective(SmoothLoss(kernels))

    def _folds(self, dataset: Dataset, validation: Validation) -> list[tuple[Table, Truth]]:
        folds = []
        for train, query in validation.folds:
            blocks = None if validation.blocks is None else validation.blocks[train]
            shares = dataset.weights[query] / dataset.weights[query].sum() / len(validation.folds)
            table = self._table(dataset.take(train), dataset.values[query], blocks)
            folds.append((table, Truth.of(dataset.labels[query], shares)))
        return folds

    def _table(
        self,
        train: Dataset,
        queries: Float[np.ndarray, "queries features"],
        blocks: Int[np.ndarray, " train"] | None = None,
    ) -> Table:
        return scale_fold(train, queries, column_kinds(train, queries), self.scale, self.missing, blocks)


class _SmoothPredictor(SmoothCpuKernel, Predictor):
    """The kernel, with ``Predictor``'s likeliest class."""


class _CpuObjective(Objective):
    def __init__(self, validations: list[list[tuple[Table, Truth]]], k: int, n_threads: int) -> None:
        self._validations = [
            [(SmoothCpuKernel(table, k, n_threads), truth) for table, truth in folds] for folds in validations
        ]

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        losses = [kernel.losses(masks, truth) for kernel, truth in self._validations[validation]]
        return 1 - np.sum(losses, axis=0) / WHOLE_LOSS


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothLoss:
    """Half the Brier score as a pytree, with a kernel for each fold of each validation."""

    kernels: list[list[SmoothDeviceKernel]]

    def __call__(
        self, masks: Bool[Array, "runs population features"], live: Bool[Array, "runs population"]
    ) -> Float[Array, "runs population"]:
        by_validation = masks.reshape(len(self.kernels), -1, masks.shape[-1])
        losses = jnp.stack([self.whole_losses(each, index) for index, each in enumerate(by_validation)])
        step = int(LOSS_STEP * WHOLE_LOSS)
        return ((losses + step // 2) // step).astype(jnp.float32).reshape(live.shape) * LOSS_STEP

    def whole_losses(self, masks: Bool[Array, "masks features"], validation: int) -> Int[Array, " masks"]:
        losses = [kernel.losses(masks) for kernel in self.kernels[validation]]
        return jnp.stack(losses).sum(axis=0, dtype=jnp.int32)


class _DeviceObjective(Objective):
    backend = "xla"

    def __init__(self, loss: SmoothLoss) -> None:
        self.device_loss = self._loss = loss

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        batches = pad_to(masks, round_up(len(masks), MASKS_PER_TILE)).reshape(
            -1, MASKS_PER_TILE, masks.shape[1]
        )
        losses = [self._loss.whole_losses(jnp.asarray(batch), validation) for batch in batches]
        return 1 - np.concatenate(jax.device_get(losses))[: len(masks)] / WHOLE_LOSS
