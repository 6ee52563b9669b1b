"""Turns a file that has a row for each feature, as expression matrices do."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from jaxfs.data.readers.names import name_columns
from jaxfs.data.spelling import DOUBTFUL

_DOUBTFUL = {*DOUBTFUL, *map(str.upper, DOUBTFUL)}


def name_rows(first_cells: Sequence[object]) -> list[str]:
    """The names of the features whose rows begin with these cells."""
    return name_columns(_as_header(first_cells))


def transposed(frame: pd.DataFrame, header: Sequence[str], decimal: str) -> tuple[pd.DataFrame, list[str]]:
    """The turned table, and its header: the first column. The old header, if any, becomes the first column."""
    if frame.shape[1] < 2:
        raise ValueError("A transposed file needs a column of feature names, and then one for each case.")
    frame = frame.dropna(how="all")
    columns, names = list(frame.iloc[:, 1:].to_numpy()), frame.iloc[:, 0].tolist()
    for index, cells in enumerate(columns):
        if (
            decimal == ","
            and cells.dtype == object
            and any(isinstance(cell, str) and "." in cell for cell in cells)
        ):
            continue  # 1.000 is a thousand
        with suppress(TypeError, ValueError):  # far quicker than judging each cell, which the rest still get
            columns[index] = cells if cells.dtype.kind in "iuf" else _as_numbers(cells)
    if header:
        ids = [cell or None for cell in header[1 : frame.shape[1]]]
        columns.insert(0, np.array(ids + [None] * (frame.shape[1] - 1 - len(ids)), object))
        names.insert(0, header[0] or "id")
    return pd.DataFrame(dict(zip(name_rows(names), columns, strict=True))), _as_header(names)


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    return np.array([np.nan if cell in _DOUBTFUL else cell for cell in cells.tolist()], np.float64)


def _as_header(cells: Sequence[object]) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in cells]
