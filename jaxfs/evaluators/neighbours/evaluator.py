"""The base class of the evaluators that take hard votes, and their loss on an accelerator."""

from abc import abstractmethod
from dataclasses import dataclass
from operator import itemgetter
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxfs._utils.devices import Live, Masks, pad_masks
from jaxfs._utils.options import check_choice
from jaxfs._utils.placement import Cost
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.base import Objective, Task
from jaxfs.evaluators.neighbours.cost import neighbour_cost
from jaxfs.evaluators.neighbours.cpu import CpuKernel
from jaxfs.evaluators.neighbours.device import BACKENDS, DeviceKernel, choose_backend
from jaxfs.evaluators.neighbours.scaling import check_scaling, column_kinds, scale_fold, scale_folds
from jaxfs.evaluators.on_device import DeviceObjective, TalliedLoss
from jaxfs.evaluators.wrapper import Predictor, Wrapper
from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.classes import TalliedMetric
from jaxfs.metrics.registry import METRICS
from jaxfs.metrics.tallies import Tally

_TALLIED = {name: metric for name, metric in METRICS.items() if isinstance(metric, TalliedMetric)}


class NeighbourEvaluator(Wrapper):
    """Scores a subset by a vote among each query's nearest training rows."""

    default_cv: ClassVar[str | None] = "loo"
    fits_per_fold: ClassVar[bool] = True
    scale: str
    missing: str
    backend: str

    @property
    @abstractmethod
    def k(self) -> int:
        """How many of the nearest rows vote. Rows that tie with the k-th vote too."""

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        check_scaling(self.scale, self.missing)
        fold = scale_fold(train, queries, column_kinds(train, queries), self.scale, self.missing)
        return CpuKernel(fold, self.k, n_threads)

    def block_predictor(self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int) -> Predictor:
        fold = scale_fold(train, train.values, column_kinds(train), self.scale, self.missing, blocks)
        return CpuKernel(fold, self.k, n_threads)

    def cost(self, task: Task) -> Cost:
        # The accelerator's kernel gives predicted classes, but no probabilities or numbers.
        return neighbour_cost(task, reads_all_columns=True) if task.metric in _TALLIED.values() else Cost()

    def bind(self, task: Task) -> Objective:
        check_scaling(self.scale, self.missing)
        check_choice("backend", self.backend, BACKENDS)
        return self.loss(task).objective() if self.uses_accelerator(task) else super().bind(task)

    def loss(self, task: Task) -> "NeighbourLoss":
        """The loss as a JAX function, even on a machine where the ``cpu`` back end would be faster."""
        check_scaling(self.scale, self.missing)
        if task.dataset.is_regression:
            raise ValueError("The loss in JAX needs classes. Score a numeric target with score_subsets.")
        check_choice("scoring", task.scoring, _TALLIED)
        return NeighbourLoss.of(self, task, choose_backend(self.backend))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NeighbourLoss(TalliedLoss):
    """The loss as a pytree.

    Attributes:
        kernel: Holds the folds of the first validation, then those of the second, and so on.
        scorers: The metric's ``Tally`` for each validation, stacked.
    """

    kernel: DeviceKernel
    scorers: Tally

    @classmethod
    def of(cls, evaluator: NeighbourEvaluator, task: Task, backend: str) -> Self:
        dataset, rules = task.dataset, (evaluator.scale, evaluator.missing)
        folds = [fold for each in task.validations for fold in scale_folds(dataset, each, *rules)]
        kernel = DeviceKernel.of(folds, evaluator.k, backend)
        n_queries = kernel.bucketed.real_queries.shape[1]
        metric = _TALLIED[task.metric.name]
        scorers = [metric.tally(FoldTargets.of(dataset, each, n_queries)) for each in task.validations]
        return cls(kernel, jax.device_put(jax.tree.map(lambda *each: np.stack(each), *scorers)))

    @property
    def n_validations(self) -> int:
        return len(self.scorers.labels)

    def tally(self, masks: Masks, live: Live) -> Int[Array, "validations masks ..."]:
        """Predict every fold and tally the predictions, in batches of masks that fit in memory."""
        (n_validations, n_folds, _), n_masks = self.scorers.labels.shape, live.shape[1]

        def tally_batch(batch: tuple[Array, Array]) -> Array:
            predictions = self.kernel.predict(*(jnp.repeat(each, n_folds, axis=0) for each in batch))
            by_fold = predictions.reshape(n_validations, n_folds, *predictions.shape[1:]).swapaxes(1, 2)
            return jnp.asarray(jax.vmap(type(self.scorers).tally)(self.scorers, by_fold))

        n_batches = -(-n_masks // self.kernel.max_masks)
        if n_batches == 1:
            return tally_batch((masks, live))

        def in_batches(array: Array) -> Array:
            padded = pad_masks(array, n_batches)
            return padded.reshape(n_validations, n_batches, -1, *array.shape[2:]).swapaxes(0, 1)

        tallies = lax.map(tally_batch, (in_batches(masks), in_batches(live)))
        return lax.collapse(tallies.swapaxes(0, 1), 1, 3)[:, :n_masks]

    def losses(self, tallies: Int[Array, "validations masks ..."]) -> Float[Array, "validations masks"]:
        return jax.vmap(type(self.scorers).losses)(self.scorers, tallies)

    def objective(self) -> DeviceObjective:
        on_host = jax.device_get(self.scorers)
        finishes = [jax.tree.map(itemgetter(each), on_host).finish for each in range(self.n_validations)]
        return DeviceObjective(self, finishes, self.kernel.max_masks, self.kernel.backend)
