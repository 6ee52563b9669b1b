"""Turns a file that has a row for each feature, as expression matrices do."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from jaxfs.data.readers.names import name_columns


def name_rows(first_cells: Sequence[object]) -> list[str]:
    """The names of the features whose rows begin with these cells."""
    return name_columns(["" if pd.isna(cell) else str(cell) for cell in first_cells])


def transposed(frame: pd.DataFrame, header: Sequence[str], decimal: str) -> pd.DataFrame:
    """The first column names the features. The header, if there is one, becomes the first column."""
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
            columns[index] = cells if cells.dtype.kind in "iuf" else cells.astype(np.float64)
    if header:
        ids = [cell or None for cell in header[1 : frame.shape[1]]]
        columns.insert(0, np.array(ids + [None] * (frame.shape[1] - 1 - len(ids)), object))
        names.insert(0, header[0] or "id")
    return pd.DataFrame(dict(zip(name_rows(names), columns, strict=True)))
