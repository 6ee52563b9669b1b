"""The losses: squared error for numbers, and log loss for classes.

This file turns a target into integers, gives the gradients of integer scores, and turns scores into predictions.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int, Int32, Int64

from jaxfs._utils.jit import inlined, loop
from jaxfs.boosting.histograms import pack
from jaxfs.boosting.layout import LOGISTIC, SOFTMAX, SQUARED, Problem, Settings
from jaxfs.boosting.rules import ONE
from jaxfs.data.dataset import Dataset

# The mean squared gradient is at most 2, so with this total weight every sum and gain fits in 31 bits.
_MAX_WEIGHT = 2**13
_MAX_DEVIATIONS = 2**12  # Only a row of almost no weight can lie further than this from the mean.
_MAX_LOGIT_STEP = 4  # Where a class is rare its Hessian is tiny, and a full Newton step would overshoot.
_LOGIT_PENALTY = (
    1 / 16
)  # Hessians of log loss are at most 1/4, so a whole row of penalty would slow learning.

# Back ends round the exponential differently, so it comes from a table of exp(-x), in steps of 1/256.
_STEP_BITS = 8
_EXPONENTIALS = np.rint(ONE * np.exp(-np.arange(12 * ONE >> _STEP_BITS) / (ONE >> _STEP_BITS))).astype(
    np.int32
)


class Link(NamedTuple):
    """Turns what the trees add up to into predictions.

    Attributes:
        baseline: The mean of a numeric target, or the log frequency of each class.
        scale: What a score of ``ONE`` adds to that.
        outputs: The entries of ``baseline`` that the trees' outputs change.
    """

    baseline: Float[np.ndarray, " classes_or_1"]
    scale: float
    outputs: Int[np.ndarray, " outputs"]

    def numbers(self, scores: Int32[np.ndarray, "masks 1 queries"]) -> Float[np.ndarray, "masks queries"]:
        return self.baseline[0] + scores[:, 0] / ONE * self.scale

    def logits(
        self, scores: Int32[np.ndarray, "masks outputs queries"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        logits = np.tile(self.baseline, (len(scores), scores.shape[2], 1))
        logits[:, :, self.outputs] += scores.transpose(0, 2, 1) / ONE
        return logits


def make_problem(train: Dataset, settings: Settings) -> tuple[Problem, Link]:
    """Encode the target and the weights, which must be positive."""
    # A power of two scales exactly, and in a small table a weight of 2 is exactly the row written twice.
    unit = 2.0 ** -max(0, int(np.ceil(np.log2(train.weights.sum() / _MAX_WEIGHT))))
    weights = (train.weights * unit).astype(np.float32)
    loss, targets, start, link = (_encode_numbers if train.is_regression else _encode_classes)(train)
    problem = Problem(
        loss=loss,
        targets=np.rint(targets * ONE).astype(np.int32, order="C"),
        start=np.rint(start * ONE).astype(np.int32),
        weights=weights,
        max_scale=1 if loss == SQUARED else int(min(1 / unit, ONE)),
        counts=np.maximum(np.rint(weights * ONE), 1).astype(np.int32),
        penalty=np.float32(max(unit * ONE, 1)),
        leaf_penalty=np.float32(max(unit * ONE * (1 if loss == SQUARED else _LOGIT_PENALTY), 1)),
        min_leaf_count=np.int32(np.clip(settings.min_leaf_rows * unit * ONE, 1, 2**30)),
        max_step=np.float32(_MAX_DEVIATIONS if loss == SQUARED else _MAX_LOGIT_STEP),
        step_size=np.float32(settings.learning_rate * ONE),
    )
    return problem, link


_Encoded = tuple[int, Float[np.ndarray, "outputs rows"], Float[np.ndarray, " outputs"], Link]


def _encode_numbers(train: Dataset) -> _Encoded:
    values, shares = train.target.numbers(), train.weights / train.weights.sum()
    # Scaling keeps the squares within range, and shifting makes the mean of a constant exact.
    size = np.abs(values).max() or 1.0
    shifted = values / size - values[0] / size
    mean = (shares * shifted).sum()
    spread = np.sqrt((shares * np.square(shifted - mean)).sum()) or 1.0
    targets = np.clip((shifted - mean) / spread, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    link = Link(np.array([values[0] + mean * size]), spread * size, np.arange(1))
    return SQUARED, targets[None], np.zeros(1), link


def _encode_classes(train: Dataset) -> _Encoded:
    """A class without rows gets no output. Two classes need only one, for the log odds of the second."""
    totals = train.class_weights
    present, baseline = np.flatnonzero(totals), np.full(len(totals), -np.inf)
    baseline[present] = np.log(totals[present]) - np.log(totals.sum())
    if len(present) == 2:
        loss, outputs, start = LOGISTIC, present[1:], np.diff(baseline[present])
    else:
        loss, outputs, start = SOFTMAX, present, baseline[present]
    return loss, train.labels == outputs[:, None], start, Link(baseline, 1.0, outputs)


@loop
def find_gradients(
    problem: Problem,
    scores: Int32[np.ndarray, "outputs rows"],
    words: Int64[np.ndarray, "words rows"],
    hessians: Int32[np.ndarray, "outputs rows"],
    scales: Float32[np.ndarray, " outputs"],
) -> None:
    """Pack each row's count and weighted negative gradients into ``words``, and fill in the other two arrays."""
    weights, counts = problem.weights, problem.counts
    # The probabilities are held in the array of the Hessians, which then replace them.
    if problem.loss == LOGISTIC:
        _logistic(scores[0], hessians[0])
    elif problem.loss == SOFTMAX:
        _softmax(scores, hessians, words[0])
    first = words[0]
    for row in range(len(counts)):
        first[row] = counts[row]
    for output in range(len(scores)):
        targets, hessian = problem.targets[output], hessians[output]
        word, half = words[(output + 1) >> 1], (output + 1) & 1
        predicted = scores[output] if problem.loss == SQUARED else hessian
        scale = scales[output] = _find_scale(weights, targets, predicted, problem.max_scale)
        for row in range(len(counts)):
            word[row] = pack(word[row], _weigh(weights[row] * scale, targets[row] - predicted[row]), half)
        if problem.loss == SQUARED:
            for row in range(len(counts)):
                hessian[row] = counts[row]
        else:
            for row in range(len(counts)):
                hessian[row] = _weigh(
                    weights[row] * scale, np.int32(hessian[row] * (ONE - hessian[row])) // ONE
                )


@loop
def _find_scale(
    weights: Float32[np.ndarray, " rows"],
    targets: Int32[np.ndarray, " rows"],
    predicted: Int32[np.ndarray, " rows"],
    max_scale: int,
) -> np.float32:
    """The greatest power of two by which the gradients can be multiplied without a sum overflowing.

    A tall table's weights are tiny, so a rare class's gradients would otherwise round to 0 in the other classes'
    rows. A Hessian of log loss is never larger than its gradient, so their sums fit too.
    """
    scale, bound = 1, len(weights)  # Rounding may hide up to 1 in each row.
    for row in range(len(weights) if max_scale > 1 else 0):
        gradient = _weigh(weights[row], targets[row] - predicted[row])
        bound += gradient if gradient > 0 else -gradient
    while scale < max_scale and 2 * scale * bound <= 2**30:
        scale *= 2
    return np.float32(scale)


@loop
def _logistic(scores: Int32[np.ndarray, " rows"], probabilities: Int32[np.ndarray, " rows"]) -> None:
    for row in range(len(scores)):
        probabilities[row] = _exponential(scores[row] if scores[row] > 0 else -scores[row])
    for row in range(len(scores)):
        lesser = _share(probabilities[row], ONE + probabilities[row])
        probabilities[row] = ONE - lesser if scores[row] > 0 else lesser


@loop
def _softmax(
    scores: Int32[np.ndarray, "outputs rows"],
    probabilities: Int32[np.ndarray, "outputs rows"],
    scratch: Int64[np.ndarray, " rows"],
) -> None:
    """``scratch`` holds each row's greatest score, and then its sum of exponentials."""
    n_outputs, n_rows = scores.shape
    for row in range(n_rows):
        scratch[row] = scores[0, row]
    for output in range(n_outputs):
        for row in range(n_rows):
            scratch[row] = scores[output, row] if scores[output, row] > scratch[row] else scratch[row]
    for output in range(n_outputs):
        for row in range(n_rows):
            probabilities[output, row] = _exponential(scratch[row] - scores[output, row])
    for row in range(n_rows):
        scratch[row] = 0
    for output in range(n_outputs):
        for row in range(n_rows):
            scratch[row] += probabilities[output, row]
    for output in range(n_outputs):
        for row in range(n_rows):
            probabilities[output, row] = _share(probabilities[output, row], scratch[row])


@inlined
def _exponential(gap: int) -> int:
    """``exp(-gap)``. The table ends in zeros."""
    index, last = gap >> _STEP_BITS, len(_EXPONENTIALS) - 1
    return _EXPONENTIALS[np.uint32(index if index < last else last)]


@inlined
def _share(part: int, whole: int) -> np.int32:
    return np.int32(np.rint(np.float32(part) / np.float32(whole) * np.float32(ONE)))


@inlined
def _weigh(weight: np.float32, value: int) -> np.int32:
    return np.int32(np.rint(weight * np.float32(np.int32(value))))
