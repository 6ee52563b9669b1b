"""Excel workbooks."""

from dataclasses import replace
from typing import IO

import pandas as pd

from jaxfs.data.readers.columns import Contents, type_columns
from jaxfs.data.readers.layout import SAMPLE_ROWS, Row, split_header
from jaxfs.data.readers.names import name_columns
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.spelling import find_decimal
from jaxfs.options import check_choice
from jaxfs.text import listed


def read_workbook(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> Contents:
    frame, header = read_sheet(stream, options, notices)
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
    try:
        sheets = pd.read_excel(stream, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (KeyError, OSError, SyntaxError) as error:
        raise ValueError(
            "This is an archive, but not an .xlsx workbook. Unpack it, or save it as CSV."
        ) from error
    grid = sheets[_choose_sheet(sheets, options.sheet, notices)]
    if not (rows := _sample(grid, SAMPLE_ROWS + (options.header_line or 0))):
        raise ValueError("The sheet is empty.")
    header, body = split_header(rows, options, notices)
    if not body:
        raise ValueError("The sheet has a header but no rows.")
    frame = grid.iloc[body[0].line - 1 :].reset_index(drop=True)
    frame.columns = name_columns(header or [""] * frame.shape[1])
    return frame, header


def _sample(grid: pd.DataFrame, n_rows: int) -> list[Row]:
    """The first rows as text, less the empty ones."""
    rows = enumerate(grid.head(n_rows).to_numpy(), 1)
    return [
        row for line, cells in rows if any((row := Row(line, [str(cell).strip() for cell in cells])).cells)
    ]


def _choose_sheet(sheets: dict[str, pd.DataFrame], sheet: str | None, notices: list[str]) -> str:
    if sheet is not None:
        check_choice("sheet", sheet, sheets)
        return sheet
    tables = [name for name, grid in sheets.items() if min(grid.shape) > 1] or list(sheets)[:1]
    if len(tables) > 1:
        raise ValueError(f"Several sheets hold tables: {listed(tables)}. Pass sheet=.")
    if len(sheets) > 1:
        notices.append(f"Read the sheet {tables[0]!r}.")
    return tables[0]
