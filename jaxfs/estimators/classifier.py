"""What the classifiers share: each is one of the wrappers, used with every feature."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs._utils.threads import count_threads
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_table
from jaxfs.data.schema import as_frame
from jaxfs.data.targets import CLASSIFICATION
from jaxfs.evaluators.wrapper import Predictor, Wrapper


class TableInputMixin:
    """Tells scikit-learn that the estimator takes missing values, text and sparse input, and needs a target."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags


class WrapperClassifier(TableInputMixin, ClassifierMixin, BaseEstimator, ABC):
    """A classifier that predicts with the same code that its wrapper scores subsets with.

    Attributes:
        classes_: The classes seen in ``fit``, sorted.
    """

    n_jobs: int | None

    @abstractmethod
    def _wrapper(self) -> Wrapper:
        """The evaluator that this classifier's parameters describe."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table that may hold numeric, nominal and missing values.

        Args:
            X: The table, such as a DataFrame or an array.
            y: The class of each row.
            sample_weight: The weight of each row. By default all are 1.

        Returns:
            The classifier itself.
        """
        dataset = Dataset.of(X, y, sample_weight=sample_weight, preferred_task=CLASSIFICATION)
        validate_data(self, X, skip_check_array=True)
        self._train = dataset.take(np.flatnonzero(dataset.weights))
        present = np.unique(dataset.labels)
        self._columns = present[np.argsort(dataset.classes[present])]
        self.classes_ = dataset.classes[self._columns]
        self._learn()
        return self

    def predict(self, X: Any) -> Shaped[np.ndarray, " rows"]:
        """Predict the class of each row.

        Args:
            X: A table with the columns that ``fit`` was given.

        Returns:
            The likeliest classes. A tie goes to the first class: in the order of the categories if ``y`` was
            categorical, and otherwise in sorted order.
        """
        labels = self._predictor(self._encode(X)).predict(np.ones((1, self.n_features_in_), bool))[0]
        return self._train.classes[labels]

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """Predict the class probabilities of each row.

        Args:
            X: A table with the columns that ``fit`` was given.

        Returns:
            A row for each row of ``X``, and a column for each of ``classes_``.
        """
        declared = self._predictor(self._encode(X)).probabilities(np.ones((1, self.n_features_in_), bool))[0]
        present = declared[:, self._columns].astype(np.float64)
        totals = present.sum(axis=1, keepdims=True)
        # Leave totals that are 1 up to rounding alone. Dividing would break ties between rows, and change ROC AUC.
        return present / np.where(np.abs(totals - 1) < 1e-12, 1, totals)

    def _learn(self) -> None:
        """Fit the model. By default there is none but the training rows, so this only checks the options."""
        self._fitted_wrapper = self._wrapper()
        self._predictor(self._train.values[:1])

    def _forget_rows(self) -> None:
        """Drop the training rows, but keep their schema and classes, once the model no longer needs them."""
        self._train = self._train.take(np.arange(0))

    def _predictor(self, queries: Float[np.ndarray, "queries features"]) -> Predictor:
        return self._fitted_wrapper.predictor(self._train, queries, count_threads(self.n_jobs))

    def _encode(self, X: Any) -> Float[np.ndarray, "rows features"]:
        check_is_fitted(self)
        check_table(X)
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._train.schema.encode(frame)
