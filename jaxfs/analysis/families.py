"""The fixed scikit-learn models that stand for trees and for linear models in a verdict.

They read the encoded table and are fitted in this process, since a ``Pipeline`` on a DataFrame, or starting
joblib's workers, would take longer than most of their fits.
"""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from jaxfs._utils.threads import serial_libraries
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.wrapper import Predictor, Wrapper

Table = Float[np.ndarray, "rows columns"]

# These are the settings of the LightGBM that the trees track. Its learning rate is scikit-learn's too.
_TREES, _LEAVES, _LEAF_ROWS, _BINS = 60, 15, 20, 255
# On a wide table most of a fit goes on the bins, so there they are fewer. A subset of it gets no more.
_WIDE, _WIDE_BINS = 1_000, 63
# Trees split a nominal column of more levels than this into two sets of levels, and others one level at a time.
_FEW_LEVELS = 8
_MAX_LEVELS, _MAX_INDICATORS = 255, 2**25  # The second is a number of cells.


class SklearnFamily(Wrapper):
    """A scikit-learn model that takes any table and either task."""

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        return _Fits(self, train.counted(), queries)

    @abstractmethod
    def prepare(self, numbers: Table, codes: Table, train: Dataset) -> tuple[Any, Table]:
        """The unfitted model, and the table that it is to be given.

        Args:
            numbers: The subset's numeric columns. Here, and in the result, the queries follow the training rows.
            codes: The subset's nominal columns, in which 0 is the commonest level of the training rows.
        """


class Trees(SklearnFamily):
    """Histogram gradient boosting."""

    def prepare(self, numbers: Table, codes: Table, train: Dataset) -> tuple[Any, Table]:
        n_bins = _BINS if train.n_features <= _WIDE else _WIDE_BINS
        has_many = codes[: train.n_rows].max(axis=0) >= _FEW_LEVELS
        many = np.minimum(codes[:, has_many], n_bins - 1)
        table = np.hstack([many, numbers, *_indicators(codes[:, ~has_many], train.n_rows)])
        kind = HistGradientBoostingRegressor if train.is_regression else HistGradientBoostingClassifier
        model = kind(
            max_iter=_TREES,
            max_leaf_nodes=_LEAVES,
            # With 20 rows in each leaf, a table of fewer than 40 could not be split at all.
            min_samples_leaf=int(np.clip(train.n_rows // 10, 1, _LEAF_ROWS)),
            max_bins=n_bins,
            categorical_features=list(range(many.shape[1])) or None,
            early_stopping=False,
            random_state=0,
        )
        return model, table


class LinearModel(SklearnFamily):
    """Ridge or logistic regression on standardised columns. A missing number gets the mean, and an indicator."""

    def prepare(self, numbers: Table, codes: Table, train: Dataset) -> tuple[Any, Table]:
        n_train, is_missing = train.n_rows, np.isnan(numbers)
        if numbers.size:
            numbers = numbers / np.nanmax(
                np.abs(numbers[:n_train]), axis=0
            )  # This keeps the squares in range.
            scaler = StandardScaler().fit(numbers[:n_train], sample_weight=train.weights)
            numbers = np.nan_to_num(scaler.transform(numbers))
        gaps = is_missing[:, is_missing[:n_train].any(axis=0)]
        table = np.hstack([numbers, gaps, *_indicators(codes, n_train)])
        return Ridge() if train.is_regression else LogisticRegression(max_iter=300), table


class _Fits(Predictor):
    """Fits the family's model anew for each subset."""

    def __init__(
        self, family: SklearnFamily, train: Dataset, queries: Float[np.ndarray, "queries features"]
    ) -> None:
        self._family, self._train, self._queries = family, train, queries

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> np.ndarray:
        if not self._train.is_regression:
            return self.probabilities(masks).argmax(axis=-1)
        # The model is fitted to the standardised target, so that its units change nothing.
        values, target = self._train.target.numbers(), self._train.target.matrix()[:, 0]
        unit = np.ptp(values) / (np.ptp(target) or 1)
        return np.stack([values.mean() + unit * self._outputs(mask, target) for mask in masks])

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        labels = self._train.labels
        outputs = np.zeros((len(masks), len(self._queries), self._train.n_classes))
        outputs[..., np.unique(labels)] = [self._outputs(mask, labels) for mask in masks]
        return outputs

    def _outputs(
        self, mask: Bool[np.ndarray, " features"], target: np.ndarray
    ) -> Float[np.ndarray, "queries *classes"]:
        """The predicted numbers, or the probabilities of the classes that the training rows have."""
        train, n_train = self._train, self._train.n_rows
        numbers, codes = self._columns(mask)
        if not (numbers.size + codes.size and np.ptp(target)):
            shares = target if train.is_regression else target[:, None] == np.unique(target)
            return np.repeat([np.average(shares, 0, train.weights)], len(self._queries), axis=0)
        model, table = self._family.prepare(numbers, codes, train)
        weights = None if (train.weights == 1).all() else train.weights
        with serial_libraries(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(table[:n_train], target, sample_weight=weights)
            return (model.predict if train.is_regression else model.predict_proba)(table[n_train:])

    def _columns(self, mask: Bool[np.ndarray, " features"]) -> tuple[Table, Table]:
        """The subset's numbers and codes, as ``prepare`` takes them, without the columns that never vary."""
        train = self._train.values[:, mask]
        is_missing = np.isnan(train)
        varies = (np.fmin.reduce(train) < np.fmax.reduce(train)) | (is_missing != is_missing[0]).any(axis=0)
        is_nominal = self._train.schema.n_levels[mask] > 0
        # Where a column holds one number and gaps, only the gaps tell the rows apart.
        is_nominal |= np.fmin.reduce(train) == np.fmax.reduce(train)
        table = np.vstack([train, self._queries[:, mask]])
        codes = table[:, varies & is_nominal]
        for column in codes.T:
            column[:] = _by_frequency(column, len(train))
        return table[:, varies & ~is_nominal], codes


def _by_frequency(column: Float[np.ndarray, " rows"], n_train: int) -> Float[np.ndarray, " rows"]:
    """Number the levels from the commonest in the training rows. A missing value is a level too."""
    codes = np.unique(column, return_inverse=True)[1]
    counts = np.bincount(codes[:n_train], minlength=codes.max() + 1)
    return np.argsort(np.argsort(-counts, kind="stable"))[codes]


def _indicators(codes: Table, n_train: int) -> Iterator[Bool[np.ndarray, "rows levels"]]:
    """One-hot encode the commonest levels of each column, as many as memory allows."""
    max_levels = np.clip(_MAX_INDICATORS // max(codes.size, 1), 2, _MAX_LEVELS)
    for column in codes.T:
        yield column[:, None] == np.arange(min(column[:n_train].max() + 1, max_levels))
