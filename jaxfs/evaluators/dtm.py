"""Decision Table Majority (Kohavi, 1995): the rows that match a query exactly vote on its target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int, Real, Shaped

from jaxfs._utils.arrays import pad_to, whole_weights
from jaxfs._utils.threads import run_ranges
from jaxfs.data.dataset import Dataset
from jaxfs.data.grouping import CodedColumns
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.majorities import ROWS_PER_PIECE, Voters, match_votes
from jaxfs.evaluators.matching_means import NumericVoters, match_means
from jaxfs.evaluators.wrapper import Predictor, Wrapper


class DTM(Wrapper):
    """Decision Table Majority, a wrapper that predicts from the training rows that match a row exactly.

    A held-out row gets the majority class of the training rows that equal it on every selected feature, or of
    all training rows if none does. For a numeric target it gets their weighted mean. A missing value equals a
    missing value. Numeric features are not binned, so it suits nominal ones and those with few distinct values.

    With this evaluator ``cv="auto"`` means leave-one-out, which costs about as much as a single fold.
    ``DTMClassifier`` is the same model as a classifier.

    Example:
        The class is the exclusive or of the two features.

        >>> X, y = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]] * 2, [0, 1, 1, 0] * 2
        >>> jaxfs.score_subsets(X, y, [[1, 0], [1, 1]], evaluator=jaxfs.DTM(), cv="loo")
        array([0., 1.])

    References:
        R. Kohavi. The power of decision tables. European Conference on Machine Learning, 1995.
    """

    default_cv: ClassVar[str | None] = "loo"
    ignores_unselected: ClassVar[bool] = True

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        edges = np.array([train.n_rows, train.n_rows + len(queries)])
        columns = CodedColumns.of(train.values, queries)
        return _make_predictor(train, slice(None), columns, edges, slice(None), n_threads)

    def block_predictor(self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int) -> Predictor:
        """Build one table of all rows, from which the kernel leaves out each block in turn."""
        order = np.argsort(blocks, kind="stable")
        edges = np.append(np.unique(blocks[order], return_index=True)[1], train.n_rows)
        positions = slice(None) if (np.diff(blocks) >= 0).all() else np.argsort(order)
        columns = CodedColumns.of(train.values if isinstance(positions, slice) else train.values[order])
        return _make_predictor(train, order, columns, edges, positions, n_threads)


def _make_predictor(
    train: Dataset,
    order: Int[np.ndarray, " train"] | slice,
    columns: CodedColumns,
    block_edges: Int[np.ndarray, " edges"],
    positions: Int[np.ndarray, " queries"] | slice,
    n_threads: int,
) -> Predictor:
    """Make the predictor for the target's task. ``columns`` begins with the training rows in this ``order``."""
    # Queries that are not training rows join the table with a weight of zero.
    targets = pad_to(train.target.numbers()[order], block_edges[-1])
    weights = pad_to(whole_weights(train.weights[order]), block_edges[-1])
    if train.is_regression:
        return DTMPredictor(columns, NumericVoters(targets, weights), block_edges, positions, 0, n_threads)
    return DTMPredictor(
        columns, Voters.of(targets, weights), block_edges, positions, train.n_classes, n_threads
    )


@dataclass(frozen=True)
class DTMPredictor(Predictor):
    """Holds the training rows and the queries in the form that the kernels take.

    Attributes:
        positions: What restores the caller's order of the queries, which are held sorted by block.
        n_classes: The number of classes, or 0 for a numeric target.
    """

    columns: CodedColumns
    voters: Voters | NumericVoters
    block_edges: Int[np.ndarray, " edges"]
    positions: Int[np.ndarray, " queries"] | slice
    n_classes: int
    n_threads: int

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.columns, *self.voters))

    @property
    def n_queries(self) -> int:
        return int(self.block_edges[-1] - self.block_edges[0])

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        votes = self._match(masks, keep_votes=True)[1][:, self.positions]
        return votes / votes.sum(axis=2, keepdims=True)

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Real[np.ndarray, "masks queries"]:
        if self.n_classes:
            return self._match(masks, keep_votes=False)[0][:, self.positions]
        means = np.empty((len(masks), self.n_queries))
        self._run(match_means, masks, means)
        return means[:, self.positions]

    def _match(
        self, masks: Bool[np.ndarray, "masks features"], keep_votes: bool
    ) -> tuple[Int[np.ndarray, "masks queries"], Int[np.ndarray, "masks queries_or_none classes"]]:
        winners = np.empty((len(masks), self.n_queries), np.int32)
        votes = np.zeros((len(masks), self.n_queries if keep_votes else 0, self.n_classes), np.int32)
        self._run(match_votes, masks, winners, votes)
        return winners, votes

    def _run(
        self,
        kernel: Callable[..., None],
        masks: Bool[np.ndarray, "masks features"],
        *outputs: Shaped[np.ndarray, "masks ..."],
    ) -> None:
        masks = np.ascontiguousarray(masks)

        def work(start: int, stop: int) -> None:
            kernel(
                self.columns, self.voters, self.block_edges, *(each[start:stop] for each in (masks, *outputs))
            )

        run_ranges(work, len(masks), self.n_threads, 1 + ROWS_PER_PIECE // len(self.voters.weights))
