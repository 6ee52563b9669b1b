"""Drops the lines that interrupt a table's rows: repeats of its header, and comments."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd

from jaxfs.data.readers.declarations import Header
from jaxfs.data.readers.names import name_key
from jaxfs.data.readers.rows import is_comment
from jaxfs.data.spelling import MISSING, is_word, parse_number

_Key = str | float


def without_interruptions(frame: pd.DataFrame, header: Sequence[str], notices: list[str]) -> pd.DataFrame:
    """Drop the repeats of the header and the comment lines from among the rows.

    Raises:
        ValueError: A later header differs from the first, so the columns below it may be in another order.
    """
    repeats, comments = _repeated_headers(frame, header), _comments(frame)
    if repeats:
        notices.append(f"Skipped the repeats of the header, the first in data row {repeats[0] + 1}.")
    if comments:
        notices.append(f"Skipped the comments among the rows, the first in data row {comments[0] + 1}.")
    if not (repeats or comments):
        return frame
    return frame.drop(index=frame.index[repeats + comments]).reset_index(drop=True)


def _repeated_headers(frame: pd.DataFrame, header: Sequence[str]) -> list[int]:
    # A repeated header would put text in every named column, so one numeric column rules it out.
    worded = []
    for position, (cell, dtype) in enumerate(zip(header, frame.dtypes, strict=False)):
        if is_word(cell):
            if dtype.kind != "O":
                return []
            worded.append(position)
    if not worded:
        return []
    expected, column = [_key(cell) for cell in header], frame.iloc[:, worded[-1]]
    names = {expected[position] for position in worded}
    repeats = []
    for cell in (cell for cell in column.dropna().unique().tolist() if name_key(str(cell)) in names):
        rows = np.flatnonzero(column.isin([cell])).tolist()
        # A name that also occurs in ordinary rows is one of the column's values.
        if 2 * len(rows) <= len(frame) and all(_is_mostly(_keys(frame, row), expected) for row in rows):
            repeats += rows
    below = [[_key(cell) for cell in line] for line in header.below] if isinstance(header, Header) else []
    skipped = []
    for row in sorted(repeats):
        if not _agree(_keys(frame, row), expected):
            raise ValueError(
                f"Data row {row + 1} is another header, whose columns differ from the first one's. "
                "Give all parts of the file the same columns in the same order."
            )
        later = range(row + 1, min(len(frame), row + 1 + len(below)))
        skipped += [row, *(each for each in later if any(_agree(_keys(frame, each), line) for line in below))]
    return skipped


def _keys(frame: pd.DataFrame, row: int) -> list[_Key]:
    return [_key(cell) for cell in frame.iloc[row]]


def _is_mostly(line: list[_Key], header: list[_Key]) -> bool:
    names = set(header) - {""}
    return 2 * len(names.intersection(line)) > len(names)


def _agree(first: list[_Key], second: list[_Key]) -> bool:
    return all(one == other for one, other in zip_longest(first, second, fillvalue=""))


def _key(cell: object) -> _Key:
    """Normalise a cell, so that a heading equals its repeat even if that was parsed as data.

    Concatenated files may each begin with a byte-order mark.
    """
    text = "" if pd.isna(cell) else str(cell).strip('\ufeff" ')
    if (number := parse_number(text.replace(",", "."), ".")) is not None:
        return number
    return "" if text.lower() in MISSING else name_key(text)


def _comments(frame: pd.DataFrame) -> list[int]:
    """The rows that hold a comment and nothing else."""
    if frame.shape[1] < 2 or frame.dtypes.iloc[0].kind != "O":
        return []
    first, last = frame.iloc[:, 0], frame.iloc[:, -1]
    suspects = np.flatnonzero(last.isna() | last.isin([""])).tolist()
    marked = [row for row, cell in zip(suspects, first.iloc[suspects], strict=True) if is_comment(str(cell))]
    return [row for row in marked if set(_keys(frame, row)[1:]) == {""}]
