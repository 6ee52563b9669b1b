"""Decision Table Majority (Kohavi, 1995): the rows that match a query exactly vote on its class."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.arrays import pad_to, whole_weights
from jaxfs._utils.threads import run_ranges
from jaxfs.data.dataset import Dataset
from jaxfs.data.grouping import CodedColumns
from jaxfs.evaluators.majorities import ROWS_PER_PIECE, Voters, match_votes
from jaxfs.evaluators.wrapper import Predictor, Wrapper


class DTM(Wrapper):
    """Decision Table Majority, a wrapper that predicts from the training rows that match a row exactly.

    A held-out row gets the majority class of the training rows that equal it on every selected feature, or of
    all training rows if none does. A missing value equals a missing value. Numbers are not binned, so it suits
    nominal features and numbers with few distinct values.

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

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        # The queries join the table as rows of weight zero.
        n_rows = train.n_rows + len(queries)
        return DTMPredictor(
            CodedColumns.of(train.values, queries),
            Voters.of(pad_to(train.labels, n_rows), pad_to(whole_weights(train.weights), n_rows)),
            np.array([train.n_rows, n_rows]),
            slice(None),
            train.n_classes,
            n_threads,
        )

    def block_predictor(self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int) -> Predictor:
        """Build one table of all rows, and leave each block out by subtracting its votes."""
        order = np.argsort(blocks, kind="stable")
        starts = np.unique(blocks[order], return_index=True)[1]
        positions = slice(None) if (np.diff(blocks) >= 0).all() else np.argsort(order)
        return DTMPredictor(
            CodedColumns.of(train.values if isinstance(positions, slice) else train.values[order]),
            Voters.of(train.labels[order], whole_weights(train.weights[order])),
            np.append(starts, train.n_rows),
            positions,
            train.n_classes,
            n_threads,
        )


@dataclass(frozen=True)
class DTMPredictor(Predictor):
    """Holds the training rows and the queries in the form that ``match_votes`` takes.

    Attributes:
        positions: What restores the caller's order of the queries, which are held sorted by block.
    """

    columns: CodedColumns
    voters: Voters
    block_edges: Int[np.ndarray, " edges"]
    positions: Int[np.ndarray, " queries"] | slice
    n_classes: int
    n_threads: int

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.columns, *self.voters))

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        votes = self._match(masks, keep_votes=True)[1][:, self.positions]
        return votes / votes.sum(axis=2, keepdims=True)

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        return self._match(masks, keep_votes=False)[0][:, self.positions]

    def _match(
        self, masks: Bool[np.ndarray, "masks features"], keep_votes: bool
    ) -> tuple[Int[np.ndarray, "masks queries"], Int[np.ndarray, "masks queries_or_none classes"]]:
        n_rows = len(self.voters.labels)
        masks, n_queries = np.ascontiguousarray(masks), n_rows - self.block_edges[0]
        winners = np.empty((len(masks), n_queries), np.int32)
        votes = np.zeros((len(masks), n_queries if keep_votes else 0, self.n_classes), np.int32)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            match_votes(self.columns, self.voters, self.block_edges, masks[part], winners[part], votes[part])

        run_ranges(work, len(masks), self.n_threads, 1 + ROWS_PER_PIECE // n_rows)
        return winners, votes
