"""Decision Table Majority (Kohavi, 1995): the rows that match a query exactly vote on its class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Objective, Task
from jaxfs.evaluators.wrapper import Fit, Predictor, Wrapper, WrapperObjective
from jaxfs.kernels.arrays import pad_to, whole_weights
from jaxfs.kernels.grouping import CodedColumns, match_votes
from jaxfs.kernels.threads import run_ranges

_ROWS_PER_PIECE = 20_000  # less work than this is not worth handing to a thread


class DTM(Wrapper):
    """Scores a subset by a decision table on it.

    A query takes the majority class of the training rows that equal it on every selected column, or of all
    training rows if none does. A missing value equals a missing value. Numbers are not binned, so the table
    suits nominal columns and numbers with few distinct values.
    """

    default_cv: ClassVar[str | None] = "loo"

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        n_rows = train.n_rows + len(queries)  # the queries join the table as rows of no weight
        return _Table(
            CodedColumns.of(np.concatenate([train.values, queries])),
            pad_to(train.labels, n_rows),
            pad_to(whole_weights(train.weights), n_rows),
            np.array([train.n_rows, n_rows]),
            train.n_classes,
            n_threads,
        )

    def bind(self, task: Task) -> Objective:
        return _DTMObjective(self, task)


@dataclass(frozen=True)
class _Table(Predictor):
    """Rows laid out for ``match_votes``."""

    columns: CodedColumns
    labels: Int[np.ndarray, " rows"]
    weights: Int[np.ndarray, " rows"]
    block_edges: Int[np.ndarray, " edges"]
    n_classes: int
    n_threads: int

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        votes = self._match(masks, keep_votes=True)[1]
        return votes / votes.sum(axis=2, keepdims=True)

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        return self._match(masks, keep_votes=False)[0]

    def _match(
        self, masks: Bool[np.ndarray, "masks features"], keep_votes: bool
    ) -> tuple[Int[np.ndarray, "masks queries"], Int[np.ndarray, "masks queries_or_none classes"]]:
        masks, n_queries = np.ascontiguousarray(masks), len(self.labels) - self.block_edges[0]
        winners = np.empty((len(masks), n_queries), np.int32)
        votes = np.empty((len(masks), n_queries if keep_votes else 0, self.n_classes), np.int32)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            match_votes(
                self.columns,
                self.labels,
                self.weights,
                self.block_edges,
                masks[part],
                winners[part],
                votes[part],
            )

        run_ranges(work, len(masks), self.n_threads, 1 + _ROWS_PER_PIECE // len(self.labels))
        return winners, votes


class _DTMObjective(WrapperObjective):
    """Leaves a block out by taking its votes off one table, in place of a fit for each block."""

    def _prepare(self, validation: Validation) -> Iterable[Fit]:
        if validation.blocks is None:
            return super()._prepare(validation)
        rows = validation.folds[0].query
        order = np.argsort(validation.blocks[rows], kind="stable")
        dataset = self._task.dataset.take(rows[order])
        starts = np.unique(validation.blocks[rows[order]], return_index=True)[1]
        table = _Table(
            CodedColumns.of(dataset.values),
            dataset.labels,
            whole_weights(dataset.weights),
            np.append(starts, len(rows)),
            dataset.n_classes,
            self._task.n_threads,
        )
        return [(0, order, table)]
