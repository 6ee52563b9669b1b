"""Puts a fold's columns on a common scale, learnt from its training rows, for the neighbour kernel."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.kernels.neighbours.table import Kind, Rows, Table, make_table

Values = Float[np.ndarray, "rows features"]
Weights = Float[np.ndarray, " train"]

MISSING_RULES = ("equal", "far")
_MOST_DEVIATIONS = 4


def _by_rank(values: Values, weights: Weights) -> Values:
    """Mid-ranks from 0 to 2, so that the two values of a binary column are 1 apart, as nominal ones are."""
    scaled = np.array(values.T, order="C")
    for column in scaled:
        levels, level_of = np.unique(column[: len(weights)], return_inverse=True)
        levels = levels[~np.isnan(levels)]
        totals = np.bincount(level_of, weights)[: len(levels)]
        if len(levels) < 2:
            column *= 0
            continue
        ranks = (2 * np.cumsum(totals) - totals) / totals.sum()
        column[: len(weights)] = np.append(ranks, np.nan)[level_of]
        column[len(weights) :] = np.interp(column[len(weights) :], levels, ranks)
    return scaled.T


def _by_range(values: Values, weights: Weights) -> Values:
    values = values / 2  # a range of halves cannot overflow
    train = values[: len(weights)]
    low, high = (np.nan_to_num(extreme.reduce(train, axis=0)) for extreme in (np.fmin, np.fmax))
    return (values - low) / np.where(high > low, high - low, np.inf)


def _by_deviation(values: Values, weights: Weights) -> Values:
    values = _by_range(values, weights)  # so that a constant column is exactly 0
    deviations = _deviations(values[: len(weights)], weights)
    return values / np.where(deviations > 0, deviations, 1)


def _tempered(values: Values, weights: Weights) -> Values:
    """Ranks plus clipped standard scores: a column keeps its shape, yet wild values cannot flatten it."""

    def scores(columns: Values) -> Values:
        columns = _by_deviation(columns, weights)
        train = columns[: len(weights)]
        known = weights @ ~np.isnan(train)
        return columns - weights @ np.nan_to_num(train) / np.where(known > 0, known, 1)

    blend = scores(_by_rank(values, weights)) + np.clip(scores(values), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return scores(blend) / np.sqrt(3)  # the spread of ranks


def _deviations(train: Values, weights: Weights) -> Float[np.ndarray, " features"]:
    known = ~np.isnan(train) * weights[:, None]
    shares = known / np.maximum(known.sum(axis=0), np.finfo(float).tiny)
    shifted = np.nan_to_num(train - np.fmin.reduce(train, axis=0))
    size = 2.0 ** np.frexp(shifted.max(axis=0))[1].clip(max=1023)  # keeps the squares finite
    shifted /= size
    return size * np.sqrt((shares * (shifted - (shares * shifted).sum(axis=0)) ** 2).sum(axis=0))


# Each takes the training rows followed by the queries, and the training rows' weights.
SCALES: dict[str, Callable[[Values, Weights], Values]] = {
    "robust": _by_rank,
    "tempered": _tempered,
    "standard": _by_deviation,
    "minmax": _by_range,
    "none": lambda values, weights: values,
}


def column_kinds(dataset: Dataset, *more_values: Values) -> Int[np.ndarray, " features"]:
    gappy = np.any([np.isnan(values).any(axis=0) for values in (dataset.values, *more_values)], axis=0)
    return np.where(dataset.schema.n_levels > 0, Kind.NOMINAL, np.where(gappy, Kind.GAPPY, Kind.NUMERIC))


def scale_fold(
    train: Dataset,
    queries: Values,
    kinds: Int[np.ndarray, " features"],
    scale: str,
    missing: str,
    blocks: Int[np.ndarray, " train"] | None = None,
) -> Table:
    """Build the kernel's table. With ``blocks``, the queries are the training rows themselves."""
    values, nominal = np.concatenate([train.values, queries]), kinds == Kind.NOMINAL
    if nominal.any():
        values[:, ~nominal] = SCALES[scale](values[:, ~nominal], train.weights)
        if missing == "equal":
            values[:, nominal] = np.nan_to_num(values[:, nominal], nan=train.schema.n_levels[nominal] + 1)
    else:
        values = SCALES[scale](values, train.weights)

    gappy = kinds == Kind.GAPPY
    gaps = np.zeros((len(values), len(kinds) * gappy.any()))
    if gappy.any():
        gaps[:, gappy] = (_equal_gaps if missing == "equal" else _far_gaps)(values[:, gappy], train.weights)
    sides = (
        Rows(values[rows], gaps[rows], blocks) for rows in (slice(train.n_rows), slice(train.n_rows, None))
    )
    return make_table(
        next(sides), next(sides), train.labels, train.weights, train.n_classes, kinds, train.schema.names
    )


def _equal_gaps(values: Values, weights: Weights) -> Values:
    """Missing equals missing, and is two standard deviations from any known value; rounded up among whole ones."""
    train = values[: len(weights)]
    distances = 2 * _deviations(train, weights)
    distances = np.where(
        (np.abs(train - np.rint(train)) > 0).any(axis=0), distances, np.ceil(distances - 1e-9)
    )
    return ~np.isnan(values) * np.where(distances > 0, distances, 1)


def _far_gaps(values: Values, weights: Weights) -> Values:
    """Weka's rule: a missing value is as far from any other as the training range allows."""
    low, high = (extreme.reduce(values[: len(weights)], axis=0) for extreme in (np.fmin, np.fmax))
    low = np.nan_to_num(low)
    high = np.where(high > low, high, low + 1)
    return np.where(np.isnan(values), high - low, np.maximum(values - low, high - values))
