"""Parquet files."""

from typing import IO

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs.data.limits import check_file
from jaxfs.data.quantities import find_numbers, find_stray
from jaxfs.data.readers.classes import class_columns
from jaxfs.data.readers.damage import parsing
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.text_columns import TextColumn


def check_parquet(stream: IO[bytes]) -> None:
    """Refuse a table past the limits by the shape and the size that the file's footer states."""
    from pyarrow import parquet

    with parsing("Parquet"):
        footer = parquet.read_metadata(stream)
        n_bytes = sum(footer.row_group(index).total_byte_size for index in range(footer.num_row_groups))
    check_file(footer.num_rows, footer.num_columns, n_bytes)


def read_parquet(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> pd.DataFrame:
    """Keep the stored types, except that text which spells numbers becomes those."""
    check_parquet(stream)
    with parsing("Parquet"):
        frame = pd.read_parquet(stream)
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    names = list(frame.columns)
    codes = {
        *class_columns(names, options.target),
        *(find_column(names, each, "nominal") for each in options.nominal),
    }
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "decimal":
            frame[name] = column.astype(float)
        elif pd.api.types.infer_dtype(column) == "date":
            frame[name] = pd.to_datetime(column)
        elif name not in codes and (numbers := _as_numbers(column, options, notices)) is not None:
            frame[name] = numbers
        elif column.dtype.kind in "Ob" and column.dtype != "category":
            frame[name] = column.map(str, na_action="ignore").astype("category")
    return frame


def _as_numbers(
    column: pd.Series, options: ReadOptions, notices: list[str]
) -> Float[np.ndarray, " rows"] | None:
    if pd.api.types.infer_dtype(column) != "string":
        return None
    decimal = options.decimal or "."
    cells = TextColumn.of(column, decimal, options.missing)
    if numbers := find_numbers(cells, decimal):
        notices += numbers.notices(column.name)
        return numbers.values
    if stray := find_stray(cells, decimal):
        notices.append(
            f"Column {column.name!r} is text, with {stray.text!r} among its numbers. "
            f"To read it as numbers, pass missing=[{stray.text!r}]."
        )
    return None
