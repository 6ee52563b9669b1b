"""A table that is too large to make dense, and is held as its nonzeros."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse

from jaxfs.data.dataset import Dataset, encode_rows
from jaxfs.data.limits import check_dense, shortlist_size
from jaxfs.data.schema import Schema, check_finite
from jaxfs.data.sparse_columns import (
    with_values,
)
from jaxfs.data.sparse_table import SparseTable

SKETCH_SIZE = 64  # Screening compares rows in a sketch of this many sums.


@dataclass(frozen=True)
class SparseDataset(Dataset):
    """A ``Dataset`` whose columns are made dense only a few at a time. No evaluator or ranking is given one.

    Attributes:
        values: All the columns, as a matrix with sorted indices and no stored zeros.
        frame: Only the columns that the user gave dense, such as categories.
        is_sparse: Which columns are the others.
        column_labels: The labels of all the columns.
        n_listed: How many sparse columns a shortlist holds. A fold keeps the whole table's number.
    """

    values: sparse.csc_array
    is_sparse: Bool[np.ndarray, " features"] = field(kw_only=True)
    column_labels: pd.Index = field(kw_only=True)
    n_listed: int = field(kw_only=True)

    @property
    def columns(self) -> pd.Index:
        return self.column_labels

    @property
    def n_nonzeros(self) -> Int[np.ndarray, " features"]:
        """How many cells of each column are not zero, counting missing ones."""
        return np.diff(self.values.indptr)

    def resample(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """As for a dense table, but the levels that these rows lack are dropped only by ``to_dense``."""
        return self.take(rows)._as_fold()

    def take_columns(self, features: Int[np.ndarray, " taken"]) -> Self:
        """Return some of the columns, still sparse."""
        features = np.asarray(features, int)
        places, is_sparse = np.cumsum(~self.is_sparse) - 1, self.is_sparse[features]
        return replace(
            self,
            schema=self.schema.take(features),
            values=self.values[:, features],
            frame=self.frame.iloc[:, places[features[~is_sparse]]],
            is_sparse=is_sparse,
            column_labels=self.columns[features],
        )

    def to_dense(self, features: Int[np.ndarray, " taken"]) -> Dataset:
        """Return an ordinary table of some of the columns, or refuse it if it would not fit in memory."""
        check_dense(self.n_rows, len(features))
        taken = self.take_columns(features)
        values = taken.values.toarray(order="C")
        frame = pd.DataFrame(values, self.frame.index, taken.columns, copy=False)
        for place, feature in enumerate(np.flatnonzero(~taken.is_sparse).tolist()):
            frame.isetitem(feature, taken.frame.iloc[:, place].array)
        schema, values = taken.schema.without_unused_levels(frame, values)
        return Dataset(schema, values, self.target, self.weights, self.groups, frame, self.related)

    def sparse_frame(self) -> pd.DataFrame:
        """All the columns as a frame, in which the sparse ones stay sparse."""
        return SparseTable(
            self.values[:, self.is_sparse], self.frame, self.is_sparse, self.columns
        ).to_frame()

    def sketch(self, columns: Bool[np.ndarray, " features"], size: int) -> Float[np.ndarray, "rows size"]:
        """Add each of these columns, times a random factor, to one of ``size`` random sums.

        Rows have equal sums only if they are equal in the columns, and have close sums if they are close. This is
        the count sketch of Charikar, Chen and Farach-Colton (2002).
        """
        rng, features = np.random.default_rng(0), np.flatnonzero(columns)
        factors = rng.uniform(0.5, 1.5, len(features)) * rng.choice([-1, 1], len(features))
        places = features, rng.integers(size, size=len(features))
        # Each column is scaled by its mean nonzero and then tempered, so that no unit or outlier hides the others.
        cells = np.nan_to_num(self.values.data, nan=-np.pi)
        scales = with_values(self.values, np.abs(cells)).sum(axis=0) / np.maximum(self.n_nonzeros, 1)
        tempered = with_values(self.values, np.arcsinh(cells / np.repeat(scales, self.n_nonzeros)))
        return (tempered @ sparse.csc_array((factors, places), (self.n_features, size))).toarray()


def dense_for(
    dataset: Dataset, masks: Bool[np.ndarray, "masks features"]
) -> tuple[Dataset, Bool[np.ndarray, "masks used"]]:
    """A dense table on which to score these subsets, and their masks in it. A sparse one keeps only their columns."""
    if not isinstance(dataset, SparseDataset):
        return dataset, masks
    used = np.flatnonzero(masks.any(axis=0)) if masks.any() else np.arange(1)
    return dataset.to_dense(used), masks[:, used]


def encode_sparse(
    X: Any,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    excluded: Callable[[pd.Index], Container[int]] | None = None,
    task: str = "auto",
    preferred_task: str | None = None,
) -> Dataset:
    """As ``Dataset.of``, but return a ``SparseDataset`` if ``X`` is sparse and would be large if it were dense."""
    if (table := SparseTable.of(X)) is None:
        return Dataset.of(X, y, groups, sample_weight, excluded, task, preferred_task)
    matrix, frame, is_sparse, labels = table.matrix, table.frame, table.is_sparse, table.columns
    names = tuple(map(str, labels[is_sparse].tolist()))
    check_finite(matrix, names)
    schema = Schema.of_numbers(names)
    if len(dense := np.flatnonzero(~is_sparse)):
        check_dense(*frame.shape)
        not_features = excluded(labels) if excluded else ()
        own = Schema.of(frame, {place for place, feature in enumerate(dense) if feature in not_features})
        frame, order = own.retype(frame), np.argsort(np.argsort(is_sparse, kind="stable"))
        matrix = sparse.hstack([sparse.csc_array(own.encode(frame)), matrix], format="csc")[:, order]
        schema = replace(own.beside(schema).take(order), notices=own.notices)
    n_listed = shortlist_size(len(frame))
    # Whether whole numbers are classes may depend on the features, of which the fullest say most.
    fullest = np.argsort(-np.diff(matrix.indptr), kind="stable")[:n_listed]
    per_row = encode_rows(y, groups, sample_weight, matrix[:, fullest], task, preferred_task)
    return SparseDataset(
        schema, matrix, *per_row, frame, is_sparse=is_sparse, column_labels=labels, n_listed=n_listed
    )
