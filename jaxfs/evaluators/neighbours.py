"""What the evaluators that run on the neighbour kernel share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Objective, Task
from jaxfs.evaluators.scaling import MISSING_RULES, SCALES, column_kinds, scale_fold
from jaxfs.evaluators.scoring import SCORERS, TallyScorer, make_scorer
from jaxfs.evaluators.wrapper import Predictor, Wrapper
from jaxfs.kernels.arrays import pad_to, round_up
from jaxfs.kernels.neighbours.cpu import CpuKernel
from jaxfs.kernels.neighbours.device import DeviceKernel, choose_backend
from jaxfs.kernels.threads import run_ranges
from jaxfs.options import check_choice

_TALLIED = [name for name, scorer in SCORERS.items() if issubclass(scorer, TallyScorer)]


class NeighbourEvaluator(Wrapper):
    """A vote among the nearest training rows."""

    default_cv: ClassVar[str | None] = "loo"
    scale: str
    missing: str
    backend: str

    @property
    @abstractmethod
    def k(self) -> int:
        """The rows tied with the k-th nearest vote."""

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        self._check()
        table = scale_fold(train, queries, column_kinds(train, queries), self.scale, self.missing)
        return CpuKernel(table, self.k, n_threads)

    def block_predictor(self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int) -> Predictor:
        table = scale_fold(train, train.values, column_kinds(train), self.scale, self.missing, blocks)
        return CpuKernel(table, self.k, n_threads)

    def bind(self, task: Task) -> Objective:
        self._check()
        # The device counts predictions, not probabilities, and stacks only validations of one shape.
        stackable = len({len(each.folds) for each in task.validations}) == 1
        if choose_backend(self.backend) != "cpu" and task.scoring in _TALLIED and stackable:
            return _DeviceObjective(self.loss(task))
        return super().bind(task)

    def loss(self, task: Task) -> "NeighbourLoss":
        """The loss as a JAX function, even on a machine where the ``cpu`` back end would be faster."""
        self._check()
        check_choice("scoring", task.scoring, _TALLIED)
        return NeighbourLoss.of(self, task, choose_backend(self.backend))

    def _check(self) -> None:
        check_choice("scale", self.scale, SCALES)
        check_choice("missing", self.missing, MISSING_RULES)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NeighbourLoss:
    """The loss as a pytree. The kernel holds each validation's folds in turn, and the scorers are stacked."""

    kernel: DeviceKernel
    scorers: TallyScorer

    @classmethod
    def of(cls, evaluator: NeighbourEvaluator, task: Task, backend: str) -> Self:
        dataset, kinds = task.dataset, column_kinds(task.dataset)
        tables = [
            scale_fold(
                dataset.take(train),
                dataset.values[query],
                kinds,
                evaluator.scale,
                evaluator.missing,
                None if validation.blocks is None else validation.blocks[train],
            )
            for validation in task.validations
            for train, query in validation.folds
        ]
        kernel = DeviceKernel.of(tables, evaluator.k, backend)
        n_queries = kernel.lanes.real_queries.shape[1]
        scorers = [make_scorer(task.scoring, dataset, each, n_queries) for each in task.validations]
        return cls(kernel, jax.device_put(jax.tree.map(lambda *each: np.stack(each), *scorers)))

    def __call__(
        self,
        masks: Bool[Array, "*runs population features"],
        live: Bool[Array, "*runs population"] | None = None,
    ) -> Float[Array, "*runs population"]:
        """1 - score. Masks that are not ``live`` are skipped, and their losses mean nothing."""
        live = jnp.ones(masks.shape[:-1], bool) if live is None else live
        n_validations = len(self.scorers.labels)
        tallies = self.tally(
            masks.reshape(n_validations, -1, masks.shape[-1]), live.reshape(n_validations, -1)
        )
        return jax.vmap(type(self.scorers).losses)(self.scorers, tallies).reshape(live.shape)

    @jax.jit
    def tally(
        self, masks: Bool[Array, "validations masks features"], live: Bool[Array, "validations masks"]
    ) -> Int[Array, "validations masks ..."]:
        """Predict every fold and count, in as many batches as memory asks for."""
        (n_validations, n_folds, _), n_masks = self.scorers.labels.shape, live.shape[1]

        def tally_batch(batch: tuple[Array, Array]) -> Array:
            predictions = self.kernel.predict(*(jnp.repeat(each, n_folds, axis=0) for each in batch))
            by_fold = predictions.reshape(n_validations, n_folds, *predictions.shape[1:]).swapaxes(1, 2)
            return jnp.asarray(jax.vmap(type(self.scorers).tally)(self.scorers, by_fold))

        n_batches = -(-n_masks // self.kernel.most_masks)
        if n_batches == 1:
            return tally_batch((masks, live))

        def in_batches(array: Array) -> Array:
            widths = [(0, 0), (0, round_up(n_masks, n_batches) - n_masks), *[(0, 0)] * (array.ndim - 2)]
            return jnp.stack(jnp.split(jnp.pad(array, widths), n_batches, axis=1))

        return jnp.concatenate(lax.map(tally_batch, (in_batches(masks), in_batches(live))), axis=1)[
            :, :n_masks
        ]


class _DeviceObjective(Objective):
    _FEWEST_MASKS = 64  # batches grow from here by fours, so that few sizes are compiled
    _IN_FLIGHT = 3  # batches, so that the device works while the host copies

    def __init__(self, loss: NeighbourLoss) -> None:
        self.backend, self.device_loss, self._loss = loss.kernel.backend, loss, loss

    @cached_property
    def _scorers(self) -> TallyScorer:
        return jax.device_get(self._loss.scorers)

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        size, n_validations = self._FEWEST_MASKS, len(self._scorers.labels)
        while size < len(masks):
            size *= 4
        size = min(size, self._loss.kernel.most_masks)
        own = np.arange(n_validations)[:, None] == validation

        scorer, scores = (
            jax.tree.map(lambda stacked: stacked[validation], self._scorers),
            np.empty(len(masks)),
        )

        def score_batches(start: int, stop: int) -> None:
            for rows in (slice(batch * size, (batch + 1) * size) for batch in range(start, stop)):
                count = len(scores[rows])
                padded = masks[rows] if count == size else pad_to(masks[rows], size)
                every = np.broadcast_to(padded, (n_validations, *padded.shape))
                tallies = np.asarray(self._loss.tally(every, own & (np.arange(size) < count)))
                scores[rows] = scorer.finish(tallies[validation, :count])

        score_batches(0, 1)  # alone, since it may have to compile
        n_later = -(-len(masks) // size) - 1
        run_ranges(lambda start, stop: score_batches(start + 1, stop + 1), n_later, self._IN_FLIGHT)
        return scores
