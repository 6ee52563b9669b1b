"""Finds columns that describe the file rather than its rows, and rows that are copies of others."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.data import numbering
from jaxfs.data.dataset import Dataset

_CELLS_PER_BLOCK = 2**21
_FEWEST_ROWS = 8  # below this, real columns look like ids too often
_NAME_SHARE = 0.8  # of the rows, as distinct levels
_MOST_ROW_NUMBERS = 3  # more such columns are ranks or an evenly spaced design
_FEWEST_GROUPS = 10
_PURE = 0.9
_CHANCE_TWINS = 0.1
_BEYOND_CHANCE = 5  # times as many equal rows as independent columns would give


def constant_columns(dataset: Dataset) -> Bool[np.ndarray, " features"]:
    """One value in every row. A value in some rows and a gap in others is two."""
    values = dataset.values
    return (values.min(axis=0) == values.max(axis=0)) | np.isnan(np.fmin.reduce(values, axis=0))


def row_names(dataset: Dataset, first_copies: Int[np.ndarray, " distinct"]) -> Bool[np.ndarray, " features"]:
    """Nominal columns in which nearly every distinct row has a level of its own."""
    enough = max(_FEWEST_ROWS, _NAME_SHARE * len(first_copies))
    found = dataset.schema.n_levels >= enough
    for feature in np.flatnonzero(found):
        found[feature] = len(pd.unique(dataset.values[:, feature])) >= enough
    return found


def row_numbers(
    dataset: Dataset, first_copies: Int[np.ndarray, " distinct"]
) -> Bool[np.ndarray, " features"]:
    """Numeric columns that count the rows, even after shuffling, sampling, a change of unit or a few slips.

    Distinct whole numbers too sparse for that may be a key or a measurement. They count if they are named
    like a key, or if the table is sorted by them and they would leak as a key does.
    """
    n_rows, (on_grid, whole, in_order) = len(first_copies), np.zeros((3, dataset.n_features), bool)
    if n_rows < _FEWEST_ROWS:
        return on_grid
    numeric = np.flatnonzero(dataset.schema.n_levels == 0)
    for features in np.array_split(numeric, 1 + n_rows * len(numeric) // _CELLS_PER_BLOCK):
        columns = np.ascontiguousarray(dataset.values[np.ix_(first_copies, features)].T)
        on_grid[features] = numbering.fill_a_grid(columns)
        whole[features] = (columns == np.rint(columns)).all(axis=1)
        earlier, later = columns[:, :-1], columns[:, 1:]
        in_order[features] = (earlier < later).all(axis=1) | (earlier > later).all(axis=1)
    found = on_grid & (in_order | (on_grid.sum() <= min(_MOST_ROW_NUMBERS, dataset.n_features / 2)))
    for feature in np.flatnonzero(whole & ~found):
        if numbering.ROW_NUMBER_NAME.fullmatch(dataset.schema.names[feature]):
            found[feature] = len(np.unique(dataset.values[:, feature])) == n_rows
    suspects, labels = whole & in_order & ~found, dataset.labels[first_copies]
    if suspects.any() and (
        numbering.come_in_stretches(labels) or _has_copies(dataset, first_copies, ~(found | suspects))
    ):
        for feature in np.flatnonzero(suspects):
            found[feature] = not numbering.thins_out(dataset.values[first_copies, feature], labels)
    return found


def _has_copies(
    dataset: Dataset, first_copies: Int[np.ndarray, " distinct"], columns: Bool[np.ndarray, " features"]
) -> bool:
    """Whether far more of the rows are equal in these columns, names aside, than chance would make."""
    columns = columns & ~row_names(dataset, first_copies)
    distinct = np.unique(first_copy_of(dataset, columns))
    share = 1 - len(distinct) / len(first_copies)
    return share > 0 and not equal_by_chance(dataset, distinct, columns, share / _BEYOND_CHANCE)


def row_ids(dataset: Dataset) -> Bool[np.ndarray, " features"]:
    """Row names and row numbers."""
    distinct = np.unique(first_copy_of(dataset, np.ones(dataset.n_features, bool)))
    return row_names(dataset, distinct) | row_numbers(dataset, distinct)


def group_ids(dataset: Dataset) -> Bool[np.ndarray, " features"]:
    """Columns of many repeated codes that are named like an id, or whose codes each keep to one class."""
    values, labels, nominal = dataset.values, dataset.labels, dataset.schema.n_levels > 0
    found = nominal | (values == np.rint(values)).all(axis=0)
    for feature in np.flatnonzero(found):
        n_known = np.count_nonzero(~np.isnan(values[:, feature]))
        order = np.argsort(values[:, feature], kind="stable")[:n_known]
        same_code, same_class = np.diff(values[order, feature]) == 0, np.diff(labels[order]) == 0
        if (~same_code).sum() < _FEWEST_GROUPS - 1 or same_code.sum() < max(_FEWEST_GROUPS, len(labels) / 4):
            found[feature] = False
            continue
        within, between = (
            numbering.agreement(same_class[pairs], labels) for pairs in (same_code, ~same_code)
        )
        # A measurement that decides the class does so in long stretches of its values; an id does not.
        arbitrary = nominal[feature] or between < 0.5
        found[feature] = (within > _PURE and arbitrary) or bool(
            numbering.ID_NAME.fullmatch(dataset.schema.names[feature])
        )
    return found


def first_copy_of(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> Int[np.ndarray, " rows"]:
    """For each row, the first row that equals it in the given columns, going by a 64-bit hash."""
    salts = np.random.default_rng(0).integers(2**64, size=columns.sum(), dtype=np.uint64)

    def hashed(block: Float[np.ndarray, "rows features"]) -> Int[np.ndarray, " rows"]:
        cells = block.compress(columns, axis=1) + 0.0  # -0.0 becomes 0.0
        cells[np.isnan(cells)] = np.nan
        return pd.util.hash_array((cells.view(np.uint64) + salts).ravel()).reshape(cells.shape).sum(axis=1)

    blocks = np.array_split(dataset.values, 1 + dataset.values.size // _CELLS_PER_BLOCK)
    _, firsts, copy_of = np.unique(
        np.concatenate([hashed(block) for block in blocks]), return_index=True, return_inverse=True
    )
    return firsts[copy_of]


def equal_by_chance(
    dataset: Dataset,
    first_copies: Int[np.ndarray, " distinct"],
    columns: Bool[np.ndarray, " features"],
    share: float = _CHANCE_TWINS,
) -> bool:
    """Whether the columns take so few values that this share of separate observations is bound to coincide."""
    twins = float(len(first_copies))
    for feature in np.flatnonzero(columns):
        counts = np.unique(dataset.values[first_copies, feature], return_counts=True)[1]
        twins *= np.square(counts / len(first_copies)).sum()
        if twins < share:
            return False
    return True
