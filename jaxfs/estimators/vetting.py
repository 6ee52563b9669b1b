"""What the default selector sets aside, merges and points out, and the sentences that say so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.data import screening
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Objective
from jaxfs.text import listed

_MOST_NAMED = 10
_FEWEST_DISTINCT = 8  # rows; a table with fewer holds categories, not copies
_MOST_COPIES = 10  # times as many as a typical row of its class has; a placeholder row would drown the rest
_HEAVY_ROWS = 20  # a weight that so many rows of a class reach marks a stratum, and no stray row
_HARMLESS_SHARE = 0.01  # of its class's weight
_LEAK_SUSPECTS = 8
_LEAK_LOSS = 0.06  # of the loss without any feature; a column that is wrong in 1% of rows is at about 0.045


class Vetted(NamedTuple):
    """The columns that may be chosen, and row weights in which copies count as their first occurrence."""

    usable: Bool[np.ndarray, " features"]
    weights: Float[np.ndarray, " rows"]
    notices: list[str]


def vet(
    dataset: Dataset,
    free: Bool[np.ndarray, " features"],
    included: Bool[np.ndarray, " features"],
    sides: Int[np.ndarray, " rows"] | None,
) -> Vetted:
    """Screen the free columns, trim outsize weights and merge copied rows. Every row must have weight.

    Args:
        sides: Under the user's own splits, an id shared by the rows that no split parts. Only those merge.
    """
    names, (weights, notices) = dataset.schema.names, _trimmed_weights(dataset)
    dataset = replace(dataset, weights=weights)
    first_copy = screening.first_copy_of(dataset, np.ones(dataset.n_features, bool))
    distinct = np.flatnonzero(first_copy == np.arange(dataset.n_rows))
    unusable = {
        "constant": screening.constant_columns(dataset) & free,
        "row names": screening.row_names(dataset, distinct) & free,
        "row numbers": screening.row_numbers(dataset, distinct) & free,
    }
    usable = included | free & ~np.any(list(unusable.values()), axis=0)
    notices += [
        f"Set aside as {why}: {_listed(names, found)}." for why, found in unusable.items() if found.any()
    ]
    if unusable["row numbers"].any():
        notices[-1] += " Sorted or evenly spaced measurements look the same: name any in include."
    if not usable.any():
        notices.append("No usable column is left, so the selection means nothing.")
        return Vetted(usable, dataset.weights, notices)

    if not (usable | unusable["constant"]).all():
        first_copy = screening.first_copy_of(dataset, usable)
    distinct = np.flatnonzero(first_copy == np.arange(dataset.n_rows))
    has_copies = _FEWEST_DISTINCT <= len(distinct) < dataset.n_rows
    if not has_copies or screening.equal_by_chance(dataset, distinct, usable):
        return Vetted(usable, dataset.weights, notices)
    merged = _merged_weights(dataset, first_copy, dataset.groups, sides)
    if n_copies := np.count_nonzero(_merged_weights(dataset, first_copy) == 0):
        parted = n_copies - np.count_nonzero(merged == 0)
        outcome = (
            f"The given groups or cv part {parted:,} of them from their originals, which may flatter the score."
            if parted
            else "Each stays in its original's fold."
        )
        notices.append(f"Exact copies of other rows: {n_copies:,} of {dataset.n_rows:,}. {outcome}")
    counts = _merged_weights(
        replace(dataset, weights=np.ones(dataset.n_rows)), first_copy, dataset.groups, sides
    )
    typical = pd.Series(np.where(counts, counts, np.nan)).groupby(dataset.labels).transform("median")
    excess = np.maximum(counts / (_MOST_COPIES * typical.to_numpy()), 1)
    if excess.max() > 1:
        notices.append(
            f"A row occurs {counts[excess.argmax()]:,.0f} times. None counts as more than {_MOST_COPIES} typical "
            "rows of its class."
        )
    return Vetted(usable, merged / excess, notices)


def blanked(dataset: Dataset, usable: Bool[np.ndarray, " features"]) -> Dataset:
    """The table with the other columns made constant, so that they can sway neither a ranking nor a score."""
    return dataset if usable.all() else replace(dataset, values=np.where(usable, dataset.values, 0))


def point_out_kept(names: Sequence[str], kept: Bool[np.ndarray, " features"]) -> Iterator[str]:
    if kept.any():
        yield f"To meet the constraints, some columns that were set aside are kept: {_listed(names, kept)}."


def point_out_groups(dataset: Dataset) -> Iterator[str]:
    if dataset.groups is None and (found := screening.group_ids(dataset)).any():
        yield (
            f"May identify groups of rows, such as patients: {_listed(dataset.schema.names, found)}. If so, "
            "pass it as groups and exclude it, or the score will not hold for new groups."
        )


def point_out_leaks(
    names: Sequence[str], brier: Objective, merits: Float[np.ndarray, " features"]
) -> Iterator[str]:
    """Try the best-ranked columns one at a time."""
    suspects = np.argsort(-merits, kind="stable")[:_LEAK_SUSPECTS]
    masks = np.append(suspects, -1)[:, None] == np.arange(len(names))
    losses = 1 - brier.score(masks)
    if (found := masks[losses < _LEAK_LOSS * losses[-1]].any(axis=0)).any():
        yield (
            f"Predicts the class almost perfectly alone: {_listed(names, found)}. If it is known only once the "
            "class is, that is a leak: exclude it."
        )


def _trimmed_weights(dataset: Dataset) -> tuple[Float[np.ndarray, " rows"], list[str]]:
    """Cap weights that would leave the choice of features to a row or two."""
    caps = np.full(dataset.n_classes, np.inf)
    if np.ptp(dataset.weights):
        for label, rows in pd.Series(dataset.weights).groupby(dataset.labels):
            heavy = rows.nlargest(min(_HEAVY_ROWS, len(rows) // 2 + 1)).iloc[-1]
            caps[label] = max(_MOST_COPIES * heavy, _HARMLESS_SHARE * rows.clip(upper=heavy).sum())
    weights = np.minimum(dataset.weights, caps[dataset.labels])
    if not (n_trimmed := np.count_nonzero(weights < dataset.weights)):
        return weights, []
    row = (dataset.weights / weights).argmax()
    return weights, [
        f"Trimmed the weights of {n_trimmed:,} of {dataset.n_rows:,} rows, which would drown the rest of their "
        f"class: {dataset.weights[row]:g} counts as {weights[row]:g}."
    ]


def _merged_weights(dataset: Dataset, *ids: Int[np.ndarray, " rows"] | None) -> Float[np.ndarray, " rows"]:
    """Move each row's weight to the first row that has its class and all its ids."""
    keys = [dataset.labels, *(each for each in ids if each is not None)]
    firsts = pd.Series(np.arange(dataset.n_rows)).groupby(keys).transform("min")
    return np.bincount(firsts, dataset.weights, dataset.n_rows)


def _listed(names: Sequence[str], found: Bool[np.ndarray, " features"]) -> str:
    return listed([names[index] for index in np.flatnonzero(found).tolist()], _MOST_NAMED)
