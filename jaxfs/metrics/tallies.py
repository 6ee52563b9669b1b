"""The counts behind the metrics of predicted classes.

Rows are counted as integers, so a score depends neither on its batch nor on the order of a device's sums.
The same code runs on NumPy arrays, finishing in float64, and on JAX arrays inside a compiled search.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Self

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxfs._utils.arrays import FIXED_POINT_BITS, LOSS_STEP, AnyArray, as_loss, whole_weights
from jaxfs._utils.tiling import tiles
from jaxfs.metrics.base import FoldTargets, positive_for_f1

_ONE = 2**FIXED_POINT_BITS
# With this many rows, costs that are stored in two integers could add up to an error in the twelfth place.
_MANY_ROWS = 2048
_BYTES_PER_CLASS = 128  # The temporary arrays take this much for each mask, fold and class.


@dataclass(frozen=True)
class Tally(ABC):
    """A metric bound to one set of folds, as a pytree. It reduces each mask's predictions to a few integers."""

    labels: Int[np.ndarray, "folds queries"]

    @abstractmethod
    def tally(self, predictions: Int[AnyArray, "masks folds queries"]) -> Int[AnyArray, "masks ..."]:
        """Reduce each mask's predictions to the counts that its score depends on."""

    @abstractmethod
    def finish(self, tallies: Int[AnyArray, "masks ..."]) -> Float[AnyArray, " masks"]:
        """Turn tallies into scores."""

    def scores(self, outputs: Int[np.ndarray, "masks folds queries"]) -> Float[np.ndarray, " masks"]:
        return np.asarray(self.finish(self.tally(outputs)))

    def losses(self, tallies: Int[Array, "masks ..."]) -> Float[Array, " masks"]:
        """Turn tallies into losses, which are ``1 - score`` in multiples of ``LOSS_STEP``."""
        return jax.numpy.round((1 - self.finish(tallies)) / LOSS_STEP).astype(np.float32) * LOSS_STEP


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ErrorTally(Tally):
    """Weighted accuracy, in which each wrong prediction costs its row's share of the score.

    Attributes:
        costs: Each row's share as a fixed-point number. It is split into two or three integers, or limbs, with
            the most significant first, which together have about the precision of float64.
    """

    costs: Int[np.ndarray, "limbs folds queries"]

    @classmethod
    def of(cls, truth: FoldTargets) -> Self:
        labels, rest = truth.labels, truth.shares * _ONE
        limbs: list[np.ndarray] = []
        for _ in range(1 if labels.size < _MANY_ROWS else 2):
            fractions, wholes = np.modf(rest)
            limbs.append(wholes)
            rest = fractions * 2 ** _spare_bits(labels)
        return cls(labels, np.stack([*limbs, np.round(rest)]).astype(np.int32))

    def tally(self, predictions: Int[AnyArray, "masks folds queries"]) -> Int[AnyArray, "masks limbs"]:
        wrong = (predictions != self.labels[None]).astype(np.int32)
        return (wrong[:, None] * self.costs[None]).sum(axis=(2, 3), dtype=np.int32)

    def finish(self, tallies: Int[AnyArray, "masks limbs"]) -> Float[AnyArray, " masks"]:
        # Dividing by the costs' own total cancels their rounding errors, however many rows there are. Rounding
        # the score removes what is left, so that half right is exactly 0.5 and scores that should tie do.
        units = 0.5 ** (_spare_bits(self.labels) * np.arange(len(self.costs)))
        total = (self.costs.sum(axis=(1, 2)) * units).sum()
        return (1 - (tallies * units).sum(axis=1) / total).round(12)

    def losses(self, tallies: Int[Array, "masks limbs"]) -> Float[Array, " masks"]:
        return as_loss(tallies[:, 0] + (tallies[:, 1] >> _spare_bits(self.labels)))


@dataclass(frozen=True)
class ConfusionTally(Tally):
    """A score computed from three weights for each class: its right predictions, all its predictions, its rows.

    Attributes:
        weights: Each query's weight, as an integer.
        actual: The total weight of each class's rows.
    """

    weights: Int[np.ndarray, "folds queries"]
    actual: Int[np.ndarray, "folds classes"]
    n_classes: int = field(metadata={"static": True})

    @classmethod
    def of(cls, truth: FoldTargets) -> Self:
        labels, n_classes = truth.labels, truth.n_classes
        whole = np.stack([whole_weights(fold) for fold in truth.weights])
        actual = np.stack([np.bincount(*fold, n_classes) for fold in zip(labels, whole, strict=True)])
        return cls(labels, whole, actual.astype(np.int32), n_classes)

    def tally(
        self, predictions: Int[AnyArray, "masks folds queries"]
    ) -> Int[AnyArray, "masks 2 folds classes"]:
        xp = predictions.__array_namespace__()
        classes = xp.arange(self.n_classes, dtype=predictions.dtype).reshape(1, 1, -1, 1)
        weights = xp.where(predictions[:, :, None] == classes, self.weights[None, :, None], 0)
        hits = xp.where((predictions == self.labels[None])[:, :, None], weights, 0)
        return xp.stack([hits.sum(axis=3, dtype=np.int32), weights.sum(axis=3, dtype=np.int32)], axis=1)

    def scores(self, outputs: Int[np.ndarray, "masks folds queries"]) -> Float[np.ndarray, " masks"]:
        """Score with ``bincount``, because in NumPy ``tally`` would take memory for every query and class."""
        (n_masks, n_folds, _), scores = outputs.shape, []
        for tile in tiles(n_masks, _BYTES_PER_CLASS * n_folds * self.n_classes):
            predictions = outputs[tile]
            firsts = self.n_classes * np.arange(len(predictions) * n_folds).reshape(-1, n_folds, 1)
            cells = 2 * (firsts + predictions) + (predictions == self.labels)
            weights = np.broadcast_to(self.weights, cells.shape).ravel()
            counts = np.bincount(cells.ravel(), weights, 2 * firsts.size * self.n_classes)
            misses, hits = np.moveaxis(counts.reshape(-1, n_folds, self.n_classes, 2), 3, 0)
            scores.append(self.finish(np.stack([hits, hits + misses], axis=1)))
        return np.concatenate(scores)

    def _shares(self, tallies: Int[AnyArray, "masks 2 folds classes"]) -> tuple[AnyArray, AnyArray, AnyArray]:
        """Each class's right predictions, all its predictions and its rows, as shares of the fold's weight."""
        actual, counts = self.actual[None], tallies.astype(float)
        total = actual.sum(axis=2, keepdims=True).astype(float)
        return counts[:, 0] / total, counts[:, 1] / total, actual.astype(float) / total


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class F1Tally(ConfusionTally):
    """The mean F1 of the classes that are present or predicted."""

    def finish(self, tallies: Int[AnyArray, "masks 2 folds classes"]) -> Float[AnyArray, " masks"]:
        f1, seen = self._by_class(tallies)
        return _sum_in_order(_sum_in_order(f1) / seen.sum(axis=2)) / len(self.actual)

    def _by_class(self, tallies: Int[AnyArray, "masks 2 folds classes"]) -> tuple[AnyArray, AnyArray]:
        """Each class's F1, and whether it is present or predicted. If it is neither, its F1 is 0."""
        hits, predicted, actual = self._shares(tallies)
        seen = (predicted + actual > 0).astype(float)
        return 2 * hits / (predicted + actual + (1 - seen)), seen


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BinaryF1Tally(F1Tally):
    """The F1 of the positive class."""

    is_positive: Bool[np.ndarray, " classes"]

    @classmethod
    def of(cls, truth: FoldTargets) -> Self:
        is_positive = np.arange(truth.n_classes) == positive_for_f1(truth.positive)
        return cls(**vars(F1Tally.of(truth)), is_positive=is_positive)

    def finish(self, tallies: Int[AnyArray, "masks 2 folds classes"]) -> Float[AnyArray, " masks"]:
        f1 = self._by_class(tallies)[0] * self.is_positive[None, None].astype(float)
        return _sum_in_order(_sum_in_order(f1)) / len(self.actual)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class CorrelationTally(ConfusionTally):
    """The correlation of the true and the predicted classes. It is 0 if either is constant."""

    def finish(self, tallies: Int[AnyArray, "masks 2 folds classes"]) -> Float[AnyArray, " masks"]:
        hits, predicted, actual = self._shares(tallies)
        covariance = _sum_in_order(hits - predicted * actual)
        spread = _sum_in_order(predicted * (1 - predicted)) * _sum_in_order(actual * (1 - actual))
        varies = (spread > 0).astype(float)
        return _sum_in_order(varies * covariance / (spread + (1 - varies)) ** 0.5) / len(self.actual)


def _spare_bits(labels: Int[AnyArray, "folds queries"]) -> int:
    """How many bits a row's number may have before the sum over all rows could overflow."""
    return FIXED_POINT_BITS - labels.size.bit_length()


def _sum_in_order(terms: Float[AnyArray, "*rest terms"]) -> Float[AnyArray, "*rest"]:
    """Sum the last axis from left to right. A compiler would choose the order by the size of the batch."""
    return sum((terms[..., index] for index in range(1, terms.shape[-1])), terms[..., 0])
