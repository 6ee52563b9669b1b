"""Ridge regression that tunes its own penalty, and knows what dropping each feature would cost it.

It is the default selector's linear model. The default fits a few subsets of many different sizes, and JAX would
compile anew for each size, so this one is written in NumPy.
"""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Real
from scipy.linalg import lapack
from scipy.special import softmax

from jaxfs._utils.threads import serial_blas
from jaxfs._utils.tiling import in_pieces
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.linear.design import Design, standardise
from jaxfs.evaluators.wrapper import Predictor, Wrapper

_MIN_PENALTY = 1.0  # This is scikit-learn's default, so a subset also suits a model that nobody has tuned.
_MAX_PENALTY_PER_COLUMN = 1e3
_TUNING_STEPS, _TUNED_RATIO = 4, 1.25  # Tuning ends early once the penalty changes by less than this ratio.
_MAX_DEVIATIONS = 1e3  # A query's wild cell counts as at most this many standard deviations.
_JITTER = 1e-4  # This share of its trace keeps the covariance of the fitted indicators invertible.


class TunedRidge(Wrapper):
    """Ridge on standardised columns. For classes, linear discriminant analysis turns its fits into probabilities."""

    ignores_unselected: ClassVar[bool] = True

    def __init__(self, max_levels: int = 32) -> None:
        self.max_levels = max_levels

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        with serial_blas():
            return RidgePredictor(train, queries, self.max_levels)


class RidgeFit(NamedTuple):
    """One subset's model, for a target of unit variance.

    Attributes:
        columns: The subset's columns in the design.
        inverse: The inverse of their penalised Gram matrix.
        degrees: The effective number of parameters.
        unexplained: The share of the variance that is left on the training rows.
    """

    columns: Int[np.ndarray, " columns"]
    inverse: Float[np.ndarray, "columns columns"]
    slopes: Float[np.ndarray, "columns outputs"]
    degrees: float
    unexplained: float


class RidgePredictor(Predictor):
    """Holds one fold's Gram matrix, from which any subset is fitted with no pass over the training rows.

    Attributes:
        owners: The feature that each column of the design comes from.
        n_rows: How many rows of equal weight the training rows are worth.
    """

    def __init__(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], max_levels: int
    ) -> None:
        shares, n_train, n_all = (
            train.weights / train.weights.sum(),
            train.n_rows,
            train.n_rows + len(queries),
        )
        weights = np.pad(shares, (0, len(queries)))
        design = Design.of(
            replace(train, values=np.vstack([train.values, queries]), weights=weights), max_levels
        )
        self.owners, self.n_rows = design.owners, float(1 / np.square(shares).sum())
        check_memory(
            f"A linear model of {len(self.owners):,} columns",
            32 * len(self.owners) ** 2,
            "Use fewer features.",
        )
        columns = design.values[: len(self.owners), :n_all]
        for piece in in_pieces(len(columns), n_all):
            columns[piece] = standardise(columns[piece], weights)
        self._queries = columns[:, n_train:].clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)

        self._is_regression = train.is_regression
        targets = train.target.numbers()[:, None] if train.is_regression else train.target.matrix()
        self._means = shares @ targets
        largest = np.abs(targets - self._means).max() or 1.0  # Dividing by it keeps the squares within range.
        centred = (targets - self._means) / largest
        spread = np.sqrt(shares @ np.square(centred).sum(axis=1)) or 1.0
        self._unit = largest * spread

        weighted = columns[:, :n_train]
        weighted *= np.sqrt(shares)
        self._gram = weighted @ weighted.T
        self._moments = weighted @ (centred * np.sqrt(shares)[:, None] / spread)

    @property
    def n_bytes(self) -> int:
        return self._gram.nbytes + self._queries.nbytes

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        with serial_blas():
            return np.stack([self.outputs(self.fit(mask)) for mask in masks])

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Real[np.ndarray, "masks queries"]:
        return self.probabilities(masks)[..., 0] if self._is_regression else super().predict(masks)

    def correlations(self, features: Int[np.ndarray, " some"]) -> Float[np.ndarray, "some some"]:
        """The correlations of these features' first columns. A nominal feature's is its commonest level."""
        firsts = np.unique(self.owners, return_index=True)[1][features]
        return self._gram[np.ix_(firsts, firsts)]

    def fit(self, mask: Bool[np.ndarray, " features"]) -> RidgeFit:
        """Fit one subset, with the penalty that MacKay's (1992) updates find for the greatest evidence."""
        columns = np.flatnonzero(mask[self.owners])
        gram, moments, n_rows = self._gram[np.ix_(columns, columns)], self._moments[columns], self.n_rows
        if not len(columns):
            return RidgeFit(columns, gram, moments, 0.0, 1.0)
        penalty = len(columns) / n_rows
        limits = _MIN_PENALTY / n_rows, _MAX_PENALTY_PER_COLUMN * penalty
        for _ in range(_TUNING_STEPS):
            inverse = _inverse(gram + penalty * np.eye(len(columns)))
            slopes = inverse @ moments
            degrees, size = len(columns) - penalty * np.trace(inverse), np.square(slopes).sum()
            unexplained = max(1 - (slopes * moments).sum() - penalty * size, 0.0)
            better = np.clip(degrees * unexplained / max(n_rows - degrees, 1) / (size or 1e-300), *limits)
            if 1 / _TUNED_RATIO < better / penalty < _TUNED_RATIO:
                break
            penalty = better
        return RidgeFit(columns, inverse, slopes, degrees, unexplained)

    def outputs(self, fit: RidgeFit) -> Float[np.ndarray, "queries outputs"]:
        """Each query's number, or its probability of each class."""
        fitted = self._queries[fit.columns].T @ fit.slopes
        if self._is_regression:
            return fitted * self._unit + self._means
        return softmax(self._discriminants(fit, fitted), axis=1)

    def _discriminants(
        self, fit: RidgeFit, fitted: Float[np.ndarray, "queries classes"]
    ) -> Float[np.ndarray, "queries classes"]:
        """Take the fitted indicators of each class to be normal, with one covariance for all classes.

        A fit follows its own rows too closely. So the means and the covariance are those of the leave-one-out
        fits, with each row's leverage taken to be the mean leverage, as in generalised cross-validation.
        """
        priors, columns, slopes = self._means, fit.columns, fit.slopes
        is_present = priors > 0
        means = self._moments[columns].T @ slopes * self._unit / np.where(is_present, priors, 1)[:, None]
        within = slopes.T @ self._gram[np.ix_(columns, columns)] @ slopes - means.T @ (
            priors[:, None] * means
        )
        leverage = min(fit.degrees / self.n_rows, 1 - _JITTER)
        means = (means - leverage * (np.eye(len(priors)) - priors) / self._unit) / (1 - leverage)
        within = within / (1 - leverage) ** 2
        # A class that the fits put on the wrong side is one about which they know nothing.
        means *= np.diag(means)[:, None] > 0
        jitter = _JITTER * max(np.trace(within), 0) + 1e-12
        directions = np.linalg.solve(within + jitter * np.eye(len(priors)), means.T)
        offsets = np.log(np.where(is_present, priors, 1)) - (means * directions.T).sum(axis=1) / 2
        return np.where(is_present, fitted @ directions + offsets, -np.inf)


class Downdates:
    """Drops groups of columns from a fit one after another, and tracks what dropping each other one would cost.

    A cost is the rise in the penalised loss, as a share of the variance. It is small for a column that others can
    stand in for, and grows once those are gone.
    """

    def __init__(self, fit: RidgeFit) -> None:
        self._inverse, self._slopes = fit.inverse, fit.slopes.copy()
        self._diagonal = np.diag(fit.inverse).copy()
        # The inverse for the columns that are left is ``inverse - factors.T @ factors``.
        self._factors, self._n_dropped = np.empty(fit.inverse.shape), 0

    def single_costs(self) -> Float[np.ndarray, " columns"]:
        """What dropping each column alone would cost."""
        return np.square(self._slopes).sum(axis=1) / np.maximum(self._diagonal, 1e-300)

    def cost(self, columns: Int[np.ndarray, " group"]) -> float:
        """What dropping these columns together would cost."""
        factors, slopes = self._factors[: self._n_dropped, columns], self._slopes[columns]
        block = self._inverse[np.ix_(columns, columns)] - factors.T @ factors
        return float((slopes * np.linalg.solve(block, slopes)).sum())

    def drop(self, columns: Int[np.ndarray, " group"]) -> None:
        for column in columns:
            factors = self._factors[: self._n_dropped]
            row = self._inverse[column] - factors[:, column] @ factors
            self._slopes -= np.outer(row, self._slopes[column] / row[column])
            self._slopes[column] = 0
            self._factors[self._n_dropped] = factor = row / np.sqrt(row[column])
            self._diagonal -= np.square(factor)
            self._n_dropped += 1


def _inverse(matrix: Float[np.ndarray, "size size"]) -> Float[np.ndarray, "size size"]:
    """Invert a positive definite matrix through its Cholesky factor, which takes half the work of ``inv``."""
    lower = lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0]
    return lower + np.tril(lower, -1).T
