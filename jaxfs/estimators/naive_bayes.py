"""Naive Bayes as a scikit-learn classifier."""

import numpy as np
from jaxtyping import Float

from jaxfs._utils.threads import count_threads
from jaxfs.estimators.classifier import WrapperClassifier
from jaxfs.evaluators.bayes_model import BayesModel
from jaxfs.evaluators.naive_bayes import BayesPredictor, NaiveBayes
from jaxfs.evaluators.wrapper import Predictor


class NaiveBayesClassifier(WrapperClassifier):
    """Naive Bayes for tables that mix numeric, nominal and missing values.

    It is the model with which the ``NaiveBayes`` evaluator scores subsets. A numeric feature has a normal
    distribution in each class. The counts of classes and of nominal levels have one added to them, and missing
    values are skipped.

    Args:
        n_jobs: How many threads to predict with. ``None`` means one for each core.

    Attributes:
        classes_: The classes seen in ``fit``, sorted.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.NaiveBayesClassifier().fit(X, y).predict(X[[0, 60, 120]]).tolist()
        [0, 1, 2]

    References:
        G. H. John and P. Langley. Estimating continuous distributions in Bayesian classifiers. Conference on
        Uncertainty in Artificial Intelligence, 1995.
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _wrapper(self) -> NaiveBayes:
        return NaiveBayes()

    def _learn(self) -> None:
        count_threads(self.n_jobs)  # Refuse a bad value in fit, and not only in predict.
        self._model = BayesModel.of(self._train)
        self._forget_rows()

    def _predictor(self, queries: Float[np.ndarray, "queries features"]) -> Predictor:
        return BayesPredictor.of(self._model, queries, count_threads(self.n_jobs))
