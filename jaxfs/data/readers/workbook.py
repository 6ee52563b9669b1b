"""Excel workbooks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import IO, Any

import pandas as pd

from jaxfs.data.readers.columns import Contents, type_columns, without_totals
from jaxfs.data.readers.decimal_mark import find_decimal_mark
from jaxfs.data.readers.declarations import Header
from jaxfs.data.readers.layout import SAMPLE_ROWS, Row, split_header
from jaxfs.data.readers.names import name_columns
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.sheets import Uncomputed, read_grid

_SECONDS_A_DAY = 86_400


def read_workbook(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> Contents:
    frame, header = read_sheet(stream, options, notices)
    check_computed([header, *without_totals(frame, []).to_numpy()])
    # Cells that are stored as floats say nothing about the decimal mark in cells of text.
    texts = [
        [str(cell).strip() if isinstance(cell, str | int) else "" for cell in row]
        for row in frame.head(SAMPLE_ROWS).to_numpy()
    ]
    options = replace(options, decimal=find_decimal_mark(texts, "", options))
    frame = _with_times_as_seconds(frame, options.transpose, notices)
    return type_columns(
        frame.mask(frame == "") if options.transpose else frame,
        header,
        options,
        notices,
        _sample(frame, SAMPLE_ROWS),
    )


def read_sheet(
    stream: IO[bytes], options: ReadOptions, notices: list[str], expected: Sequence[str] = ()
) -> tuple[pd.DataFrame, Header]:
    """Return the table's cells, with the types that the workbook stores, and its header."""
    grid = read_grid(stream, options.sheet, notices)
    if not (rows := _sample(grid, SAMPLE_ROWS + (options.header_line or 0))):
        raise ValueError("The sheet is empty.")
    header, body = split_header(rows, options, notices, expected)
    if not body:
        raise ValueError("The sheet has a header but no rows.")
    frame = grid.loc[body[0].line :].reset_index(drop=True)
    # A column with no heading is named after its position in the sheet, counting the empty columns.
    headings = dict(zip(grid.columns, header, strict=False))
    names = name_columns([headings.get(column, "") for column in range(1, grid.columns[-1] + 1)])
    frame.columns = [names[column - 1] for column in grid.columns]
    return frame, header


def check_computed(rows: Iterable[Iterable[Any]]) -> None:
    """Raise an error if any of these cells is a formula with no stored value."""
    if formula := next((cell for row in rows for cell in row if isinstance(cell, Uncomputed)), None):
        raise ValueError(
            f"Cell {formula.reference} holds a formula with no stored value. "
            "Open the workbook in Excel or LibreOffice, recalculate it and save it."
        )


def _with_times_as_seconds(frame: pd.DataFrame, transpose: bool, notices: list[str]) -> pd.DataFrame:
    """Turn times of day and durations into seconds, except in a column that also holds dates."""
    from openpyxl.utils.datetime import to_excel

    grid = frame.to_numpy(object, copy=True)
    for position, cells in enumerate(grid if transpose else grid.T):
        if {time, timedelta}.isdisjoint(map(type, cells)):
            continue
        # A time of over 24 hours is read as a date early in 1900, where Excel's calendar starts.
        if any(isinstance(cell, datetime) and cell.year > 1900 for cell in cells):
            continue
        cells[:] = [
            round(to_excel(cell) * _SECONDS_A_DAY, 3)
            if isinstance(cell, time | timedelta | datetime)
            else cell
            for cell in cells
        ]
        name = cells[0] if transpose else frame.columns[position]
        notices.append(f"Turned the times in column {name!r} into seconds.")
    return pd.DataFrame(grid, frame.index, frame.columns, dtype=object)


def _sample(grid: pd.DataFrame, n_rows: int) -> list[Row]:
    """The first rows as text, without the blank ones."""
    first = grid.head(n_rows)
    rows = (
        Row(line, list(map(_as_text, cells)))
        for line, cells in zip(first.index, first.to_numpy(), strict=True)
    )
    return [row for row in rows if any(row.cells)]


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, Uncomputed) else str(cell).strip()
