"""Scores of predicted probabilities, defined as in scikit-learn and averaged over folds."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.metrics.base import Scorer, query_shares

_DIGITS = 12  # drops the rounding error of sums, so that equal scores are equal


@dataclass(frozen=True)
class NegativeLogLoss(Scorer):
    """The mean log-probability of the true class, which is first clipped away from 0 and 1."""

    needs_probabilities: ClassVar[bool] = True
    shares: Float[np.ndarray, "folds queries"]

    @classmethod
    def build(
        cls,
        labels: Int[np.ndarray, "folds queries"],
        weights: Float[np.ndarray, "folds queries"],
        n_classes: int,
    ) -> Self:
        return cls(labels, query_shares(weights))

    def scores(
        self, outputs: Float[np.ndarray, "masks folds queries classes"]
    ) -> Float[np.ndarray, " masks"]:
        epsilon = np.finfo(np.float64).eps
        of_truth = np.take_along_axis(outputs, self.labels[None, :, :, None], axis=3)[..., 0]
        terms = self.shares * np.log(np.clip(of_truth, epsilon, 1 - epsilon, dtype=np.float64))
        return _sum_rows(terms.reshape(len(outputs), self.shares.size)).round(_DIGITS)


@dataclass(frozen=True)
class RocAuc(Scorer):
    """The area under the ROC curve. With many classes, the mean of each against the rest.

    A class that a fold lacks has no curve there, and is left out of that fold's mean.
    """

    needs_probabilities: ClassVar[bool] = True
    weights: Float[np.ndarray, "folds queries"]
    has_curve: Bool[np.ndarray, "folds classes"]

    @classmethod
    def build(
        cls,
        labels: Int[np.ndarray, "folds queries"],
        weights: Float[np.ndarray, "folds queries"],
        n_classes: int,
    ) -> Self:
        present = np.stack([np.bincount(*fold, n_classes) > 0 for fold in zip(labels, weights, strict=True)])
        if (present.sum(axis=1) < 2).any():
            raise ValueError(
                "scoring='roc_auc' needs two classes among the query rows of every fold, but a fold has one. "
                "Use fewer folds, or cv='loo', which pools the predictions."
            )
        if present.any(axis=0).sum() == 2:
            present[:, present[0].argmax()] = False  # its curve mirrors the other's
        return cls(labels, weights, present)

    def scores(
        self, outputs: Float[np.ndarray, "masks folds queries classes"]
    ) -> Float[np.ndarray, " masks"]:
        total = np.zeros(len(outputs))
        for fold, label in np.argwhere(self.has_curve):
            rows = self.weights[fold] > 0
            area = _area(
                outputs[:, fold, rows, label], self.labels[fold, rows] == label, self.weights[fold, rows]
            )
            total += area / self.has_curve[fold].sum()
        return (total / len(self.labels)).round(_DIGITS)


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
    so_far = np.cumsum(negatives, axis=1)[:, :-1]
    # The negatives before each run of tied rows, and those up to its end.
    below, through = np.zeros(ranked.shape), np.ones(ranked.shape)
    below[:, 1:] = np.maximum.accumulate(np.where(rises, so_far, 0), axis=1)
    through[:, :-1] = np.minimum.accumulate(np.where(rises, so_far, 1)[:, ::-1], axis=1)[:, ::-1]
    return _sum_rows(positives * (below + through) / 2)


def _sum_rows(terms: Float[np.ndarray, "masks terms"]) -> Float[np.ndarray, " masks"]:
    """NumPy's order of summing follows the memory layout, which must not vary with the batch."""
    return np.ascontiguousarray(terms).sum(axis=1)
