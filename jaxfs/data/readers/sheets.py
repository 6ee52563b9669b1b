"""The cells of an Excel workbook's sheet, as Excel shows them."""

import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import IO, Any, Self
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from jaxfs._utils.options import check_choice
from jaxfs._utils.text import listed
from jaxfs.data.limits import check_file
from jaxfs.data.readers.errors import parsing

_FORMULA_OR_MERGE = re.compile(rb"[<:](f[\s>/]|mergeCell\s)")
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')

# The cells that are not empty, by row and then by column. Both count from 1.
_Rows = dict[int, dict[int, Any]]


class Uncomputed(str):
    """A formula whose value is not stored. Its text is #N/A, so that header detection treats it as missing."""

    reference: str

    @classmethod
    def at(cls, reference: str) -> Self:
        cell = cls("#N/A")
        cell.reference = reference
        return cell


def read_grid(stream: IO[bytes], sheet: str | None, notices: list[str]) -> pd.DataFrame:
    """The sheet's cells, labelled by their rows and columns from 1. An empty cell is ``""``.

    Empty rows and columns are left out, so that a cell far from the table adds only one row and one column.
    """
    from openpyxl.reader.excel import ExcelReader

    with parsing("a workbook"):
        reader = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
        reader.read()
        parts = {each.name: link.target for each, link in reader.parser.find_sheets()}
    name = _choose_sheet({each.title: each for each in reader.wb.worksheets}, sheet, notices)
    rows: _Rows = {}
    columns: set[int] = set()
    for number, cells in _filled_rows(reader.wb[name]):
        rows[number] = cells
        columns.update(cells)
        check_file(len(rows), len(columns))
    with parsing("a workbook"):
        markup = reader.archive.read(parts[name])
        if _FORMULA_OR_MERGE.search(markup):
            formulas, merges = _formulas_and_merges(markup)
            recalculates = _RECALCULATE.search(reader.archive.read(reader.parser.workbook_part_name))
            _mark_uncomputed(rows, formulas, bool(recalculates))
            _fill_merged(rows, merges, notices)
            _drop_notes(rows, merges, notices)
    numbers, used = sorted(rows), sorted(set().union(*rows.values()))
    check_file(len(numbers), len(used))
    grid = np.empty((len(numbers), len(used)), object)
    for row, cells in zip(grid, map(rows.pop, numbers), strict=True):
        row[:] = [cells.get(column, "") for column in used]
    return pd.DataFrame(grid, numbers, used, dtype=object)


def _filled_rows(sheet: Any) -> Iterator[tuple[int, dict[int, Any]]]:
    sheet.reset_dimensions()  # The dimensions that a sheet states are often wrong.
    rows = enumerate(sheet.values, 1)
    while True:
        with parsing("a workbook"):
            number, row = next(((number, row) for number, row in rows if row), (0, ()))
        if not number:
            return
        cells = {
            column: int(cell) if isinstance(cell, float) and cell.is_integer() else cell
            for column, cell in enumerate(row, 1)
            if cell is not None and cell != ""
        }
        if cells:
            yield number, cells


def _choose_sheet(sheets: dict[str, Any], sheet: str | None, notices: list[str]) -> str:
    if sheet is not None:
        check_choice("sheet", sheet, sheets)
        return sheet
    if not sheets:
        raise ValueError("The workbook has no sheet of cells.")
    tables = [name for name, each in sheets.items() if _holds_table(each)] or list(sheets)[:1]
    if len(tables) > 1:
        raise ValueError(f"Several sheets hold tables: {listed(tables)}. Pass sheet=.")
    if len(sheets) > 1:
        notices.append(f"Read the sheet {tables[0]!r}.")
    return tables[0]


def _holds_table(sheet: Any) -> bool:
    """Whether the sheet has cells in at least two rows and two columns."""
    columns: set[int] = set()
    for index, (_, cells) in enumerate(_filled_rows(sheet)):
        columns.update(cells)
        if index and len(columns) > 1:
            return True
    return False


def _formulas_and_merges(markup: bytes) -> tuple[dict[str, str | None], list[str]]:
    """Each formula's stored value, and the merged ranges. In read-only mode, openpyxl reports neither."""
    formulas, merges = {}, []
    for _, element in ElementTree.iterparse(io.BytesIO(markup)):
        tag = element.tag.rpartition("}")[2]
        if tag == "c" and element.attrib.get("r") and any(each.tag.endswith("}f") for each in element):
            stored = element.findtext("{*}v")
            formulas[element.attrib["r"]] = stored if element.get("t") == "str" else stored or None
        elif tag == "mergeCell":
            merges.append(element.attrib["ref"])
        elif tag == "row":
            element.clear()
    return formulas, merges


def _mark_uncomputed(rows: _Rows, formulas: dict[str, str | None], recalculates: bool) -> None:
    from openpyxl.utils import coordinate_to_tuple

    # Some programs store 0 for every formula, and ask Excel to compute them on opening.
    are_placeholders = recalculates and all(stored in (None, "0") for stored in formulas.values())
    for reference, stored in formulas.items():
        if stored is None or are_placeholders:
            row, column = coordinate_to_tuple(reference)
            rows.setdefault(row, {})[column] = Uncomputed.at(reference)


def _fill_merged(rows: _Rows, merges: list[str], notices: list[str]) -> None:
    """Copy the value of each merged range from its first cell, where it is stored, to the other cells."""
    from openpyxl.utils import range_boundaries

    numbers, used, filled = sorted(rows), sorted(set().union(*rows.values())), []
    for reference in merges:
        left, top, right, bottom = range_boundaries(reference)
        first_row = rows.get(top, {})
        is_title = right > left and len(first_row) == 1
        if left in first_row and not is_title:
            copies = {column: first_row[left] for column in used if left <= column <= right}
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                rows[number].update(copies)
            filled.append(reference)
    if filled:
        notices.append(f"Read the value of merged cells in each cell that they cover: {listed(filled, 3)}.")


def _drop_notes(rows: _Rows, merges: list[str], notices: list[str]) -> None:
    """Drop the notes within or below the table: rows that hold one text, merged across most of the width."""
    from openpyxl.utils import range_boundaries

    start = min((number for number, cells in rows.items() if len(cells) > 1), default=np.inf)
    used, notes = set().union(*rows.values()), []
    for reference in merges:
        left, top, right, _ = range_boundaries(reference)
        cells = rows.get(top, {})
        is_lone_text = len(cells) == 1 and isinstance(cells.get(left), str)
        if top > start and is_lone_text and 2 * sum(left <= column <= right for column in used) > len(used):
            del rows[top]
            notes.append(reference)
    if notes:
        notices.append(f"Skipped the notes that are merged across the table: {listed(notes, 3)}.")
