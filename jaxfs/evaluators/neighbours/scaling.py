"""Puts a fold's columns on a common scale, learnt from its training rows, for the neighbour kernel."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from jaxfs._utils.options import check_choice
from jaxfs._utils.tiling import in_pieces
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import SCALES, Values, Weights, deviations
from jaxfs.data.splits import Validation
from jaxfs.evaluators.neighbours.scaled_fold import Kind, Rows, ScaledFold, make_scaled_fold

_MISSING_RULES = ("equal", "far")
# Scaling at least this many columns at a time makes each pass over a tall table read whole cache lines.
_MIN_COLUMNS = 4


def check_scaling(scale: str, missing: str) -> None:
    check_choice("scale", scale, SCALES)
    check_choice("missing", missing, _MISSING_RULES)


def column_kinds(dataset: Dataset, *more_values: Values) -> Int[np.ndarray, " features"]:
    """Each feature's ``Kind``. A missing value in ``more_values`` also makes a feature incomplete."""
    incomplete = np.any([np.isnan(values).any(axis=0) for values in (dataset.values, *more_values)], axis=0)
    return np.where(
        dataset.schema.n_levels > 0, Kind.NOMINAL, np.where(incomplete, Kind.INCOMPLETE, Kind.NUMERIC)
    )


def scale_fold(
    train: Dataset,
    queries: Values,
    kinds: Int[np.ndarray, " features"],
    scale: str,
    missing: str,
    blocks: Int[np.ndarray, " train"] | None = None,
) -> ScaledFold:
    """Scale one fold. With ``blocks``, the queries are the training rows themselves."""
    sides = [train.values] if blocks is not None else [train.values, queries]
    n_rows, nominal, incomplete = sum(map(len, sides)), kinds == Kind.NOMINAL, kinds == Kind.INCOMPLETE
    values, to_missing = np.empty((n_rows, len(kinds))), np.zeros((n_rows, len(kinds) * incomplete.any()))
    for columns in in_pieces(len(kinds), n_rows, _MIN_COLUMNS):
        piece = np.asfortranarray(np.concatenate([side[:, columns] for side in sides]))
        is_nominal, is_incomplete = nominal[columns], incomplete[columns]
        if is_nominal.any():
            piece[:, ~is_nominal] = SCALES[scale](piece[:, ~is_nominal], train.weights)
            if missing == "equal":
                piece[:, is_nominal] = np.nan_to_num(
                    piece[:, is_nominal], nan=train.schema.n_levels[columns][is_nominal] + 1
                )
        else:
            piece = SCALES[scale](piece, train.weights)
        values[:, columns] = piece
        if is_incomplete.any():
            missing_rule = _to_missing_if_equal if missing == "equal" else _to_missing_if_far
            to_missing[:, columns][:, is_incomplete] = missing_rule(piece[:, is_incomplete], train.weights)

    scaled = Rows(values[: train.n_rows], to_missing[: train.n_rows], blocks)
    scaled_queries = (
        scaled if blocks is not None else Rows(values[train.n_rows :], to_missing[train.n_rows :], None)
    )
    labels, n_classes, targets = (
        (np.zeros(train.n_rows, np.int32), 1, train.target.numbers())
        if train.is_regression
        else (train.labels, train.n_classes, None)
    )
    fold = make_scaled_fold(
        scaled, scaled_queries, labels, train.weights, n_classes, kinds, train.schema.names
    )
    return fold._replace(targets=targets)


def scale_folds(dataset: Dataset, validation: Validation, scale: str, missing: str) -> Iterator[ScaledFold]:
    """Scale each fold. A feature has the same kind in all of them, so that they can be stacked."""
    kinds = column_kinds(dataset)
    for train, query in validation.folds:
        blocks = None if validation.blocks is None else validation.blocks[train]
        yield scale_fold(dataset.take(train), dataset.values[query], kinds, scale, missing, blocks)


def _to_missing_if_equal(values: Values, weights: Weights) -> Values:
    """Each value's distance from a missing one, under ``missing="equal"``.

    It is 0 for another missing value, and two standard deviations for a known one. In a column of whole
    numbers it is rounded up, so that distances stay exact.
    """
    train = values[: len(weights)]
    distances = 2 * deviations(train, weights)
    distances = np.where(
        (np.abs(train - np.rint(train)) > 0).any(axis=0), distances, np.ceil(distances - 1e-9)
    )
    return ~np.isnan(values) * np.where(distances > 0, distances, 1)


def _to_missing_if_far(values: Values, weights: Weights) -> Values:
    """Each value's distance from a missing one, under ``missing="far"``.

    This is Weka's rule: the missing value is taken to be as far away as the training range allows.
    """
    low, high = (extreme.reduce(values[: len(weights)], axis=0) for extreme in (np.fmin, np.fmax))
    low = np.nan_to_num(low)
    high = np.where(high > low, high, low + 1)
    return np.where(np.isnan(values), high - low, np.maximum(values - low, high - values))
