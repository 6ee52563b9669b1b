"""CSV and its kin. The first lines settle the dialect, and pandas' C parser reads the whole."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfs.data.readers.class_codes import class_columns
from jaxfs.data.readers.columns import Contents, type_columns
from jaxfs.data.readers.decimal_mark import find_decimal_mark
from jaxfs.data.readers.declarations import Header
from jaxfs.data.readers.interruptions import without_interruptions
from jaxfs.data.readers.layout import SAMPLE_ROWS, split_header
from jaxfs.data.readers.names import find_column, name_columns
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.rows import Row, as_columns, extent, is_comment, usual_width
from jaxfs.data.readers.source import UTF_8, is_gzipped, open_text
from jaxfs.data.spelling import DOUBTFUL, MISSING, is_number

_SAMPLE_CHARACTERS = 200_000
_MIN_LINES = 20
_MAX_REMARKS = 5_000
_REMARK = re.compile(r"#[ #]|!(Series|Sample|series)_|\n")
MANY_COLUMNS = 1_000
# Before 3.1, pandas' usual converter stops at the 17th digit, and counts leading zeros as digits.
_EXACT_FLOATS = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)
_TRUTHS = "true", "false"  # pandas gives them one spelling, unless a word stands among them


class _Layout(NamedTuple):
    """What the first lines show. A row must have ``needed`` cells, and may fill ``allowed``."""

    separator: str
    header: Header
    names: list[str]
    body: list[Row]
    needed: int
    allowed: int


def read_delimited(path: Path, encoding: str, options: ReadOptions, notices: list[str]) -> Contents:
    layout = _find_layout(path, encoding, options, notices)
    separator, header, _, body, needed, allowed = layout
    decimal = find_decimal_mark([row.cells for row in body], separator, options)
    if decimal == ",":
        notices.append("Read commas in numbers as decimal marks.")
    options = replace(options, decimal=decimal)
    if body[0].line == 2 and _is_plain(path, encoding):  # given a path, pandas reads on every core
        frame = _parse(path, layout, options)
    else:
        with open_text(path, encoding) as stream:
            frame = _parse(_skip(stream, body[0].line - 1), layout, options)
    # pandas pads a short row without a word, so look for one wherever it may have.
    if frame.iloc[:, needed - 1].hasnans or frame.iloc[:, allowed:].count().any():
        with open_text(path, encoding) as stream:
            _check_widths(_suspect_rows(stream, layout), needed, allowed)
    if options.transpose:
        body = body + _later_class_rows(path, encoding, frame, layout, options)
    contents = type_columns(frame, header, options, notices, body)
    notices += _swallowed_rows(contents.frame, separator, needed)
    return contents


def _later_class_rows(
    path: Path, encoding: str, frame: pd.DataFrame, layout: _Layout, options: ReadOptions
) -> list[Row]:
    """The spelling of a transposed file's row of classes, where it lies below the sample."""
    later = [str(name).strip() for name in frame.iloc[len(layout.body) :, 0].tolist()]
    if not (names := tuple(class_columns(later, options.target))):
        return []
    with open_text(path, encoding) as stream:
        lines = (line for line in _skip(stream, layout.body[-1].line) if line.lstrip('" ').startswith(names))
        return list(_rows(lines, layout.separator))


def _is_plain(path: Path, encoding: str) -> bool:
    """Whether pandas can open the file and skip its first line. After a lone CR it would lose a cell."""
    if encoding not in UTF_8 or is_gzipped(path):
        return False
    with path.open(encoding=encoding, newline="") as stream:
        return stream.readline().endswith("\n")


def _swallowed_rows(frame: pd.DataFrame, separator: str, width: int) -> Iterator[str]:
    """Two stray quotes, such as ditto marks, make one well-formed cell of all the rows between them."""
    for name in frame.columns[frame.dtypes == "category"]:
        for cell in frame[name].cat.categories.tolist():
            if "\n" in cell and cell.count(separator) >= cell.count("\n") * (width - 1):
                yield (
                    f"A quoted cell in column {name!r}, data row {(frame[name] == cell).argmax() + 1}, spans lines "
                    "that look like rows of their own. If they are, remove the stray quotes."
                )
                break


def read_cells(
    path: Path, encoding: str, options: ReadOptions, notices: list[str], expected: Sequence[str]
) -> tuple[pd.DataFrame, Header, str]:
    """The table's cells as they are spelt, its header's, and the separator."""
    separator, header, names, body, needed, allowed = _find_layout(path, encoding, options, notices, expected)
    with open_text(path, encoding) as stream:
        rows = [row for row in _rows(stream, separator, trim=False) if row.line >= body[0].line]
    _check_widths(rows, needed, allowed)
    cells = [(row.cells + [""] * (allowed - len(row.cells)))[:allowed] for row in rows]
    frame = pd.DataFrame(np.array(cells, object), columns=names[:allowed], dtype=object)
    return without_interruptions(frame, header, notices), header, separator


def _find_layout(
    path: Path, encoding: str, options: ReadOptions, notices: list[str], expected: Sequence[str] = ()
) -> _Layout:
    with open_text(path, encoding) as stream:
        lines, n_remarks = _first_lines(stream, SAMPLE_ROWS + (options.header_line or 0))
    if stated := re.fullmatch(r"sep=(.)\n", "".join(lines[:1])):  # Excel's hint
        lines[0] = "\n"
    separator = options.separator or (stated[1] if stated else _find_separator(lines[n_remarks:]))
    if not (rows := list(_rows(lines, separator))):
        raise ValueError("The file is empty.")
    header, body = split_header(rows, options, notices, expected)
    if not body:
        raise ValueError("The file has a header but no rows.")
    width = max(len(row.cells) for row in body)
    if len(header) == usual_width(body)[0] - 1 and all(row.cells[-1] for row in body[:-1] or body):
        header.insert(0, "")  # R writes no name above the row names
    allowed = max(len(header), usual_width(body)[0])
    needed = extent(header) or max(extent(row.cells) for row in body if len(row.cells) == allowed)
    names = name_columns(header + [""] * (max(width, allowed) - len(header)))
    return _Layout(separator, header, names, body, needed, allowed)


def _first_lines(stream: IO[str], n_rows: int) -> tuple[list[str], int]:
    """The remarks at the top, which may be many and long, then a sample of the table; and the remarks' number."""
    lines: list[str] = []
    while (line := stream.readline()) and len(lines) < _MAX_REMARKS and _REMARK.match(line):
        lines.append(line)
    sample = [line, *stream.readlines(_SAMPLE_CHARACTERS)][:n_rows]
    sample += islice(stream, max(0, _MIN_LINES - len(sample)))
    return lines + sample, len(lines)


def _rows(lines: Iterable[str], separator: str, trim: bool = True) -> Iterator[Row]:
    """The rows that are not empty, each with the line that it starts on."""
    for line, cells in _records(lines, separator, 1):
        if any(trimmed := [cell.strip() for cell in cells]):
            yield Row(line, trimmed if trim else cells)


def _suspect_rows(stream: IO[str], layout: _Layout) -> Iterator[Row]:
    """The rows whose width may be wrong. Counting separators clears the others far sooner than splitting."""
    separator, start = layout.separator, layout.body[0].line
    lines = enumerate(_skip(stream, start - 1), start)
    for number, line in lines:
        parts = line.split('"')
        bare = "_".join(parts[::2])
        width = len(bare.split()) if separator == " " else bare.count(separator) + 1
        if len(parts) % 2 == 0 or not layout.needed <= width <= layout.allowed:
            row = next(_records(chain([line], (later for _, later in lines)), separator, number))
            if any(cells := [cell.strip() for cell in row.cells]):
                yield Row(number, cells)


def _records(lines: Iterable[str], separator: str, first_line: int) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"Line {line} cannot be split into cells ({error}). Is a quote left open?"
        ) from error


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the most rows the same width. Spaces come last, as cells hold them too."""
    rows, agreeing = {}, {}
    for separator in "\t;|, ":
        try:
            rows[separator] = list(_rows(lines, separator))
        except ValueError:  # a wide row is one overlong cell under the wrong separator
            rows[separator] = []
        split = [row for row in rows[separator] if len(row.cells) > 1]
        share = 3 / 4 if separator == " " else 1 / 3  # of the rows, the others being titles or comments
        agreeing[separator] = usual_width(split)[1] if len(split) >= share * len(rows[separator]) else 0
    best = max("\t;|,", key=agreeing.__getitem__)
    if best == "," and agreeing[" "] >= max(agreeing[","], 1):
        with_commas = (cell for row in rows[" "] for cell in row.cells if "," in cell)
        return " " if not agreeing[","] or all(is_number(c) and c[-1] != "," for c in with_commas) else ","
    return best if agreeing[best] else " " if agreeing[" "] else ","


def _check_widths(rows: Iterable[Row], needed: int, allowed: int) -> None:
    for line, cells in rows:
        if (len(cells) < needed and (any(cells[1:]) or not is_comment(cells[0]))) or any(cells[allowed:]):
            raise ValueError(
                f"The table has {needed} columns, but line {line} has {len(cells)}. "
                "Mend the line, or pass separator= or header_line=."
            )


def _skip(stream: IO[str], n_lines: int) -> IO[str]:
    for _ in range(n_lines):
        stream.readline()
    return stream


def _missing_spellings(layout: _Layout, as_text: list[str], options: ReadOptions) -> Any:
    """What pandas is to read as missing: all spellings among numbers, and none that a word could have.

    This only saves time, since ``type_columns`` finds the rest.
    """
    usual = {*MISSING, *map(str.upper, MISSING), "NaN"}
    plain = {text for text in usual if text.lower() not in DOUBTFUL and text not in options.not_missing}
    among_words = [*plain, *options.missing]
    if options.transpose:
        return among_words
    if len(layout.names) > MANY_COLUMNS:  # pandas would prepare each spelling for each of them
        usual &= {"", *chain.from_iterable(row.cells for row in layout.body)}
    among_numbers = [*usual, *options.missing]
    # Letters sort after digits, so the greatest cell shows whether there are words.
    greatest = (max(set(cells) - usual, default="") for cells in as_columns(layout.body))
    return {
        name: among_words
        if name in as_text or not (is_number(cell) or cell.lower() in _TRUTHS)
        else among_numbers
        for name, cell in zip_longest(layout.names, greatest, fillvalue="")
    }


def _coded_columns(layout: _Layout, options: ReadOptions) -> list[str]:
    """The columns of classes or declared categories that pandas would read as numbers, losing their spelling."""
    names, header = layout.names, layout.header
    classes = [names.index(name) for name in class_columns(names, options.target)]
    return [
        names[place]
        for place in {*classes, *header.targets, *header.nominal}
        if any(is_number(cell) for row in layout.body for cell in row.cells[place : place + 1])
    ]


def _parse(source: IO[str] | Path, layout: _Layout, options: ReadOptions) -> pd.DataFrame:
    separator, names = layout.separator, layout.names
    line = 1 if isinstance(source, Path) else layout.body[0].line
    as_text = [] if options.transpose else [find_column(names, each, "nominal") for each in options.nominal]
    spelt = [] if options.transpose else _coded_columns(layout, options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are sorted out later
        try:
            return pd.read_csv(
                source,
                skiprows=1 if isinstance(source, Path) else None,
                compression=None,
                sep=r"\s+" if separator == " " else separator,
                names=names,
                decimal=options.decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=_missing_spellings(layout, as_text, options),
                dtype=dict.fromkeys(spelt, object) | dict.fromkeys(as_text, str) or None,
                # NA and nan are genes' names too. Padding keeps pandas from taking them for missing.
                converters={0: lambda name: name.strip() and f"{name} "} if options.transpose else None,
                **_EXACT_FLOATS,
            )
        except pd.errors.ParserError as error:
            reason = str(error).strip().rpartition("error: ")[2]
            reason = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + line - 1), reason)
            raise ValueError(f"{reason}. Mend the line or its quotes, or pass separator=.") from error
