"""Metrics of predicted numbers, defined as in scikit-learn and averaged over folds.

Their standard errors assume that the residuals have tails as heavy as the target's, and no lighter than normal.
"""

from abc import abstractmethod

import numpy as np
from jaxtyping import Float

from jaxfs.metrics.base import FoldTargets, Metric, Outputs, Scores

_DIGITS = 12  # Rounding drops the error of sums, so that scores that are equal on paper are equal.
# These are the variances of a normal residual's size and of its square, over their squared means.
_NORMAL_VARIANCES = {1: np.pi / 2 - 1, 2: 2.0}


class SquaredErrorMetric(Metric):
    """A metric that follows from each fold's mean squared error, which a linear model finds without predicting."""

    needs = "numbers"

    @abstractmethod
    def from_squared_errors(self, errors: Float[np.ndarray, "masks folds"], truth: FoldTargets) -> Scores:
        """Score each mask, given its weighted mean squared error in each fold."""

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        return self.from_squared_errors(fold_means(np.square(outputs - truth.values), truth), truth)


class R2(SquaredErrorMetric):
    """The share of the target's variance that the predictions explain.

    A fold whose target is constant scores 1 if it is predicted exactly, and otherwise 0.
    """

    name = "r2"
    unit_free = True

    def from_squared_errors(self, errors: Float[np.ndarray, "masks folds"], truth: FoldTargets) -> Scores:
        assert truth.values is not None
        shifted = truth.values - truth.values[:, :1]  # This makes the variance of a constant exactly 0.
        variances = fold_means(np.square(shifted - fold_means(shifted, truth)[:, None]), truth)
        unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
        return (1 - unexplained.mean(axis=1)).round(_DIGITS)

    def standard_error(self, scores: Scores, truth: FoldTargets) -> Scores:
        return (1 - scores) * _relative_error(truth, power=2)


class NegativeMeanSquaredError(SquaredErrorMetric):
    """Minus the mean squared error."""

    name = "neg_mean_squared_error"

    def from_squared_errors(self, errors: Float[np.ndarray, "masks folds"], truth: FoldTargets) -> Scores:
        return -errors.mean(axis=1)

    def standard_error(self, scores: Scores, truth: FoldTargets) -> Scores:
        return -scores * _relative_error(truth, power=2)


class NegativeRootMeanSquaredError(SquaredErrorMetric):
    """Minus the root of the mean squared error."""

    name = "neg_root_mean_squared_error"

    def from_squared_errors(self, errors: Float[np.ndarray, "masks folds"], truth: FoldTargets) -> Scores:
        return -np.sqrt(errors).mean(axis=1)

    def standard_error(self, scores: Scores, truth: FoldTargets) -> Scores:
        return -scores * _relative_error(truth, power=2) / 2


class NegativeMeanAbsoluteError(Metric):
    """Minus the mean absolute error."""

    name = "neg_mean_absolute_error"
    needs = "numbers"

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        return -fold_means(np.abs(outputs - truth.values), truth).mean(axis=1)

    def standard_error(self, scores: Scores, truth: FoldTargets) -> Scores:
        return -scores * _relative_error(truth, power=1)


def _relative_error(truth: FoldTargets, power: int) -> float:
    """The standard error of the mean of the residuals' sizes to this power, as a share of that mean."""
    assert truth.values is not None
    shares = truth.shares
    sizes = np.where(shares > 0, np.abs(truth.values - (shares * truth.values).sum()), 0)
    terms = (sizes / (sizes.max() or 1)) ** power
    variance = (shares * np.square(terms)).sum() / (np.square((shares * terms).sum()) or 1) - 1
    return float(np.sqrt(max(variance, _NORMAL_VARIANCES[power]) / truth.effective_size))


def fold_means(
    by_query: Float[np.ndarray, "*masks folds queries"], truth: FoldTargets
) -> Float[np.ndarray, "*masks folds"]:
    """The weighted mean within each fold. A contiguous copy is summed in the same order whatever the batch."""
    return np.ascontiguousarray(by_query * truth.weights).sum(axis=-1) / truth.weights.sum(axis=-1)
