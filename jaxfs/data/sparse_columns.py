"""Converts between SciPy's sparse matrices and a DataFrame's sparse columns.

pandas keeps an object for each sparse column, and most of its methods loop over them in Python. On a wide table, a
method that takes rows or counts cells is far slower than a round trip through a matrix.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from scipy import sparse


def are_sparse(frame: pd.DataFrame) -> Bool[np.ndarray, " features"]:
    """Which columns hold real numbers and store only those that are not zero."""
    return np.array([is_sparse_dtype(dtype) for dtype in frame.dtypes.tolist()], bool)


def is_sparse_dtype(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value in (0,)


def is_mostly_zeros(matrix: sparse.csc_array) -> bool:
    """Whether a matrix is much smaller than it would be dense."""
    return bool(2 * matrix.nnz < matrix.shape[0] * matrix.shape[1])


def to_matrix(frame: pd.DataFrame, columns: Bool[np.ndarray, " features"] | None = None) -> sparse.csc_array:
    """Copy some sparse columns, or all the columns, into a matrix of their common dtype."""
    items = enumerate(frame.items())
    arrays = [column.array for index, (_, column) in items if columns is None or columns[index]]
    rows = [array.sp_index.indices for array in arrays]
    values, ends = np.concatenate([array.sp_values for array in arrays]), np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((values, np.concatenate(rows), ends), (len(frame), len(arrays)))


def from_matrix(matrix: sparse.csc_array, labels: Sequence[Any] | pd.Index) -> pd.DataFrame:
    """A frame of sparse columns."""
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, columns=labels)
    # pandas 3.0 marks the cells that a matrix of floats leaves out as missing, though they are zeros.
    return frame if is_sparse_dtype(frame.dtypes.iloc[0]) else frame.astype(pd.SparseDtype(matrix.dtype, 0))


def densified(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with ordinary columns in place of its sparse ones."""
    if not (is_sparse := are_sparse(frame)).any():
        return frame
    subtypes = np.where(
        is_sparse, [getattr(dtype, "subtype", np.dtype(object)).char for dtype in frame.dtypes], ""
    )
    groups = [subtypes == subtype for subtype in np.unique(subtypes[is_sparse])]
    parts = [pd.DataFrame(to_matrix(frame, group).toarray(), frame.index, copy=False) for group in groups]
    return interleaved([frame.iloc[:, ~is_sparse], *parts], [~is_sparse, *groups], frame.columns)


def take_rows(frame: pd.DataFrame, rows: Int[np.ndarray, " taken"]) -> pd.DataFrame:
    """Some rows of a frame, numbered from 0."""
    if not (is_sparse := are_sparse(frame)).any():
        return frame.iloc[rows].reset_index(drop=True)
    taken = from_matrix(to_matrix(frame, is_sparse)[rows], frame.columns[is_sparse])
    others = take_rows(frame.iloc[:, ~is_sparse], rows)
    return interleaved([others, taken], [~is_sparse, is_sparse], frame.columns)


def count_known(frame: pd.DataFrame) -> Int[np.ndarray, " features"]:
    """How many cells of each column are not missing."""
    if not (is_sparse := are_sparse(frame)).any():
        return frame.count().to_numpy()
    matrix, counts = to_matrix(frame, is_sparse), np.empty(frame.shape[1], int)
    counts[is_sparse] = len(frame) - with_values(matrix, np.isnan(matrix.data)).sum(axis=0)
    counts[~is_sparse] = frame.iloc[:, ~is_sparse].count()
    return counts


def with_values(matrix: sparse.csc_array, values: np.ndarray) -> sparse.csc_array:
    """A matrix with other values in the same stored cells. It shares the indices, so neither may be changed."""
    return sparse.csc_array((values, matrix.indices, matrix.indptr), matrix.shape)


def interleaved(
    parts: Sequence[pd.DataFrame], places: Sequence[Bool[np.ndarray, " features"]], labels: pd.Index
) -> pd.DataFrame:
    """Join frames that have the same index, with each one's columns at its places."""
    frame = pd.concat([part for part in parts if part.shape[1]], axis=1)
    positions = np.concatenate([np.flatnonzero(each) for each in places])
    if (np.diff(positions) < 0).any():
        frame = frame.iloc[:, np.argsort(positions)]
    frame.columns = labels
    return frame
