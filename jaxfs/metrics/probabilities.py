"""Metrics of predicted probabilities, averaged over folds."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.metrics.base import FoldTargets, Metric, Outputs, PositiveClassMetric, ProportionMetric, Scores

_DIGITS = 12  # Rounding hides the error of floating-point sums, so that scores that should tie do.


class NegativeLogLoss(Metric):
    """The mean log-probability of the true class, which is first clipped away from 0 and 1."""

    name = "neg_log_loss"
    needs = "probabilities"
    unit_free = True

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        epsilon = np.finfo(np.float64).eps
        true_probabilities = np.take_along_axis(outputs, truth.labels[None, :, :, None], axis=3)[..., 0]
        return _mean(np.log(np.clip(true_probabilities, epsilon, 1 - epsilon, dtype=np.float64)), truth)


class Brier(Metric):
    """One minus half the Brier score. A perfect model scores 1, and one that is certain but wrong scores 0."""

    name = "brier"
    needs = "probabilities"
    unit_free = True

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        errors = outputs - (truth.labels[:, :, None] == np.arange(truth.n_classes))
        return _mean(1 - np.square(errors).sum(axis=3) / 2, truth)


class RocAuc(ProportionMetric):
    """The area under the ROC curve. With many classes, it is the mean of each class against the rest.

    A class that a fold lacks has no curve there, and is left out of that fold's mean. A fold of one class has
    no curve at all, and is left out of the mean over the folds.
    """

    name = "roc_auc"
    needs = "probabilities"

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        has_curve = classes_with_curves(truth, self.name)
        if truth.positive is not None:  # The first class's curve mirrors the second's.
            has_curve[:, has_curve.any(axis=0).argmax()] = False
        return _mean_of_curves(_area, outputs, truth, has_curve)


class AveragePrecision(PositiveClassMetric):
    """The mean precision at the rows of the positive class, when the rows are ranked by its probability.

    A fold with no positive row scores 0, as in scikit-learn. With many classes, it is the mean of each class
    against the rest, and classes and folds are left out as for ``RocAuc``.
    """

    name = "average_precision"
    needs = "probabilities"

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        if truth.positive is None:
            has_curve = classes_with_curves(truth, self.name)
        else:
            has_curve = np.tile(np.arange(truth.n_classes) == truth.positive, (len(truth.labels), 1))
        return _mean_of_curves(_average_precision, outputs, truth, has_curve)


def _mean(by_query: Float[np.ndarray, "masks folds queries"], truth: FoldTargets) -> Scores:
    terms = truth.shares * by_query
    return _sum_rows(terms.reshape(len(terms), truth.labels.size)).round(_DIGITS)


def classes_with_curves(truth: FoldTargets, scoring: str) -> Bool[np.ndarray, "folds classes"]:
    """The classes that each fold can rank against another class. It is an error if no fold has any."""
    folds = zip(truth.labels, truth.weights, strict=True)
    present = np.stack([np.bincount(labels, weights, truth.n_classes) > 0 for labels, weights in folds])
    present[present.sum(axis=1) < 2] = False
    if not present.any():
        raise ValueError(
            f"scoring={scoring!r} needs two classes among the query rows of a fold, but each fold has only one. "
            "Use fewer folds, or cv='loo', which pools the predictions."
        )
    return present


def _mean_of_curves(
    measure: Callable[..., Scores],
    outputs: Outputs,
    truth: FoldTargets,
    has_curve: Bool[np.ndarray, "folds classes"],
) -> Scores:
    """Average a measure of one class against the rest over each fold's curves, and then over the folds with any."""
    total = np.zeros(len(outputs))
    for fold, label in np.argwhere(has_curve):
        rows = truth.weights[fold] > 0
        is_positive = truth.labels[fold, rows] == label
        scores = measure(outputs[:, fold, rows, label], is_positive, truth.weights[fold, rows])
        total += scores / has_curve[fold].sum()
    return (total / has_curve.any(axis=1).sum()).round(_DIGITS)


def _area(
    probabilities: Float[np.ndarray, "masks rows"],
    is_positive: Bool[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> Float[np.ndarray, " masks"]:
    """The chance that a positive row outranks a negative one, a tie counting half."""
    order = np.argsort(probabilities, axis=1)
    ranked = np.take_along_axis(probabilities, order, axis=1)
    positives, negatives = (
        (weights * side / weights[side].sum())[order] for side in (is_positive, ~is_positive)
    )
    rises = ranked[:, 1:] > ranked[:, :-1]
    cumulative = np.cumsum(negatives, axis=1)[:, :-1]
    # These are the shares of the negatives that rank below each run of tied rows, and below or within it.
    below, through = np.zeros(ranked.shape), np.ones(ranked.shape)
    below[:, 1:] = np.maximum.accumulate(np.where(rises, cumulative, 0), axis=1)
    through[:, :-1] = np.minimum.accumulate(np.where(rises, cumulative, 1)[:, ::-1], axis=1)[:, ::-1]
    return _sum_rows(positives * (below + through) / 2)


def _average_precision(
    probabilities: Float[np.ndarray, "masks rows"],
    is_positive: Bool[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> Float[np.ndarray, " masks"]:
    """The mean, over the positive rows, of the share of positives among the rows that rank at least as high."""
    if not is_positive.any():
        return np.zeros(len(probabilities))
    order = np.argsort(-probabilities, axis=1)
    ranked = np.take_along_axis(probabilities, order, axis=1)
    positives = (weights * is_positive)[order]
    precisions = np.cumsum(positives, axis=1) / np.cumsum(weights[order], axis=1)
    # Tied rows all take the precision at the last of them.
    ends = np.where(np.diff(ranked, axis=1, append=-np.inf) < 0, np.arange(len(weights)), len(weights) - 1)
    ends = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    return _sum_rows(positives * np.take_along_axis(precisions, ends, axis=1)) / weights[is_positive].sum()


def _sum_rows(terms: Float[np.ndarray, "masks terms"]) -> Float[np.ndarray, " masks"]:
    """Sum each row. NumPy's order of summing follows the memory layout, which must not vary with the batch."""
    return np.ascontiguousarray(terms).sum(axis=1)
