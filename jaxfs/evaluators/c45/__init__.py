"""C4.5 decision trees (Quinlan 1993) as a wrapper."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.options import check_count, check_flag, check_number
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.c45.layout import Rules, TrainingSet, Tree
from jaxfs.evaluators.c45.trees import fit_tree, masked_predictions
from jaxfs.evaluators.wrapper import Predictor, Wrapper


class C45(Wrapper):
    """A wrapper that scores a subset by how well a C4.5 decision tree predicts from it.

    A tree is grown and pruned for each subset and fold. It splits on the best gain ratio, with a branch for each
    level of a nominal feature. A row whose tested value is missing goes down every branch, with part of its
    weight. This is release 8 of the algorithm, with the rules and defaults of Weka's J48. ``C45Classifier`` is the
    same model as a classifier.

    Args:
        confidence: The confidence level of pruning, above 0 and up to 0.5. Lower values prune more.
        min_leaf_rows: The weight of rows that at least two branches of a split must have.
        prune: Whether to prune subtrees that do not lower the estimated error.
        raise_subtrees: Whether pruning may replace a node with its heaviest child.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.score_subsets(X, y, [[1, 0, 0, 0], [0, 0, 1, 1]], evaluator=jaxfs.C45()).round(2)
        array([0.68, 0.94])

    References:
        J. R. Quinlan. C4.5: Programs for Machine Learning. Morgan Kaufmann, 1993.

        J. R. Quinlan. Improved use of continuous attributes in C4.5. Journal of Artificial Intelligence
        Research, 1996.
    """

    ignores_unselected: ClassVar[bool] = True

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_leaf_rows: int = 2,
        prune: bool = True,
        raise_subtrees: bool = True,
    ) -> None:
        self.confidence = confidence
        self.min_leaf_rows = min_leaf_rows
        self.prune = prune
        self.raise_subtrees = raise_subtrees

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        return C45Predictor(
            TrainingSet.of(train.counted()), self._rules(), queries, train.n_classes, n_threads
        )

    def tree(self, train: Dataset) -> Tree:
        """Grow and prune one tree on all the features of ``train``."""
        return fit_tree(TrainingSet.of(train.counted()), self._rules(), train.n_classes)

    def _rules(self) -> Rules:
        check_number("confidence", self.confidence, 1e-9, 0.5)
        check_count("min_leaf_rows", self.min_leaf_rows, 1)
        for name in ("prune", "raise_subtrees"):
            check_flag(name, getattr(self, name))
        confidence = float(self.confidence)
        deviate = NormalDist().inv_cdf(1 - confidence)
        return Rules(
            float(self.min_leaf_rows), bool(self.prune), bool(self.raise_subtrees), confidence, deviate
        )


@dataclass(frozen=True)
class C45Predictor(Predictor):
    """Builds a tree for each mask on one fold, and predicts the fold's queries with it."""

    train: TrainingSet
    rules: Rules
    queries: Float[np.ndarray, "queries features"]
    n_classes: int
    n_threads: int

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.train, self.queries))

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        return self._run(masks, keep_probabilities=True)[1]

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        return self._run(masks, keep_probabilities=False)[0]

    def _run(
        self, masks: Bool[np.ndarray, "masks features"], keep_probabilities: bool
    ) -> tuple[Int[np.ndarray, "masks queries"], Float[np.ndarray, "masks queries_or_1 classes"]]:
        return masked_predictions(
            self.train, self.rules, masks, self.queries, self.n_classes, self.n_threads, keep_probabilities
        )
