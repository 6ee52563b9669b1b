"""The consistency filter (Liu and Setiono, 1996)."""

from typing import ClassVar

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.arrays import whole_weights
from jaxfs._utils.options import check_choice
from jaxfs._utils.threads import run_ranges
from jaxfs.data.discretisation import discretise
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.majorities import ROWS_PER_PIECE, Voters, majority_weights
from jaxfs.evaluators.sorted_groups import SortedGroups

_MIN_ROWS_ON_DEVICE = 3e8  # over all masks; a CPU hashes fewer in the time that a GPU takes to compile


class Consistency(Evaluator):
    """The share of the rows that have the majority class among the rows equal to them on the subset.

    Numeric columns are binned by the class first, and missing is a value of its own.

    Args:
        backend: ``"cpu"`` hashes rows, and ``"xla"`` sorts them on JAX's default device. ``"auto"`` is
            ``"xla"`` for a large job on an accelerator. The scores are the same, bit for bit.
    """

    monotone: ClassVar[bool] = True
    default_cv: ClassVar[str | None] = None

    def __init__(self, *, backend: str = "auto") -> None:
        self.backend = backend

    def bind(self, task: Task) -> Objective:
        check_choice("backend", self.backend, ("auto", "cpu", "xla"))
        if self.backend == "auto":
            small = task.workload.n_masks * task.dataset.n_rows < _MIN_ROWS_ON_DEVICE
            return _ConsistencyObjective(task, "cpu" if small or jax.default_backend() == "cpu" else "xla")
        return _ConsistencyObjective(task, self.backend)


class _ConsistencyObjective(Objective):
    def __init__(self, task: Task, backend: str) -> None:
        dataset = task.dataset.counted()
        self.backend, self._n_threads = backend, task.n_threads
        self._columns = discretise(dataset, task.n_threads)
        self._voters = Voters.of(dataset.labels, whole_weights(dataset.weights))
        self._on_device = SortedGroups(self._columns, self._voters) if backend == "xla" else None

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        totals = self._on_device.majority_weights(masks) if self._on_device else self._on_host(masks)
        return totals / self._voters.weights.sum()

    def _on_host(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, " masks"]:
        masks, totals = np.ascontiguousarray(masks), np.empty(len(masks), np.int64)

        def work(start: int, stop: int) -> None:
            majority_weights(self._columns, self._voters, masks[start:stop], totals[start:stop])

        run_ranges(work, len(masks), self._n_threads, 1 + ROWS_PER_PIECE // len(self._voters.labels))
        return totals
