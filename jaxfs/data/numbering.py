"""Signs that a column numbers the rows rather than measures them."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import ndimage

ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
ROW_NUMBER_NAME = re.compile(rf"(?i:unnamed: 0|index|row|no\.?|#)|{ID_NAME.pattern}")

_EXPECTED_REPEATS = 8  # among random draws from a column's range; having none is then no accident
_FLAWED_SHARE = 0.04  # of the expected repeats: how many repeats and gaps a row number may have
_SHORT_RUN = 3
_SHORT_SHARE = 0.6  # of the runs: a half under stray corrections, and 0.7 or more where classes blend
_RUNNING = 0.4  # the least agreement of neighbours; pairs of rows have 0.5
_THINNING = 2.5  # standard errors


def fill_a_grid(columns: Float[np.ndarray, "features rows"]) -> Bool[np.ndarray, " features"]:
    """Whether each takes so many steps of one scale, nearly all once, that random draws would have repeated."""
    n_rows = columns.shape[1]
    with np.errstate(all="ignore"):  # an empty or constant column has no steps
        steps = np.diff(np.sort(columns))
        flawed = ~(steps > 0)
        steps /= np.where(flawed, np.inf, steps).min(axis=1, keepdims=True)
        steps[flawed] = 0
        on_grid = (np.abs(steps - np.rint(steps)) < 1e-3).all(axis=1)
        expected = n_rows**2 / (2 * steps.sum(axis=1))
    crowded = expected > min(_EXPECTED_REPEATS, n_rows / 2)
    return on_grid & crowded & (flawed.sum(axis=1) <= _FLAWED_SHARE * np.minimum(expected, n_rows / 2))


def agreement(same_class: Bool[np.ndarray, " pairs"], labels: Int[np.ndarray, " rows"]) -> float:
    """How often pairs of rows share a class: 0 if no more than by chance, and 1 if always."""
    chance = np.square(np.bincount(labels) / len(labels)).sum()
    return float((same_class.mean() - chance) / (1 - chance)) if chance < 1 else 0.0


def come_in_stretches(labels: Int[np.ndarray, " rows"]) -> bool:
    """Whether classes change abruptly, as between filed batches. Along a measurement they mostly blend."""
    same_class = np.diff(labels) == 0
    lengths = np.diff(np.flatnonzero(np.r_[True, ~same_class, True]))
    return agreement(same_class, labels) > _RUNNING and bool((lengths <= _SHORT_RUN).mean() < _SHORT_SHARE)


def thins_out(column: Float[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"]) -> bool:
    """Whether a sorted column's steps widen toward its ends, as a measurement's do and a sampled key's do not.

    It is a rank test within each stretch of one class, since classes may be sampled at different rates. The
    low end counts half: many measurements stop at a floor, and old keys are often the sparser ones.
    """
    if column[0] > column[-1]:
        column, labels = column[::-1], labels[::-1]
    changes = np.diff(ndimage.median_filter(labels, 5)) != 0
    stretch, below = np.cumsum(changes)[~changes], (np.flatnonzero(~changes) + 1) / len(column)
    ranks = pd.Series(np.diff(column)[~changes]).groupby(stretch).rank(pct=True)
    pairs = pd.DataFrame({"rank": ranks, "outwardness": -np.log(1 - below) - np.log(below) / 2})
    centred = pairs - pairs.groupby(stretch).transform("mean")
    freedoms = np.maximum(pairs.groupby(stretch).size() - 1, 1)
    variance = (centred**2).groupby(stretch).sum().prod(axis=1) / freedoms
    return bool(centred.prod(axis=1).sum() > _THINNING * np.sqrt(variance.sum()))
