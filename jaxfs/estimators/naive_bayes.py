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

    Args:
        n_jobs: Threads for predicting; ``None`` is every core.
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _wrapper(self) -> NaiveBayes:
        return NaiveBayes()

    def _learn(self) -> None:
        count_threads(self.n_jobs)  # refuses a bad value now
        self._model = BayesModel.of(self._train)
        self._forget_rows()

    def _predictor(self, queries: Float[np.ndarray, "queries features"]) -> Predictor:
        return BayesPredictor.of(self._model, queries, count_threads(self.n_jobs))
