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

_LOG_BITS = 8  # Log-likelihoods are clipped at -2**8.
_CELLS_PER_CHUNK = 2**15  # This much evidence stays in the processor's cache while all masks pass over it.
_QUERY_MULTIPLE = 32  # A multiple of this many queries fills whole vector registers.
_BYTES_PER_CELL = 96  # Computing one cell of evidence takes this much temporary memory.
_MASKS_PER_THREAD = 256  # Fewer passes over a chunk are not worth waking a thread for.
# Subtracting a row with more than this share of its class's weight would leave too few significant digits.
_MAX_SHARE = 0.99

# Given some queries and features, it returns each feature's log-likelihood, followed by the log of the prior.
_Logs = Callable[[slice, Int[np.ndarray, " chosen"]], Float[np.ndarray, "chosen+1 present queries"]]


class NaiveBayes(Wrapper):
    """A wrapper that scores a subset by how well naive Bayes predicts from it.

    The estimates are those of Weka's ``NaiveBayes``. A numeric feature has a normal distribution in each class.
    The counts of classes and of nominal levels have one added to them, and missing values are skipped. The model
    is fitted once for each fold, whatever the number of subsets, which makes this a fast wrapper.
    ``NaiveBayesClassifier`` is the same model as a classifier.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.score_subsets(X, y, [[1, 0, 0, 0], [0, 0, 1, 1]], evaluator=jaxfs.NaiveBayes()).round(2)
        array([0.71, 0.95])

    References:
        G. H. John and P. Langley. Estimating continuous distributions in Bayesian classifiers. Conference on
        Uncertainty in Artificial Intelligence, 1995.
    """

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        model = BayesModel.of(train)
        return BayesPredictor.of(model, queries, n_threads, _evidence_fits(train, len(queries), model.labels))

    def block_predictor(
        self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int
    ) -> Predictor | None:
        """Leave each row out by subtracting it from one model of all rows.

        There is no shortcut for blocks of several rows, for weights so small that a fit would scale them up,
        or for a row that holds nearly all the weight of its class.
        """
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
    """Whether the memory budget holds the evidence and models of all folds, in which each row is a query once."""
    return cache_holds(8 * (train.n_rows + n_queries) * train.n_features * (len(labels) + 1))


class BayesPredictor(Predictor):
    """Predicts by summing the evidence of each mask's features, for one chunk of queries at a time.

    A feature's evidence is what it adds to a query's log-odds of each class against the first class.

    Args:
        keeps_evidence: Whether to compute the evidence once, or anew for the features that each batch uses.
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
        # Evidence is rounded to multiples of 1 / scale, which makes every sum of it exact, in any order.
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
                # Add class by class, since the order of NumPy's own sum depends on the tile's shape.
                totals = reduce(np.add, weights.swapaxes(0, 1))
                result[tile, rows, labels] = (weights / totals[:, None]).swapaxes(1, 2)

        self._for_each_chunk(masks, normalise)
        return result

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        result = np.empty((len(masks), self._n_queries), np.int32)
        # Copy the labels, since joblib may load them read-only, and Numba would compile anew for that.
        labels = np.array(self._model.labels)
        margins = self._tie_margins(masks)

        def choose(selections: Selections, evidence: np.ndarray, rows: slice) -> None:
            best_classes(selections, evidence, margins, labels, result, rows.start, rows.stop)

        self._for_each_chunk(masks, choose)
        return result

    def _tie_margins(self, masks: Bool[np.ndarray, "masks features"]) -> Float[np.ndarray, " masks"]:
        """How far apart the rounding of the evidence can put two classes that are equally likely."""
        return (count_selected(masks) + 2) / self._scale

    def _evidence(
        self, rows: slice, features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen+1 (present-1)*queries"]:
        """The log-odds against the first class, in a row for each chosen feature and a last row for the prior."""
        logs = np.rint(np.maximum(self._logs(rows, features), -(2.0**_LOG_BITS)) * self._scale) / self._scale
        return np.subtract(logs[:, 1:], logs[:, :1], order="C").reshape(len(logs), -1)

    def _for_each_chunk(
        self, masks: Bool[np.ndarray, "masks features"], use: Callable[[Selections, np.ndarray, slice], None]
    ) -> None:
        features = np.arange(masks.shape[1]) if self._keeps_evidence else np.flatnonzero(masks.any(axis=0))
        selections = Selections.of(masks if self._keeps_evidence else masks[:, features])
        n_cells = (len(features) + 1) * len(self._model.labels)  # Each query has this much evidence.
        size = min(round_up(1 + _CELLS_PER_CHUNK // n_cells, _QUERY_MULTIPLE), 1 + self._max_cells // n_cells)
        chunks = list(slices(self._n_queries, size))

        def work(start: int, stop: int) -> None:
            for rows in chunks[start:stop]:
                if (evidence := self._kept.get(rows.start)) is None:
                    evidence = self._evidence(rows, features)
                    if self._keeps_evidence:
                        self._kept[rows.start] = evidence
                use(selections, evidence, rows)

        grain = 1 + _MASKS_PER_THREAD // (1 + len(masks)) if self._kept else 1
        run_ranges(work, len(chunks), self._n_threads, grain)
