"""Metrics of predicted probabilities, averaged over folds."""

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.metrics.base import FoldTargets, Metric, Outputs, ProportionMetric, Scores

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

    A class that a fold lacks has no curve there, and is left out of that fold's mean.
    """

    name = "roc_auc"
    needs = "probabilities"

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        total, has_curve = np.zeros(len(outputs)), _classes_with_curves(truth)
        for fold, label in np.argwhere(has_curve):
            rows = truth.weights[fold] > 0
            is_positive = truth.labels[fold, rows] == label
            area = _area(outputs[:, fold, rows, label], is_positive, truth.weights[fold, rows])
            total += area / has_curve[fold].sum()
        return (total / len(has_curve)).round(_DIGITS)


def _mean(by_query: Float[np.ndarray, "masks folds queries"], truth: FoldTargets) -> Scores:
    terms = truth.shares * by_query
    return _sum_rows(terms.reshape(len(terms), truth.labels.size)).round(_DIGITS)


def _classes_with_curves(truth: FoldTargets) -> Bool[np.ndarray, "folds classes"]:
    folds = zip(truth.labels, truth.weights, strict=True)
    present = np.stack([np.bincount(labels, weights, truth.n_classes) > 0 for labels, weights in folds])
    if (present.sum(axis=1) < 2).any():
        raise ValueError(
            "scoring='roc_auc' needs two classes among the query rows of every fold, but a fold has one. "
            "Use fewer folds, or cv='loo', which pools the predictions."
        )
    if present.any(axis=0).sum() == 2:
        present[:, present[0].argmax()] = False  # The first class's curve mirrors the second's.
    return present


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


def _sum_rows(terms: Float[np.ndarray, "masks terms"]) -> Float[np.ndarray, " masks"]:
    """Sum each row. NumPy's order of summing follows the memory layout, which must not vary with the batch."""
    return np.ascontiguousarray(terms).sum(axis=1)
