"""The consistency filter (Liu and Setiono, 1996)."""

from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.arrays import whole_weights
from jaxfs._utils.options import check_choice
from jaxfs._utils.threads import run_ranges
from jaxfs.data.discretisation import discretise
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.majorities import ROWS_PER_PIECE, Voters, majority_weights


class Consistency(Evaluator):
    """A filter that scores a subset by how nearly its values determine the class.

    Rows that are equal on the subset are put together, and the score is the share of all rows that have the
    majority class of those equal to them. Numeric features are first binned by the class, and a missing value
    counts as a value of its own. Adding a feature never lowers the score, so ``BranchAndBound`` can use it.

    Args:
        backend: ``"auto"``, ``"cpu"`` or ``"xla"``. It has no effect: this filter always runs on the CPU.

    Example:
        The class is the exclusive or of the two features, so neither tells anything alone.

        >>> X, y = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]], [0, 1, 1, 0]
        >>> jaxfs.score_subsets(X, y, [[1, 0], [1, 1]], evaluator=jaxfs.Consistency())
        array([0.5, 1. ])

    References:
        H. Liu and R. Setiono. A probabilistic approach to feature selection: a filter solution. International
        Conference on Machine Learning, 1996.
    """

    monotone: ClassVar[bool] = True
    default_cv: ClassVar[str | None] = None

    def __init__(self, *, backend: str = "auto") -> None:
        self.backend = backend

    def bind(self, task: Task) -> Objective:
        check_choice("backend", self.backend, ("auto", "cpu", "xla"))
        return _ConsistencyObjective(task)


class _ConsistencyObjective(Objective):
    def __init__(self, task: Task) -> None:
        dataset, self._n_threads = task.dataset.counted(), task.n_threads
        self._columns = discretise(dataset, task.n_threads)
        self._voters = Voters.of(dataset.labels, whole_weights(dataset.weights))

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        masks, totals = np.ascontiguousarray(masks), np.empty(len(masks), np.int64)

        def work(start: int, stop: int) -> None:
            majority_weights(self._columns, self._voters, masks[start:stop], totals[start:stop])

        run_ranges(work, len(masks), self._n_threads, 1 + ROWS_PER_PIECE // len(self._voters.labels))
        return totals / self._voters.weights.sum()
