"""Gradient-boosted trees as a wrapper. The trees themselves are grown in ``jaxfs.boosting``."""

from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Real
from scipy.special import softmax

from jaxfs._utils.options import check_count, check_number
from jaxfs._utils.tiling import tiles
from jaxfs.boosting.booster import Booster
from jaxfs.boosting.layout import Settings
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.wrapper import Predictor, Wrapper

_MAX_TREES = 2000  # The scores of more trees might not fit in 32 bits.
_SOFTMAX_BYTES = 32  # The softmax takes this much temporary memory for each probability.


class Boosting(Wrapper):
    """A wrapper that scores a subset by how well gradient-boosted trees predict from it.

    Use it to select for LightGBM, XGBoost and their kin. It minimises squared error for a numeric target, and log
    loss for classes. Each tree is fitted to the gradients by least squares, and each leaf takes a Newton step. One
    tree serves all the classes, with a value for each in every leaf. Nothing is drawn at random.

    The columns are binned once in each fold, from its training rows. Each split learns which way to send missing
    values. The levels of a nominal feature are put in order of their mean target, and then cut like numbers.
    A feature's importance is the total gain of its splits.

    Args:
        n_trees: The number of trees, up to 2,000.
        max_depth: The most splits between a tree's root and a leaf, up to 10.
        learning_rate: The share of its Newton step that a leaf takes, from 0.001 to 1.
        max_bins: The most bins for a feature's known values, from 3 to 255.
        min_leaf_rows: The least weight of training rows in a leaf.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.score_subsets(X, y, [[1, 0, 0, 0], [0, 0, 1, 1]], evaluator=jaxfs.Boosting()).round(2)
        array([0.73, 0.95])

    References:
        J. H. Friedman. Greedy function approximation: a gradient boosting machine. Annals of Statistics, 2001.

        G. Ke and others. LightGBM: a highly efficient gradient boosting decision tree. NeurIPS, 2017.
    """

    ignores_unselected: ClassVar[bool] = True

    def __init__(
        self,
        *,
        n_trees: int = 25,
        max_depth: int = 4,
        learning_rate: float = 0.25,
        max_bins: int = 32,
        min_leaf_rows: int = 5,
    ) -> None:
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_bins = max_bins
        self.min_leaf_rows = min_leaf_rows

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        return BoostingPredictor(Booster(train, queries, self.settings(), n_threads), train.is_regression)

    def settings(self) -> Settings:
        """The options, checked, in the form that a ``Booster`` takes."""
        check_count("n_trees", self.n_trees, 1, _MAX_TREES)
        check_count("max_depth", self.max_depth, 1, 10)
        check_number("learning_rate", self.learning_rate, 1e-3, 1)
        check_count("max_bins", self.max_bins, 3, 255)
        check_count("min_leaf_rows", self.min_leaf_rows, 1)
        return Settings(
            int(self.n_trees),
            int(self.max_depth),
            float(self.learning_rate),
            int(self.max_bins),
            int(self.min_leaf_rows),
        )


class BoostingPredictor(Predictor):
    """Boosts trees for each mask on one fold, and predicts the fold's queries with them."""

    def __init__(self, booster: Booster, is_regression: bool) -> None:
        self._booster, self._is_regression = booster, is_regression

    @property
    def n_bytes(self) -> int:
        return self._booster.n_bytes

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        booster = self._booster
        shape = booster.n_queries, len(booster.link.baseline)
        scores, probabilities = booster.scores(masks), np.empty((len(masks), *shape))
        for tile in tiles(len(masks), _SOFTMAX_BYTES * shape[0] * shape[1]):
            probabilities[tile] = softmax(booster.link.logits(scores[tile]), axis=2)
        return probabilities

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Real[np.ndarray, "masks queries"]:
        booster, link = self._booster, self._booster.link
        predictions = np.empty((len(masks), booster.n_queries), float if self._is_regression else np.int32)
        for tile in tiles(len(masks), 16 * booster.n_queries * len(link.baseline)):
            scores = booster.scores(masks[tile])
            predictions[tile] = (
                link.numbers(scores) if self._is_regression else link.logits(scores).argmax(axis=2)
            )
        return predictions

    def importances(self, mask: Bool[np.ndarray, " features"]) -> Float[np.ndarray, " features"]:
        return self._booster.gains(mask)
