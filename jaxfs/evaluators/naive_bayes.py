"""Naive Bayes, with the estimates of Weka's ``NaiveBayes``, as a wrapper."""

from collections.abc import Callable
from functools import reduce
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.arrays import count_selected, round_up
from jaxfs._utils.threads import run_ranges
from jaxfs._utils.tiling import cache_holds, how_many_fit, slices
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.bayes_left_out import LeftOutModels
from jaxfs.evaluators.bayes_model import BayesModel
from jaxfs.evaluators.linear_votes import Selections, best_classes
from jaxfs.evaluators.wrapper import Predictor, Wrapper

_LOG_BITS = 8  # no log-likelihood is below -2**8
_CELLS_PER_BLOCK = 2**15  # of evidence, which then stays in the cache while all masks pass over it
_QUERY_MULTIPLE = 32  # fills whole vector registers
_BYTES_PER_CELL = 96  # of the temporary arrays behind one cell of evidence
_MASKS_PER_THREAD = 256  # fewer passes over a block are not worth waking a thread for
_MAX_SHARE = 0.99  # of its class's weight; taking a heavier row off would leave too few digits

# For some queries and features: each feature's log-likelihood, and last the log of the prior.
_Logs = Callable[[slice, Int[np.ndarray, " chosen"]], Float[np.ndarray, "chosen+1 present queries"]]


class NaiveBayes(Wrapper):
    """Scores a subset by naive Bayes: normal numeric features, and add-one smoothing of nominal ones."""

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        model = BayesModel.of(train)
        return BayesPredictor.of(model, queries, n_threads, _evidence_fits(train, len(queries), model.labels))

    def block_predictor(
        self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int
    ) -> Predictor | None:
        """Leaves single rows out at once. A larger block, or weights that a fit would rescale, need their fits."""
        rescales = train.weights.sum() - train.weights.max() < train.n_rows - 1
        has_classmates = np.bincount(train.labels)[train.labels] > 1
        totals = np.where(has_classmates, train.class_weights[train.labels], train.weights.sum())
        cancels = (train.weights > _MAX_SHARE * totals).any()
        if len(np.unique(blocks)) < train.n_rows or rescales or cancels:
            return None
        models = LeftOutModels(train)
        keeps_evidence = _evidence_fits(train, 0, models.labels)
        return BayesPredictor(models, models.logs, train.values, n_threads, keeps_evidence)


def _evidence_fits(train: Dataset, n_queries: int, labels: Int[np.ndarray, " present"]) -> bool:
    """Whether the budget holds the evidence of every row, as the folds together need, beside their models."""
    return cache_holds(8 * (train.n_rows + n_queries) * train.n_features * (len(labels) + 1))


class BayesPredictor(Predictor):
    """Multiplies masks by the evidence, a block of queries at a time.

    Args:
        keeps_evidence: Whether to compute it once, or anew for the features that each batch uses.
    """

    def __init__(
        self,
        model: BayesModel | LeftOutModels,
        logs: _Logs,
        queries: Float[np.ndarray, "queries features"],
        n_threads: int,
        keeps_evidence: bool,
    ) -> None:
        self._model, self._logs, self._n_threads = model, logs, n_threads
        (self._n_queries, n_features), self._keeps_evidence = queries.shape, keeps_evidence
        self._n_bytes = model.n_bytes + queries.nbytes * (len(model.labels) if keeps_evidence else 1)
        # Evidence comes in whole multiples of a power of two so small that any sum of it is exact, in any order.
        self._scale = 2.0 ** (np.finfo(np.float64).nmant - _LOG_BITS - n_features.bit_length())
        self._max_cells = how_many_fit(_BYTES_PER_CELL)
        self._kept: dict[int, Float[np.ndarray, "features+1 columns"]] = {}

    @classmethod
    def of(
        cls,
        model: BayesModel,
        queries: Float[np.ndarray, "queries features"],
        n_threads: int,
        keeps_evidence: bool = False,
    ) -> Self:
        def logs(rows: slice, features: np.ndarray) -> np.ndarray:
            return model.logs(queries[rows], features)

        return cls(model, logs, queries, n_threads, keeps_evidence)

    @property
    def n_bytes(self) -> int:
        return self._n_bytes

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        labels, margins = self._model.labels, self._tie_margins(masks)
        result = np.zeros((len(masks), self._n_queries, self._model.n_classes))

        def normalise(selections: Selections, evidence: np.ndarray, rows: slice) -> None:
            shape = len(labels), rows.stop - rows.start
            for tile in slices(len(masks), 1 + self._max_cells // (shape[0] * shape[1])):
                odds = np.zeros((tile.stop - tile.start, *shape))
                odds[:, 1:] = selections.sums(tile, evidence).reshape(odds[:, 1:].shape)
                odds -= odds.max(axis=1, keepdims=True)
                weights = np.exp(np.where(odds < -margins[tile, None, None], odds, 0))
                totals = reduce(np.add, weights.swapaxes(0, 1))  # class by class, whatever the tile's shape
                result[tile, rows, labels] = (weights / totals[:, None]).swapaxes(1, 2)

        self._for_each_block(masks, normalise)
        return result

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        result = np.empty((len(masks), self._n_queries), np.int32)
        labels = np.array(self._model.labels)  # joblib may load the model read-only
        margins = self._tie_margins(masks)

        def choose(selections: Selections, evidence: np.ndarray, rows: slice) -> None:
            best_classes(selections, evidence, margins, labels, result, rows.start, rows.stop)

        self._for_each_block(masks, choose)
        return result

    def _tie_margins(self, masks: Bool[np.ndarray, "masks features"]) -> Float[np.ndarray, " masks"]:
        """How far apart the rounding of the evidence can put two classes that are equally likely."""
        return (count_selected(masks) + 2) / self._scale

    def _evidence(
        self, rows: slice, features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen+1 (present-1)*queries"]:
        """The log-odds against the first class: of each chosen feature, and last of the prior."""
        logs = np.rint(np.maximum(self._logs(rows, features), -(2.0**_LOG_BITS)) * self._scale) / self._scale
        return np.subtract(logs[:, 1:], logs[:, :1], order="C").reshape(len(logs), -1)

    def _for_each_block(
        self, masks: Bool[np.ndarray, "masks features"], use: Callable[[Selections, np.ndarray, slice], None]
    ) -> None:
        features = np.arange(masks.shape[1]) if self._keeps_evidence else np.flatnonzero(masks.any(axis=0))
        selections = Selections.of(masks if self._keeps_evidence else masks[:, features])
        n_cells = (len(features) + 1) * len(self._model.labels)  # of one query
        size = min(round_up(1 + _CELLS_PER_BLOCK // n_cells, _QUERY_MULTIPLE), 1 + self._max_cells // n_cells)
        blocks = list(slices(self._n_queries, size))

        def work(start: int, stop: int) -> None:
            for rows in blocks[start:stop]:
                if (evidence := self._kept.get(rows.start)) is None:
                    evidence = self._evidence(rows, features)
                    if self._keeps_evidence:
                        self._kept[rows.start] = evidence
                use(selections, evidence, rows)

        grain = 1 + _MASKS_PER_THREAD // (1 + len(masks)) if self._kept else 1
        run_ranges(work, len(blocks), self._n_threads, grain)
