"""The order in which features enter the lasso's path, found by least angle regression (Efron et al., 2004)."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from jaxfs._utils.threads import serial_blas
from jaxfs._utils.tiling import BATCH, how_many_fit
from jaxfs.data.dataset import Dataset
from jaxfs.rankings.correlations import Correlations

# Each entry reads the whole table, so the paths share this many features, with some for each class's path.
_MAX_ACTIVE, _MIN_ACTIVE = 256, 32
_STEPS_PER_FEATURE = 4  # A feature may leave the path, and enter again.
_LAST_PENALTY = 1e-6  # The path ends at this share of its first penalty.
_COLLINEAR = 1e-9  # A feature that has less of its variance outside the span of the active ones cannot enter.
_TIE = 1e-10  # Steps this close, as a share of the penalty, are tied. The first feature then enters.

Scores = Float[np.ndarray, " features"]


def l1(dataset: Dataset, n_threads: int) -> Scores:
    """The highest penalty at which each feature has a coefficient, with the features and target standardised.

    Each class has a path of its own, for its indicator, and a feature scores its highest.
    """
    correlations = Correlations(dataset, n_threads)
    # A nominal feature's column was fitted to the target. Shrinking it raises its penalty to allow for that.
    scales, features = correlations.fits.shrinkage, np.arange(dataset.n_features)
    outputs = correlations.with_outputs.T * scales
    outputs = outputs[:1] if len(outputs) == 2 else outputs  # Two classes have the same path.

    @lru_cache(how_many_fit(8 * dataset.n_features, BATCH))
    def with_feature(feature: int) -> Scores:
        return correlations.between(np.full_like(features, feature), features) * scales * scales[feature]

    max_active = min(max(_MIN_ACTIVE, _MAX_ACTIVE // len(outputs)), dataset.n_rows, dataset.n_features)
    scores = np.zeros(dataset.n_features)
    with serial_blas():
        for with_target in outputs:
            scores = np.maximum(scores, _entry_penalties(with_target, with_feature, max_active))
    return scores


def _entry_penalties(with_target: Scores, with_feature: Callable[[int], Scores], max_active: int) -> Scores:
    """Follow one path, and return the penalty at which each feature first enters it.

    A feature that has not entered by the end gets its absolute correlation with the residual, which is lower.
    """
    with_residual, penalty = with_target.copy(), np.abs(with_target).max()
    last_penalty, entries = _LAST_PENALTY * penalty, np.zeros(len(with_target))
    coefficients, may_enter = np.zeros(len(with_target)), np.ones(len(with_target), bool)
    active: list[int] = []
    gram = np.empty((max_active, len(with_target)))  # It holds the correlations of each active feature.
    for _ in range(_STEPS_PER_FEATURE * max_active):
        if penalty <= last_penalty or len(active) == max_active:
            break
        inner = gram[: len(active), active]
        direction = np.linalg.solve(inner, np.sign(with_residual[active]))
        slopes = direction @ gram[: len(active)]
        to_enter = np.where(may_enter, _steps_to_enter(with_residual, slopes, penalty), np.inf)
        to_leave = np.full(len(active), np.inf)
        np.divide(-coefficients[active], direction, out=to_leave, where=coefficients[active] * direction < 0)
        step = min(to_enter.min(), to_leave.min(initial=np.inf), penalty - last_penalty)
        coefficients[active] += step * direction
        with_residual -= step * slopes
        penalty -= step
        if step == to_leave.min(initial=np.inf):
            position = to_leave.argmin()
            coefficients[active[position]], may_enter[active[position]] = 0, True
            gram[position], active[position] = gram[len(active) - 1], active[-1]
            active.pop()
        elif step == to_enter.min():
            feature = int(np.argmax(to_enter <= step + _TIE * penalty))
            row, may_enter[feature] = with_feature(feature), False
            if row[active] @ np.linalg.solve(inner, row[active]) < (1 - _COLLINEAR) * row[feature]:
                gram[len(active)], entries[feature] = row, max(entries[feature], penalty)
                active.append(feature)
        else:
            break
    # A copy of an active feature is at the penalty too, but must rank below the last to enter.
    return np.where(entries > 0, entries, np.minimum(np.abs(with_residual), penalty * (1 - _LAST_PENALTY)))


def _steps_to_enter(with_residual: Scores, slopes: Scores, penalty: float) -> Scores:
    """How far the penalty can fall before each feature's correlation with the residual reaches it, in either sign."""
    steps = np.full((2, len(slopes)), np.inf)
    for sign, own in zip((1, -1), steps, strict=True):
        closing = 1 - sign * slopes
        np.divide(np.maximum(penalty - sign * with_residual, 0), closing, out=own, where=closing > _COLLINEAR)
    return steps.min(axis=0)
