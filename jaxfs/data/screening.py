"""Screens a table for whatever would make a score misleading, before any search or assessment sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxfs._utils.text import listed
from jaxfs.data import repeated_ids
from jaxfs.data.copies import equal_by_chance, first_in_block, first_rows, join, row_hashes
from jaxfs.data.dataset import Dataset
from jaxfs.data.near_copies import MANY_COPIES, exact_copies_leak, near_copies
from jaxfs.data.repeated_ids import Verdict
from jaxfs.data.row_order import MIN_VALUES, is_whole, order_columns
from jaxfs.data.schema import Schema
from jaxfs.data.sparse_dataset import SKETCH_SIZE, SparseDataset
from jaxfs.data.stray_classes import stray_rows

_NAME_SHARE = 0.8  # A column holds row names if it has at least this many distinct levels for each row.
_MAX_NAMED = 10
_MAX_FULL_COLUMNS = 64  # Screening looks for ids in this many of a sparse table's fullest columns.

_AnyDataset = TypeVar("_AnyDataset", bound=Dataset)


@dataclass(frozen=True)
class Screening:
    """What screening found. An assessment screens once, and gives each fold the findings for its rows.

    Attributes:
        set_aside: The columns that identify or order the rows, and so are not features.
        related: A code for each row's block, or ``None`` if screening joined no rows beyond the user's groups.
        stray: The rows of stray classes, which look misspelt or have only one row.
        notices: Sentences that tell the user of these findings.
        n_copies: How many exact copies ``related`` joins to their originals. The caller writes that notice.
    """

    set_aside: Bool[np.ndarray, " features"]
    related: Int[np.ndarray, " rows"] | None
    stray: Bool[np.ndarray, " rows"]
    notices: tuple[str, ...] = ()
    n_copies: int = 0

    @classmethod
    def blank(cls, dataset: Dataset) -> Self:
        """The findings when screening is off: only the notices from encoding the table."""
        return cls(
            np.zeros(dataset.n_features, bool), None, np.zeros(dataset.n_rows, bool), dataset.schema.notices
        )

    @property
    def changes_rows(self) -> bool:
        return self.related is not None or bool(self.stray.any())

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """The findings for the given rows, without the notices."""
        return type(self)(
            self.set_aside, None if self.related is None else self.related[rows], self.stray[rows]
        )

    def apply(self, dataset: _AnyDataset) -> _AnyDataset:
        """Return the table with its blocks marked, and with a weight of zero on the rows of stray classes."""
        return replace(dataset, related=self.related, weights=np.where(self.stray, 0, dataset.weights))


def screen(
    dataset: Dataset, allowed: Bool[np.ndarray, " features"], kept: Bool[np.ndarray, " features"]
) -> Screening:
    """Find row numbers, row names, repeated ids, copied rows and stray classes. Rows of weight zero are ignored.

    Args:
        allowed: The columns that a search may select. The others can still show which rows are related.
        kept: The columns that the user named in ``keep``, which are never set aside.

    Raises:
        ValueError: A column may be an id or a category, and the score depends on which.
    """
    if isinstance(dataset, SparseDataset):
        return _screen_sparse(dataset, allowed, kept)
    rows = np.flatnonzero(dataset.weights)
    table = dataset if len(rows) == dataset.n_rows else dataset.take(rows)
    hashes = row_hashes(table, np.ones(table.n_features, bool))
    distinct = first_rows(hashes)
    order, names = order_columns(table, distinct), row_names(table, distinct)
    usable = allowed & (kept | ~(order | names))
    if not usable.all():
        hashes = row_hashes(table, usable)

    given = np.arange(table.n_rows) if table.groups is None else table.groups
    first_copy = first_in_block(hashes)
    blocks, copy_notices = _join_copies(table, given, first_copy, usable)
    n_copies = table.n_rows - _count(hashes) if _count(blocks) < _count(given) else 0
    blocks, ids, id_notices = _join_ids(table, blocks, first_copy, usable, kept)
    if table.groups is not None or not np.array_equal(blocks, given):
        # A column that is constant in each block may number the blocks, though it does not number the rows.
        firsts = first_rows(blocks)
        if (shared := (table.values == table.values[first_in_block(blocks)]).all(axis=0)).any():
            order |= shared & order_columns(table, firsts)
            ids |= shared & row_names(table, firsts)

    related = None
    if _count(blocks) < _count(given):
        if _count(blocks) < 2:
            raise ValueError(
                " ".join(
                    [*copy_notices, *id_notices, "That joins all the groups into one, so no split is left."]
                )
                + " Drop the repeated rows or columns, or pass screen=False if the groups really are independent."
            )
        related = table.n_rows + np.arange(dataset.n_rows)  # Each row of weight zero is a block of its own.
        # Number the blocks by their contents, so that the order of the rows does not decide which ones a fold
        # drops.
        least = pd.Series(hashes).groupby(blocks).min()
        related[rows] = least.rank(method="first").astype(int).loc[blocks].to_numpy() - 1
    reasons = {"row names": names & ~ids, "row numbers or times of entry": order & ~ids, "ids": ids}
    reasons = {reason: found & allowed & ~kept for reason, found in reasons.items()}
    column_notices = [
        f"Set aside as {reason}: {listed_columns(table.schema.names, found)}. "
        "If one is a real feature, name it in keep."
        for reason, found in reasons.items()
        if found.any()
    ]
    stray = stray_rows(dataset)
    notices = (
        *dataset.schema.notices,
        *column_notices,
        *copy_notices,
        *id_notices,
        *_stray_notices(dataset, stray),
    )
    return Screening(np.any(list(reasons.values()), axis=0), related, stray, notices, n_copies)


def _screen_sparse(
    dataset: SparseDataset, allowed: Bool[np.ndarray, " features"], kept: Bool[np.ndarray, " features"]
) -> Screening:
    """Screen the columns that are dense or mostly filled, as ids and row numbers are, beside a sketch of the rest."""
    counts, is_full = dataset.n_nonzeros * dataset.is_sparse, ~dataset.is_sparse
    fullest = np.argsort(-counts, kind="stable")[:_MAX_FULL_COLUMNS]
    is_full[fullest] |= 2 * counts[fullest] > dataset.n_rows
    full, sums = dataset.to_dense(np.flatnonzero(is_full)), dataset.sketch(allowed & ~is_full, SKETCH_SIZE)
    table = replace(
        full,
        schema=replace(
            full.schema.beside(Schema.of_numbers([""] * SKETCH_SIZE)), notices=dataset.schema.notices
        ),
        values=np.hstack([full.values, sums]),
    )
    allowed, kept = (np.append(each[is_full], np.ones(SKETCH_SIZE, bool)) for each in (allowed, kept))
    found, set_aside = screen(table, allowed, kept), np.zeros(dataset.n_features, bool)
    set_aside[is_full] = found.set_aside[: full.n_features]
    return replace(found, set_aside=set_aside)


def constant_columns(dataset: Dataset) -> Bool[np.ndarray, " features"]:
    """Which columns have the same value in every row. A missing value counts as a value of its own."""
    values = dataset.values
    return (values.min(axis=0) == values.max(axis=0)) | np.isnan(np.fmin.reduce(values, axis=0))


def row_names(dataset: Dataset, rows: Int[np.ndarray, " taken"]) -> Bool[np.ndarray, " features"]:
    """Nominal columns in which nearly every one of these rows has a level of its own."""
    enough = max(MIN_VALUES, _NAME_SHARE * len(rows))
    found = dataset.schema.n_levels >= enough
    for feature in np.flatnonzero(found):
        found[feature] = len(pd.unique(dataset.values[rows, feature])) >= enough
    return found


def listed_columns(names: Sequence[str], found: Bool[np.ndarray, " features"]) -> str:
    return listed([names[index] for index in np.flatnonzero(found).tolist()], _MAX_NAMED)


def _join_copies(
    table: Dataset,
    blocks: Int[np.ndarray, " rows"],
    first_copy: Int[np.ndarray, " rows"],
    usable: Bool[np.ndarray, " features"],
) -> tuple[Int[np.ndarray, " rows"], list[str]]:
    """Join the blocks that share a copied row.

    A few exact copies that do not leak the target may be coincidences, and are ignored.
    """
    distinct, notices = np.unique(first_copy), []
    rows, relatives = near_copies(table, distinct, usable)
    if len(rows) and _count(joined := join(blocks, rows, relatives)) < _count(blocks):
        blocks = joined
        notices.append(
            f"{len(np.unique(rows)):,} of {table.n_rows:,} rows are near copies of others. "
            "Each stays on its original's side of every split."
        )
    if MIN_VALUES <= len(distinct) < table.n_rows and not equal_by_chance(table, distinct, usable):
        are_many = len(distinct) <= (1 - MANY_COPIES) * table.n_rows
        if len(rows) or are_many or exact_copies_leak(table, first_copy, usable):
            blocks = join(blocks, np.arange(table.n_rows), first_copy)
    return blocks, notices


def _count(blocks: Int[np.ndarray, " rows"]) -> int:
    return len(pd.unique(blocks))


def _join_ids(
    table: Dataset,
    blocks: Int[np.ndarray, " rows"],
    first_copy: Int[np.ndarray, " rows"],
    usable: Bool[np.ndarray, " features"],
    kept: Bool[np.ndarray, " features"],
) -> tuple[Int[np.ndarray, " rows"], Bool[np.ndarray, " features"], list[str]]:
    """Join the blocks that share an id. Return the new blocks, the id columns to set aside, and the notices."""
    ids, notices, undecided = np.zeros(table.n_features, bool), [], []

    def id_verdict(feature: int) -> Verdict | None:
        # Join the exact copies first. They tie in every column, so they are no evidence that this one is an id.
        known = join(blocks, np.arange(table.n_rows), first_copy)
        return repeated_ids.id_verdict(table, feature, known, usable[feature])

    for feature in repeated_ids.find_candidates(table, ~kept):
        name, column = table.schema.names[feature], table.values[:, feature]
        verdict = id_verdict(feature)
        if verdict is Verdict.ID:
            joined = join(blocks, *repeated_ids.id_links(column))
            # Crossed ids, such as customers and products, would join most rows into one block.
            if 2 * np.bincount(joined).max() <= table.n_rows:
                blocks = joined
                notices.append(
                    f"Rows that share a value of {name!r} look related, and stay on one side of every split."
                )
            # A column of fractions is a measurement of the whole group, and remains a feature.
            ids[feature] = is_whole(column)
        elif verdict is not None:
            undecided.append(feature)
    possible = np.zeros(table.n_features, bool)
    for feature in undecided:  # Test these again, since an id that was found later may explain them.
        verdict = id_verdict(feature)
        if verdict is Verdict.UNCLEAR and table.groups is None:
            shared = "have similar targets" if table.is_regression else "share a class"
            raise ValueError(
                f"Rows that share a value of {(name := table.schema.names[feature])!r} mostly {shared}. If it "
                "identifies groups of rows, such as patients, pass it as groups and exclude it. If it is a "
                f"category that new rows will have too, name it in keep, as in keep=[{name!r}]."
            )
        possible[feature] = verdict is not None and table.groups is None
    if possible.any():
        notices.append(
            f"May identify groups of rows, such as patients: {listed_columns(table.schema.names, possible)}. If so, "
            "pass it as groups and exclude it, or the score will not hold for new groups."
        )
    return blocks, ids, notices


def _stray_notices(dataset: Dataset, stray: Bool[np.ndarray, " rows"]) -> list[str]:
    if not stray.any():
        return []
    counts, labels = np.bincount(dataset.labels[dataset.weights > 0]), np.unique(dataset.labels[stray])
    named = ", ".join(
        f"{dataset.classes.tolist()[label]!r} ({counts[label]})" for label in labels[:_MAX_NAMED]
    )
    hint = " If the target is a quantity, such as a count, pass task='regression'."
    return [
        f"Left out the rows of classes that look misspelt or have only one row: {named}"
        f"{', ...' * (len(labels) > _MAX_NAMED)}. To use those rows, correct the labels or pass screen=False."
        + hint
        * (dataset.classes.dtype.kind in "iuf")
    ]
