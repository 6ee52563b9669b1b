"""Excel workbooks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import IO, Any

import pandas as pd

from jaxfs.data.readers.columns import Contents, type_columns, without_totals
from jaxfs.data.readers.layout import SAMPLE_ROWS, Row, split_header
from jaxfs.data.readers.names import name_columns
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.sheets import Uncomputed, read_grid
from jaxfs.data.spelling import find_decimal


def read_workbook(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> Contents:
    frame, header = read_sheet(stream, options, notices)
    check_computed([header, *without_totals(frame, []).to_numpy()])
    texts = (cell for cell in frame.head(SAMPLE_ROWS).to_numpy().flat if isinstance(cell, str))
    options = replace(options, decimal=options.decimal or find_decimal(texts, ""))
    return type_columns(
        frame.mask(frame == "") if options.transpose else frame,
        header,
        options,
        notices,
        _sample(frame, SAMPLE_ROWS),
    )


def read_sheet(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The table's cells as the workbook holds them, and its header's."""
    grid = read_grid(stream, options.sheet, notices)
    if not (rows := _sample(grid, SAMPLE_ROWS + (options.header_line or 0))):
        raise ValueError("The sheet is empty.")
    header, body = split_header(rows, options, notices)
    if not body:
        raise ValueError("The sheet has a header but no rows.")
    frame = grid.loc[body[0].line :].reset_index(drop=True)
    # A nameless column is called after its place in the sheet, where empty columns count.
    headings = dict(zip(grid.columns, header, strict=False))
    names = name_columns([headings.get(column, "") for column in range(1, grid.columns[-1] + 1)])
    frame.columns = [names[column - 1] for column in grid.columns]
    return frame, header


def check_computed(rows: Iterable[Iterable[Any]]) -> None:
    """Refuse cells among which is a formula with no stored value."""
    if formula := next((cell for row in rows for cell in row if isinstance(cell, Uncomputed)), None):
        raise ValueError(
            f"Cell {formula.reference} holds a formula with no stored value. "
            "Open the workbook in Excel or LibreOffice, recalculate it and save it."
        )


def _sample(grid: pd.DataFrame, n_rows: int) -> list[Row]:
    """The first rows as text, less the blank ones."""
    first = grid.head(n_rows)
    rows = (
        Row(line, list(map(_as_text, cells)))
        for line, cells in zip(first.index, first.to_numpy(), strict=True)
    )
    return [row for row in rows if any(row.cells)]


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, Uncomputed) else str(cell).strip()
