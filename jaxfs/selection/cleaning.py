"""How the default recipe cleans a screened table: constant columns, outsize weights and copied rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.data.copies import equal_by_chance, first_copy_of
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import constant_columns, listed_columns
from jaxfs.selection.notices import NO_USABLE_COLUMN, copies_notice

_MIN_DISTINCT = 8  # With fewer distinct rows, equal rows are combinations of categories rather than copies.
# No row counts as more than this many typical rows of its class, so that a placeholder cannot dominate them.
_MAX_COPIES = 10
_HEAVY_ROWS = 20  # A weight that this many rows of a class reach is not an outlier.
_HARMLESS_SHARE = 0.01  # A weight below this share of its class's total is never trimmed.


class Cleaned(NamedTuple):
    """The columns that may be chosen, and row weights in which copies count as their first occurrence."""

    usable: Bool[np.ndarray, " features"]
    weights: Float[np.ndarray, " rows"]
    notices: list[str]


def clean(
    dataset: Dataset,
    free: Bool[np.ndarray, " features"],
    included: Bool[np.ndarray, " features"],
    sides: Int[np.ndarray, " rows"] | None,
) -> Cleaned:
    """Set constant columns aside, trim outsize weights and merge copied rows. Every row must have weight.

    Args:
        free: The columns that the search decides on, less those that screening set aside.
        sides: Under the user's own splits, an id shared by the rows that no split separates. Only those merge.
    """
    weights, notices = trimmed_weights(dataset)
    dataset = replace(dataset, weights=weights)
    constant = constant_columns(dataset) & free
    usable = included | free & ~constant
    if constant.any():
        notices.append(f"Set aside as constant: {listed_columns(dataset.schema.names, constant)}.")
    if not usable.any():
        return Cleaned(usable, dataset.weights, [*notices, NO_USABLE_COLUMN])

    first_copy = first_copy_of(dataset, usable)
    distinct = np.flatnonzero(first_copy == np.arange(dataset.n_rows))
    has_copies = _MIN_DISTINCT <= len(distinct) < dataset.n_rows
    if not has_copies or equal_by_chance(dataset, distinct, usable):
        return Cleaned(usable, dataset.weights, notices)
    merged = _merged_weights(dataset, first_copy, dataset.blocks, sides)
    is_copy = _merged_weights(dataset, first_copy) == 0
    if dataset.is_regression and dataset.related is not None:
        # A copy's number may differ a little from its original's. It is not merged, but screening joined the two.
        is_copy |= (first_copy != np.arange(dataset.n_rows)) & (
            dataset.related[first_copy] == dataset.related
        )
    if n_copies := int(is_copy.sum()):
        parted = 0 if dataset.related is not None else n_copies - int((merged == 0).sum())
        notices.append(copies_notice(n_copies, dataset.n_rows, parted))
    counts = _merged_weights(
        replace(dataset, weights=np.ones(dataset.n_rows)), first_copy, dataset.blocks, sides
    )
    typical = pd.Series(np.where(counts, counts, np.nan)).groupby(_peers(dataset)).transform("median")
    excess = np.maximum(counts / (_MAX_COPIES * typical.to_numpy()), 1)
    if excess.max() > 1:
        notices.append(
            f"A row occurs {counts[excess.argmax()]:,.0f} times. None counts as more than {_MAX_COPIES} typical "
            f"rows{'' if dataset.is_regression else ' of its class'}."
        )
    return Cleaned(usable, merged / excess, notices)


def blanked(dataset: Dataset, usable: Bool[np.ndarray, " features"]) -> Dataset:
    """The table with the other columns made constant, so that they can sway neither a ranking nor a score."""
    return dataset if usable.all() else replace(dataset, values=np.where(usable, dataset.values, 0))


def made_constant(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> Dataset:
    """As ``blanked``, but also for the models that read the table's frame."""
    frame = dataset.frame.copy(deep=False)
    for feature in np.flatnonzero(columns).tolist():
        frame.isetitem(feature, frame.iloc[:, feature].array.take(np.zeros(len(frame), int)))
    return replace(blanked(dataset, ~columns), frame=frame)


def _peers(dataset: Dataset) -> Int[np.ndarray, " rows"]:
    """A code for the rows whose weights are compared: those of one class, or all rows if the target is numeric."""
    return np.zeros(dataset.n_rows, int) if dataset.is_regression else dataset.labels


def trimmed_weights(dataset: Dataset) -> tuple[Float[np.ndarray, " rows"], list[str]]:
    """Cap weights that would leave the choice of features to a row or two."""
    peers = _peers(dataset)
    caps = np.full(peers.max() + 1, np.inf)
    if np.ptp(dataset.weights):
        for label, rows in pd.Series(dataset.weights).groupby(peers):
            heavy = rows.nlargest(min(_HEAVY_ROWS, len(rows) // 2 + 1)).iloc[-1]
            caps[label] = max(_MAX_COPIES * heavy, _HARMLESS_SHARE * rows.clip(upper=heavy).sum())
    weights = np.minimum(dataset.weights, caps[peers])
    if not (n_trimmed := np.count_nonzero(weights < dataset.weights)):
        return weights, []
    row = (dataset.weights / weights).argmax()
    return weights, [
        f"Trimmed the weights of {n_trimmed:,} of {dataset.n_rows:,} rows, which would dominate the rest"
        f"{'' if dataset.is_regression else ' of their class'}: {dataset.weights[row]:g} counts as {weights[row]:g}."
    ]


def _merged_weights(dataset: Dataset, *ids: Int[np.ndarray, " rows"] | None) -> Float[np.ndarray, " rows"]:
    """Move each row's weight to the first row that has its target and all its ids."""
    keys = [dataset.target.numbers(), *(each for each in ids if each is not None)]
    firsts = pd.Series(np.arange(dataset.n_rows)).groupby(keys).transform("min")
    return np.bincount(firsts, dataset.weights, dataset.n_rows)
