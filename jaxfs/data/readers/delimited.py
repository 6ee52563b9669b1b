"""CSV and other delimited text. The dialect is inferred from the first lines, and pandas parses the file."""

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
from jaxfs.data.spelling import AMBIGUOUS, MISSING, is_number

_SAMPLE_CHARACTERS = 200_000
_MIN_LINES = 20
_MAX_PREAMBLE_LINES = 5_000
_PREAMBLE_LINE = re.compile(r"#[ #]|!(Series|Sample|series)_|\n")
MANY_COLUMNS = 1_000
# Before 3.1, pandas' default converter stops at the 17th digit, and counts leading zeros as digits.
_EXACT_FLOATS = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)
# pandas reads these as booleans in any letter case, unless the column has other words too.
_BOOLEANS = "true", "false"


class _Layout(NamedTuple):
    """What the first lines reveal. Each row must have ``needed`` cells, and may fill up to ``allowed``."""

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
    # Given a path and not a stream, pandas can read on every core.
    if body[0].line == 2 and _is_plain(path, encoding):
        frame = _parse(path, layout, options)
    else:
        with open_text(path, encoding) as stream:
            frame = _parse(_skip(stream, body[0].line - 1), layout, options)
    # pandas silently pads a short row, so check the widths if the last column has a missing value.
    if frame.iloc[:, needed - 1].hasnans or frame.iloc[:, allowed:].count().any():
        with open_text(path, encoding) as stream:
            _check_widths(_suspect_rows(stream, layout), needed, allowed)
    if options.transpose:
        body = body + _later_class_rows(path, encoding, frame, layout, options)
    contents = type_columns(frame, header, options, notices, body)
    notices += _stray_quote_notices(contents.frame, separator, needed)
    return contents


def _later_class_rows(
    path: Path, encoding: str, frame: pd.DataFrame, layout: _Layout, options: ReadOptions
) -> list[Row]:
    """Fetch the row of classes as text, if the file is transposed and that row comes after the sampled rows."""
    later = [str(name).strip() for name in frame.iloc[len(layout.body) :, 0].tolist()]
    if not (names := tuple(class_columns(later, options.target))):
        return []
    with open_text(path, encoding) as stream:
        lines = (line for line in _skip(stream, layout.body[-1].line) if line.lstrip('" ').startswith(names))
        return list(_rows(lines, layout.separator))


def _is_plain(path: Path, encoding: str) -> bool:
    """Whether pandas can open the file itself and skip the first line.

    It loses a cell if that ends in a lone CR.
    """
    if encoding not in UTF_8 or is_gzipped(path):
        return False
    with path.open(encoding=encoding, newline="") as stream:
        return stream.readline().endswith("\n")


def _stray_quote_notices(frame: pd.DataFrame, separator: str, width: int) -> Iterator[str]:
    """Yield a notice if a quoted cell seems to hold whole rows, as happens between two ditto marks."""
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
    """Return the table's cells as unparsed text, its header and its separator."""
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
        lines, n_preamble_lines = _first_lines(stream, SAMPLE_ROWS + (options.header_line or 0))
    # Excel lets the first line state the separator.
    if stated := re.fullmatch(r"sep=(.)\n", "".join(lines[:1])):
        lines[0] = "\n"
    separator = options.separator or (stated[1] if stated else _find_separator(lines[n_preamble_lines:]))
    if not (rows := list(_rows(lines, separator))):
        raise ValueError("The file is empty.")
    header, body = split_header(rows, options, notices, expected)
    if not body:
        raise ValueError("The file has a header but no rows.")
    width = max(len(row.cells) for row in body)
    if len(header) == usual_width(body)[0] - 1 and all(row.cells[-1] for row in body[:-1] or body):
        header.insert(0, "")  # R writes no heading above the row names.
    allowed = max(len(header), usual_width(body)[0])
    needed = extent(header) or max(extent(row.cells) for row in body if len(row.cells) == allowed)
    names = name_columns(header + [""] * (max(width, allowed) - len(header)))
    return _Layout(separator, header, names, body, needed, allowed)


def _first_lines(stream: IO[str], n_rows: int) -> tuple[list[str], int]:
    """Return the first lines, and how many of them are a preamble of comments.

    The preamble may be long, so it does not count towards ``n_rows``.
    """
    lines: list[str] = []
    while (line := stream.readline()) and len(lines) < _MAX_PREAMBLE_LINES and _PREAMBLE_LINE.match(line):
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
    """The rows whose width may be wrong. Counting separators rules out the rest far faster than splitting."""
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
    """The separator that gives the most rows the same width. Space is the last choice, as cells hold spaces too."""
    rows, agreeing = {}, {}
    for separator in "\t;|, ":
        try:
            rows[separator] = list(_rows(lines, separator))
        except ValueError:  # With the wrong separator, a wide row is one cell that is too long to parse.
            rows[separator] = []
        split = [row for row in rows[separator] if len(row.cells) > 1]
        # This share of the rows must split. The others may be titles or comments.
        share = 3 / 4 if separator == " " else 1 / 3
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
    """The texts that pandas should read as missing.

    A column of words gets only those that cannot be real values.

    This only saves time, since ``type_columns`` finds any missing values that pandas leaves.
    """
    usual = {*MISSING, *map(str.upper, MISSING), "NaN"}
    plain = {text for text in usual if text.lower() not in AMBIGUOUS and text not in options.not_missing}
    among_words = [*plain, *options.missing]
    if options.transpose:
        return among_words
    # pandas prepares each spelling for each column, so pass only those that occur.
    if len(layout.names) > MANY_COLUMNS:
        usual &= {"", *chain.from_iterable(row.cells for row in layout.body)}
    among_numbers = [*usual, *options.missing]
    # Letters sort after digits, so the greatest cell shows whether there are words.
    greatest = (max(set(cells) - usual, default="") for cells in as_columns(layout.body))
    return {
        name: among_words
        if name in as_text or not (is_number(cell) or cell.lower() in _BOOLEANS)
        else among_numbers
        for name, cell in zip_longest(layout.names, greatest, fillvalue="")
    }


def _coded_columns(layout: _Layout, options: ReadOptions) -> list[str]:
    """The columns of classes or declared categories that pandas would read as numbers, losing their spelling."""
    names, header = layout.names, layout.header
    classes = [names.index(name) for name in class_columns(names, options.target)]
    return [
        names[position]
        for position in {*classes, *header.targets, *header.nominal}
        if any(is_number(cell) for row in layout.body for cell in row.cells[position : position + 1])
    ]


def _parse(source: IO[str] | Path, layout: _Layout, options: ReadOptions) -> pd.DataFrame:
    separator, names = layout.separator, layout.names
    line = 1 if isinstance(source, Path) else layout.body[0].line
    as_text = [] if options.transpose else [find_column(names, each, "nominal") for each in options.nominal]
    spelt = [] if options.transpose else _coded_columns(layout, options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Columns of mixed types are converted later.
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
                # NA and nan are also names of genes. The added space stops pandas from reading them as missing.
                converters={0: lambda name: name.strip() and f"{name} "} if options.transpose else None,
                **_EXACT_FLOATS,
            )
        except pd.errors.ParserError as error:
            reason = str(error).strip().rpartition("error: ")[2]
            reason = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + line - 1), reason)
            raise ValueError(f"{reason}. Mend the line or its quotes, or pass separator=.") from error
