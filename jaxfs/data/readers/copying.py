"""Copies some of a file's columns to a new file of the same format, without interpreting their cells."""

import csv
import gzip
import io
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd

from jaxfs._utils.files import atomic_file
from jaxfs.data.readers.arff import copy_attributes
from jaxfs.data.readers.columns import without_totals
from jaxfs.data.readers.declarations import Header
from jaxfs.data.readers.delimited import read_cells
from jaxfs.data.readers.errors import errors_naming, parsing
from jaxfs.data.readers.formats import find_format
from jaxfs.data.readers.interruptions import without_interruptions
from jaxfs.data.readers.libsvm import copy_cells
from jaxfs.data.readers.matching import Origin, match_columns
from jaxfs.data.readers.options import Column, ReadOptions
from jaxfs.data.readers.parquet import check_parquet
from jaxfs.data.readers.source import open_bytes, open_text
from jaxfs.data.readers.transposing import name_rows
from jaxfs.data.readers.workbook import check_computed, read_sheet

_SUFFIXES = {
    ".csv": "text",
    ".tsv": "text",
    ".arff": "ARFF",
    ".parquet": "Parquet",
    ".xlsx": "Excel",
    ".svm": "LIBSVM",
}

# Takes a file's column names, its headings, and the number of blank columns at its end. Returns the name of
# each column to copy, by its position.
_Choose = Callable[[Sequence[str], Sequence[str], int], dict[int, str]]


def copy_columns(
    source: Path,
    copy: Path,
    names: Sequence[str],
    keep: Sequence[Column],
    options: ReadOptions,
    origin: Origin | None = None,
    open_copy: Callable[[Path], AbstractContextManager[IO[bytes]]] = atomic_file,
) -> list[str]:
    """Copy the columns that ``names`` or ``keep`` lists, in the file's own order.

    A ``copy`` whose name ends in .gz is gzipped. Returns notices of whatever was assumed or skipped.

    Args:
        origin: The table that the names come from, if it is not the source itself.
        open_copy: Opens the stream to write to.
    """

    def choose(present: Sequence[str], headings: Sequence[str], n_blank: int) -> dict[int, str]:
        own = Origin(present, len(present), any(headings))
        return match_columns(names, keep, origin or own, present, headings, n_blank, notices)

    notices: list[str] = []
    expected = origin.features if origin else names
    zipped = copy.suffix.lower() == ".gz"
    with errors_naming(source), open_copy(copy) as file:
        file_format, encoding = find_format(source, options, notices)
        kind = file_format.name
        if kind not in _SUFFIXES.values():
            raise ValueError(
                f"{kind} files are read, but not copied. Save the table as CSV or Parquet, "
                "for example from jaxfs.read_table, and name that file."
            )
        if _SUFFIXES.get(Path(copy.stem if zipped else copy.name).suffix.lower(), kind) != kind:
            raise ValueError(f"Its copy keeps its format, {kind}, so {copy.name} is a misleading name.")
        if options.transpose and kind in ("ARFF", "LIBSVM", "Parquet"):
            raise ValueError("Only text files and workbooks can be copied transposed.")
        with (
            cast(IO[bytes], gzip.GzipFile("", "wb", fileobj=file, mtime=0))
            if zipped
            else nullcontext(file) as stream
        ):
            if kind == "Parquet":
                _copy_parquet(source, stream, choose)
            elif kind == "LIBSVM":
                with open_text(source, encoding) as lines:
                    stream.writelines(f"{line}\n".encode() for line in copy_cells(lines, [*names, *keep]))
            elif kind == "Excel":
                with open_bytes(source) as binary:
                    frame, header = read_sheet(binary, options, notices, expected)
                frame = without_interruptions(frame, header, notices)
                _write_sheet(_rows_to_write(frame, header, options, choose, notices), stream)
            else:
                _copy_text(source, stream, kind, encoding, options, expected, choose, notices)
    return notices


def _rows_to_write(
    frame: pd.DataFrame, header: Header, options: ReadOptions, choose: _Choose, notices: list[str]
) -> list[list[Any]]:
    """The rows to write. They always include the names, since x3 would no longer be the fourth column."""
    if not options.transpose:
        frame = without_totals(frame, notices)
        headings = [*header, *[""] * frame.shape[1]][: frame.shape[1]]
        from_end = reversed(range(len(headings)))
        blank = takewhile(
            lambda position: not headings[position] and (frame.iloc[:, position] == "").all(), from_end
        )
        chosen = choose(list(frame.columns), headings, len(list(blank)))
        check_computed([[headings[position] for position in chosen]])
        return [list(chosen.values()), *frame.iloc[:, list(chosen)].to_numpy().tolist()]
    frame = frame[(frame != "").any(axis=1)]
    above = [header[0] or "id"] if header else []
    headings = [*above, *map(str, frame.iloc[:, 0]), *header.characteristics]
    rows = [header] * len(above) + frame.to_numpy().tolist()
    for name, values in header.characteristics.items():
        rows.append([name, *(values.get(position, "") for position in range(1, frame.shape[1]))])
    chosen = choose(name_rows(headings), headings, 0)
    below = [[name, *rows[position][1:]] for position, name in chosen.items() if position >= len(above)]
    return [list(header)] * len(above) + below


def _copy_text(
    source: Path,
    stream: IO[bytes],
    kind: str,
    encoding: str,
    options: ReadOptions,
    expected: Sequence[str],
    choose: _Choose,
    notices: list[str],
) -> None:
    with open_bytes(source) as binary:
        # Excel needs the byte-order mark to recognise UTF-8, so keep it.
        marked = binary.read(3) == "\ufeff".encode()
    text = io.TextIOWrapper(stream, "utf-8-sig" if marked else encoding, newline="")
    try:
        if kind == "ARFF":
            with open_text(source, encoding) as lines:
                copied = copy_attributes(lines, lambda names: list(choose(names, names, 0)))
                text.writelines(f"{line}\n" for line in copied)
        else:
            frame, header, separator = read_cells(source, encoding, options, notices, expected)
            rows = _rows_to_write(frame, header, options, choose, notices)
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    finally:
        text.detach()


def _copy_parquet(source: Path, stream: IO[bytes], choose: _Choose) -> None:
    from pyarrow import parquet

    with open_bytes(source) as binary:
        check_parquet(binary)
        with parsing("Parquet"):
            table = parquet.read_table(binary)
    names = table.column_names
    parquet.write_table(table.select(list(choose(names, names, 0))), stream)


def _write_sheet(rows: list[list[Any]], stream: IO[bytes]) -> None:
    from openpyxl import Workbook

    check_computed(rows)
    book, content = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    for cell in (cell for row in book.active for cell in row):
        if cell.data_type == "f":
            cell.data_type = "s"  # Text that starts with = must not become a formula.
        elif type(cell.value) in (int, float):
            # Given a number, openpyxl would round it to 16 digits.
            cell.value, cell.data_type = repr(cell.value), "n"
    book.save(content)  # Writing a zip archive needs to seek, which a gzip stream cannot do.
    stream.write(content.getvalue())
