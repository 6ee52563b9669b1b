"""Parquet files."""

from typing import IO

import pandas as pd

from jaxfs.data.dates import as_timestamps
from jaxfs.data.limits import check_file
from jaxfs.data.notation import find_notation
from jaxfs.data.quantities import find_numbers, find_stray
from jaxfs.data.readers.class_codes import class_columns
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.errors import parsing
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.stored_types import keep_types
from jaxfs.data.text_columns import TextColumn


def check_parquet(stream: IO[bytes]) -> None:
    """Refuse a table that is past the limits, going by the shape and the size in the file's footer."""
    from pyarrow import parquet

    with parsing("Parquet"):
        footer = parquet.read_metadata(stream)
        n_bytes = sum(footer.row_group(index).total_byte_size for index in range(footer.num_row_groups))
    check_file(footer.num_rows, footer.num_columns, n_bytes)


def read_parquet(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> Contents:
    """Read the table with its stored types, except that numbers stored as text become numbers."""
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
            frame[name] = as_timestamps(column)
        elif name not in codes and (numbers := _as_numbers(column, options, notices)) is not None:
            frame[name] = numbers
        elif column.dtype.kind in "Ob" and column.dtype != "category":
            frame[name] = column.map(str, na_action="ignore").astype("category")
    return keep_types(Contents(frame), options, notices)


def _as_numbers(column: pd.Series, options: ReadOptions, notices: list[str]) -> pd.Series | None:
    """Convert a column of text that is mostly numbers, by the rules for a DataFrame. Otherwise return ``None``."""
    if pd.api.types.infer_dtype(column) != "string":
        return None
    column = column.mask(column.isin(options.missing))
    cells = TextColumn.of(column)
    if not (find_numbers(cells, ".") or find_stray(cells, ".")):
        return None
    try:
        notation = find_notation(column, notices)
    except ValueError as error:
        raise ValueError(f"{error} For this file, pass missing= or nominal=[{column.name!r}].") from error
    return notation and notation.read(column)
