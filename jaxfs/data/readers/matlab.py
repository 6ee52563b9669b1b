"""MATLAB files up to version 7: a matrix of features, and vectors such as the classes beside it."""

import math
import warnings
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd
from scipy import sparse

from jaxfs._utils.options import check_choice
from jaxfs._utils.text import listed
from jaxfs.data.limits import check_file
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.errors import parsing
from jaxfs.data.readers.names import name_columns
from jaxfs.data.readers.nonzeros import frame_of
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.stored_types import keep_types

_TEXT = "char", "cell"
_NUMERIC = "double", "single", "int", "uint", "logical", "sparse"


def read_matlab(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> Contents:
    """Read the matrix's columns as x0, x1 and so on, then each vector that has a value for every row.

    The target is the vector called Y, or else the only vector.
    """
    from scipy.io import loadmat, whosmat

    with parsing("a MATLAB file"):
        variables = {name: (shape, kind) for name, shape, kind in whosmat(stream)}
    matrix = _choose_matrix(variables, options.sheet)
    lengths = {
        name: math.prod(shape)
        for name, (shape, kind) in variables.items()
        if name != matrix
        and kind.startswith((*_NUMERIC, *_TEXT))
        and math.prod(shape) == max(shape, default=0)
    }
    n_rows, n_columns = variables[matrix][0]
    # Text with an entry for each column is more often the features' names than the classes.
    fits_columns = any(variables[name][1] not in _TEXT for name in lengths if lengths[name] == n_columns)
    if is_transposed := options.transpose or (fits_columns and n_rows not in lengths.values()):
        n_rows, n_columns = n_columns, n_rows
    vectors = [name for name, length in lengths.items() if length == n_rows]
    # The header does not say how many cells a sparse matrix stores, nor whether a logical one is sparse.
    may_be_sparse = variables[matrix][1] in ("sparse", "logical")
    check_file(n_rows, n_columns + len(vectors), n_nonzeros=0 if may_be_sparse else None)
    with parsing("a MATLAB file"):
        # SciPy warns that it will change the type of a sparse matrix. Either type works here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            arrays = loadmat(stream, variable_names=[matrix, *vectors])
        values = arrays[matrix].T if is_transposed else arrays[matrix]
        # A logical matrix waits until its size as floats has been checked.
        values = values if variables[matrix][1] == "logical" else values.astype(float, casting="safe")
        beside = pd.DataFrame({name: _as_column(_dense(arrays[name]).ravel()) for name in vectors})
    # The matrix has been transposed already, if it had to be.
    options, names = replace(options, transpose=False), [f"x{index}" for index in range(n_columns)]
    if sparse.issparse(values):
        frame = frame_of(sparse.csc_array(values, dtype=float), names, options)
    else:
        check_file(n_rows, n_columns + len(vectors))
        frame = pd.DataFrame(values, columns=names, dtype=float)
    targets = [name for name in vectors if name.lower() == "y"] or vectors
    if is_transposed or len(variables) > 1 + (len(vectors) == 1):
        notices.append(
            f"Read the MATLAB matrix {matrix!r} with a {'column' if is_transposed else 'row'} for each case"
            f"{f', and {listed(vectors)} beside it' if vectors else ''}."
        )
    frame = pd.concat([frame, beside], axis=1)
    frame.columns = name_columns(list(frame.columns))
    contents = Contents(frame, target=targets[0] if len(targets) == 1 else None)
    return keep_types(contents, options, notices)


def _choose_matrix(variables: dict[str, tuple[tuple[int, ...], str]], chosen: str | None) -> str:
    matrices = [
        name for name, (shape, kind) in variables.items() if kind.startswith(_NUMERIC) and len(shape) == 2
    ]
    if chosen is not None:
        check_choice("sheet", chosen, matrices)
        return chosen
    tables = [name for name in matrices if name.lower() == "x"]
    tables = tables or [name for name in matrices if min(variables[name][0]) > 1]
    if len(tables) > 1:
        raise ValueError(
            f"This MATLAB file holds several matrices: {listed(tables)}. Pass sheet= to name one."
        )
    if not tables:
        raise ValueError(
            f"This MATLAB file holds no numeric matrix, but only {listed(list(variables)) or 'its header'}. "
            "Save the features as X and the classes as Y, or write a table to CSV."
        )
    return tables[0]


def _dense(array: Any) -> np.ndarray:
    return array.toarray() if sparse.issparse(array) else array


def _as_column(cells: np.ndarray) -> Any:
    if cells.dtype.kind in "biuf":
        return cells.astype(np.result_type(cells, np.int64))
    texts = (str(np.asarray(cell).item()).strip() if np.size(cell) else "" for cell in cells)
    return pd.Categorical([text or None for text in texts])
