"""Stata's .dta files."""

import re
from typing import IO, Literal

import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.limits import check_file
from jaxfs.data.readers.columns import Contents, type_columns
from jaxfs.data.readers.errors import parsing
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.spelling import MISSING_AMONG_NUMBERS

_TAGGED_HEADER = re.compile(rb"<byteorder>(.)SF</byteorder><K>(..|.{4})</K><N>(.{4}|.{8})</N>", re.DOTALL)
_HEADER_BYTES = 128
# Surveys give these labels to codes, such as 99, that stand for a missing answer.
_NO_ANSWER = re.compile(
    r"refus(ed|al)|(don.?t|do not) know|dk|no (answer|response)|not (applicable|answered|asked|stated)"
    r"|inapplicable"
)


def read_stata(stream: IO[bytes], options: ReadOptions, notices: list[str]) -> Contents:
    """Read a file. Value labels replace their numbers, except in a column that is mostly unlabelled."""
    check_file(*_stated_shape(stream.read(_HEADER_BYTES)))
    stream.seek(0)
    with parsing("a Stata file"):
        frame = pd.read_stata(stream, preserve_dtypes=False)
        labelled = frame.select_dtypes("category")
        if measured := [name for name, column in labelled.items() if _is_mostly_unlabelled(column)]:
            stream.seek(0)
            stored = pd.read_stata(
                stream, preserve_dtypes=False, convert_categoricals=False, columns=measured
            )
    for name, column in labelled.items():
        frame[name] = (
            _without_missing(stored[name], column, options, notices)
            if name in measured
            else column.astype(object)
        )
    return type_columns(frame, list(frame.columns), options, notices)


def _labels(column: pd.Series) -> list[str]:
    return [level for level in column.cat.categories if isinstance(level, str)]


def _is_mostly_unlabelled(column: pd.Series) -> bool:
    """Whether half of its distinct values, or of its rows, have no label."""
    labels, n_values = _labels(column), len(column.cat.categories)
    is_mostly = 2 * len(labels) <= n_values or 2 * column.isin(labels).sum() <= column.count()
    return n_values > len(labels) and is_mostly


def _without_missing(
    stored: pd.Series, labelled: pd.Series, options: ReadOptions, notices: list[str]
) -> pd.Series:
    """The stored numbers, with NaN in place of those whose label means missing."""
    # As a label, "none" stands for a count of 0.
    absent = MISSING_AMONG_NUMBERS - {"none", "nil"} | {text.lower() for text in options.missing}
    labels = _labels(labelled)
    missing = [
        label
        for label in labels
        if label not in options.not_missing
        and (label.lower() in absent or _NO_ANSWER.fullmatch(label.lower()))
    ]
    if missing:
        notices.append(f"Read the values labelled {listed(missing)} in column {stored.name!r} as missing.")
    if others := [label for label in labels if label not in missing]:
        notices.append(
            f"Kept the numbers in column {stored.name!r}, since only some have labels: {listed(others)}. "
            f"If one marks a gap, name it, as in missing=[{others[0]!r}]."
        )
    return stored.mask(labelled.isin(missing))


def _stated_shape(header: bytes) -> tuple[int, int]:
    """Parse the numbers of rows and columns from the header, since pandas gives them only by reading every row."""
    tagged = _TAGGED_HEADER.search(header)
    mark, n_columns, n_rows = tagged.groups() if tagged else (header[1:2], header[4:6], header[6:10])
    if header.startswith(b"<") and not tagged:
        raise ValueError("The header of this Stata file is damaged.")
    order: Literal["big", "little"] = "big" if mark in (b"M", b"\x01") else "little"
    return int.from_bytes(n_rows, order), int.from_bytes(n_columns, order)
