"""Copies some of a file's columns to a new file of the same format, without interpreting their cells."""

import csv
import gzip
import io
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd

from jaxfs.data.readers.arff import copy_attributes
from jaxfs.data.readers.columns import without_totals
from jaxfs.data.readers.delimited import read_cells
from jaxfs.data.readers.frame import explained, find_format, parquet_damage
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import Column, ReadOptions
from jaxfs.data.readers.source import open_bytes, open_text
from jaxfs.data.readers.transposing import name_rows
from jaxfs.data.readers.workbook import read_sheet
from jaxfs.files import atomic_file
from jaxfs.text import listed

_SUFFIXES = {".csv": "text", ".tsv": "text", ".arff": "ARFF", ".parquet": "Parquet", ".xlsx": "Excel"}

_Choose = Callable[[Sequence[str]], list[int]]  # from a file's names to the places of those to copy


def copy_columns(
    source: Path, copy: Path, names: Sequence[str], keep: Sequence[Column], options: ReadOptions
) -> list[str]:
    """Copy the columns of exactly these ``names``, and those that ``keep`` finds, in the file's own order.

    A ``copy`` whose name ends in .gz is gzipped. Returns notices of whatever was assumed or skipped.
    """

    def choose(present: Sequence[str]) -> list[int]:
        if absent := sorted(set(names) - set(present)):
            raise ValueError(
                f"It lacks the selected columns {listed(absent)}. Its own are {listed(present)}."
            )
        wanted = {*names, *(find_column(present, column, "keep") for column in keep)}
        return [place for place, name in enumerate(present) if name in wanted]

    notices: list[str] = []
    zipped = copy.suffix.lower() == ".gz"
    with explained(source), atomic_file(copy) as file:
        kind, encoding = find_format(source, options, notices)
        if _SUFFIXES.get(Path(copy.stem if zipped else copy.name).suffix.lower(), kind) != kind:
            raise ValueError(f"Its copy keeps its format, {kind}, so {copy.name} is a misleading name.")
        if options.transpose and kind in ("ARFF", "Parquet"):
            raise ValueError("Only text files and workbooks can be copied transposed.")
        with (
            cast(IO[bytes], gzip.GzipFile("", "wb", fileobj=file)) if zipped else nullcontext(file) as stream
        ):
            if kind == "Parquet":
                _copy_parquet(source, stream, choose)
            elif kind == "Excel":
                with open_bytes(source) as binary:
                    _write_sheet(
                        _chosen(*read_sheet(binary, options, notices), options, choose, notices), stream
                    )
            else:
                _copy_text(source, stream, kind, encoding, options, choose, notices)
    return notices


def _chosen(
    frame: pd.DataFrame, header: Sequence[str], options: ReadOptions, choose: _Choose, notices: list[str]
) -> list[list[Any]]:
    """The rows to write. Names go with the cells, since those made up from places would no longer hold."""
    if not options.transpose:
        frame = without_totals(frame, notices).iloc[:, choose(list(frame.columns))]
        return [list(frame.columns), *frame.to_numpy().tolist()]
    frame = frame[(frame != "").any(axis=1)]
    above = [header[0] or "id"] if header else []
    names = name_rows([*above, *frame.iloc[:, 0]])
    rows = [header] * len(above) + frame.to_numpy().tolist()
    places = [place for place in choose(names) if place >= len(above)]
    return [list(header)] * len(above) + [[names[place], *rows[place][1:]] for place in places]


def _copy_text(
    source: Path,
    stream: IO[bytes],
    kind: str,
    encoding: str,
    options: ReadOptions,
    choose: _Choose,
    notices: list[str],
) -> None:
    with open_bytes(source) as binary:
        marked = binary.read(3) == "\ufeff".encode()  # Excel needs the mark to know UTF-8
    text = io.TextIOWrapper(stream, "utf-8-sig" if marked else encoding, newline="")
    try:
        if kind == "ARFF":
            with open_text(source, encoding) as lines:
                text.writelines(f"{line}\n" for line in copy_attributes(lines, choose))
        else:
            frame, header, separator = read_cells(source, encoding, options, notices)
            rows = _chosen(frame, header, options, choose, notices)
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    finally:
        text.detach()


def _copy_parquet(source: Path, stream: IO[bytes], choose: _Choose) -> None:
    from pyarrow import parquet

    with open_bytes(source) as binary, parquet_damage():
        table = parquet.read_table(binary)
    parquet.write_table(table.select(choose(table.column_names)), stream)


def _write_sheet(rows: list[list[Any]], stream: IO[bytes]) -> None:
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if cell == "" or pd.isna(cell) else cell for cell in row])
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"  # text that starts with = is still text
    book.save(content)  # a zip needs to seek, which a gzip stream cannot
    stream.write(content.getvalue())
