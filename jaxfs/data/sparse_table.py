"""The compact form of a large sparse table, before it has a target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool
from scipy import sparse
from sklearn.utils import check_array

from jaxfs.data.limits import check_sparse_table, stays_sparse
from jaxfs.data.sparse_columns import are_sparse, from_matrix, interleaved, is_mostly_zeros, to_matrix


@dataclass(frozen=True)
class SparseTable:
    """A table's sparse columns as one matrix, and its other columns as a frame.

    It can stand for ``X``. The command line keeps one, since a frame takes a few kilobytes for each sparse column.

    Attributes:
        matrix: Floats, with sorted indices and no stored zeros.
        is_sparse: Which of the table's columns are in the matrix.
        columns: The labels of all the columns.
    """

    matrix: sparse.csc_array
    frame: pd.DataFrame
    is_sparse: Bool[np.ndarray, " features"]
    columns: pd.Index

    @classmethod
    def of(cls, X: Any) -> Self | None:
        """A copy of ``X`` in this form, or ``None`` if there is little to gain by keeping it sparse."""
        if isinstance(X, cls):
            return X
        if isinstance(X, pd.DataFrame) and stays_sparse(len(X), int((is_sparse := are_sparse(X)).sum())):
            check_sparse_table(*X.shape)
            matrix = to_matrix(X, is_sparse).astype(float, copy=False)
            table = cls(matrix, X.iloc[:, ~is_sparse], is_sparse, X.columns)
        elif sparse.issparse(X) and X.ndim == 2 and stays_sparse(*X.shape):
            check_sparse_table(*X.shape)
            matrix = check_array(X, accept_sparse="csc", dtype=np.float64, copy=True, ensure_all_finite=False)
            frame, labels = pd.DataFrame(index=range(X.shape[0])), numbered_labels(X.shape[1])
            table = cls(sparse.csc_array(matrix), frame, np.ones(len(labels), bool), labels)
        else:
            return None
        table.matrix.sum_duplicates()
        table.matrix.eliminate_zeros()
        return table if is_mostly_zeros(table.matrix) else None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.frame), len(self.columns)

    @property
    def dtypes(self) -> pd.Series:
        """The dtype of each column, as in a frame."""
        dtypes = np.full(len(self.columns), pd.SparseDtype(float, 0), object)
        dtypes[~self.is_sparse] = self.frame.dtypes
        return pd.Series(dtypes, self.columns)

    def to_frame(self) -> pd.DataFrame:
        """All the columns as a frame, in which the sparse ones stay sparse."""
        stored = from_matrix(self.matrix, self.columns[self.is_sparse])
        stored.index = self.frame.index
        return interleaved([self.frame, stored], [~self.is_sparse, self.is_sparse], self.columns)


def numbered_labels(count: int) -> pd.Index:
    """The labels of a table that has none."""
    return pd.Index([f"x{index}" for index in range(count)])
