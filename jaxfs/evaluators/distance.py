"""The Euclidean distance filter."""

from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.measures.class_means import squared_gaps
from jaxfs.kernels.masked_sums import TERM_BITS, TermSums

_CELLS_PER_BATCH = 2**21  # masks x pairs of classes held at once


class Distance(Evaluator):
    """The distance between class means on the subset's standardised columns, averaged over class pairs.

    Every feature adds to it, so use it with a size limit or a size penalty.
    """

    monotone: ClassVar[bool] = True
    default_cv: ClassVar[str | None] = None

    def bind(self, task: Task) -> Objective:
        return _DistanceObjective(task.dataset)


class _DistanceObjective(Objective):
    backend = "xla"

    def __init__(self, dataset: Dataset) -> None:
        n_classes = np.count_nonzero(dataset.class_weights)
        self._n_pairs = n_classes * (n_classes - 1) // 2
        gaps = np.empty((dataset.n_features, self._n_pairs))
        for features, block in squared_gaps(dataset):
            gaps[features] = block
        self._scale = 2.0 ** (TERM_BITS - 1) / max(gaps.sum(axis=0).max(), 1)
        gaps *= self._scale
        self._sums = TermSums(np.rint(gaps, out=gaps).astype(np.int64))

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        scores, batch_size = np.empty(len(masks)), 1 + _CELLS_PER_BATCH // self._n_pairs
        for start in range(0, len(masks), batch_size):
            distances = np.sqrt(self._sums(masks[start : start + batch_size]) / self._scale)
            # A running sum has one order whatever the batch, and rounding in one order is monotone.
            scores[start : start + batch_size] = distances.cumsum(axis=1)[:, -1] / self._n_pairs
        return scores
