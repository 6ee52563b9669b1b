"""Drops the lines that interrupt a table's rows: repeats of its header, and comments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxfs.data.readers.names import fold
from jaxfs.data.readers.rows import is_comment
from jaxfs.data.spelling import is_word, parse_number


def without_interruptions(frame: pd.DataFrame, header: Sequence[str], notices: list[str]) -> pd.DataFrame:
    """Raises ``ValueError`` at a later header that differs, since the rows below it may be in another order."""
    repeats, comments = _repeated_headers(frame, header), _comments(frame)
    if repeats:
        notices.append(f"Skipped the repeats of the header, the first in data row {repeats[0] + 1}.")
    if comments:
        notices.append(f"Skipped the comments among the rows, the first in data row {comments[0] + 1}.")
    if not (repeats or comments):
        return frame
    return frame.drop(index=frame.index[repeats + comments]).reset_index(drop=True)


def _repeated_headers(frame: pd.DataFrame, header: Sequence[str]) -> list[int]:
    # A repeat puts text in every column that a word heads, so one column of numbers rules it out.
    worded = []
    for place, (cell, dtype) in enumerate(zip(header, frame.dtypes, strict=False)):
        if is_word(cell):
            if dtype.kind != "O":
                return []
            worded.append(place)
    if not worded:
        return []
    expected, column = [_key(cell) for cell in header], frame.iloc[:, worded[-1]]
    names = {expected[place] for place in worded}
    found = [cell for cell in column.dropna().unique().tolist() if fold(str(cell)) in names]
    rows = np.flatnonzero(column.isin(found)).tolist()
    if 2 * len(rows) > len(frame):
        return []
    lines = []
    for cells in frame.iloc[rows, : len(header)].to_numpy():
        lines.append([_key(cell) for cell in cells])
        if 2 * len(set(lines[-1]).intersection(expected) - {""}) <= len(set(expected) - {""}):
            return []  # the name is also one of the column's values
    for row, line in zip(rows, lines, strict=True):
        if line != expected[: len(line)]:
            raise ValueError(
                f"Data row {row + 1} is another header, whose columns differ from the first one's. "
                "Give all parts of the file the same columns in the same order."
            )
    return rows


def _key(cell: object) -> str | float:
    """What is left of a heading once it has been parsed as data. Each joined file may bring a byte-order mark."""
    text = "" if pd.isna(cell) else str(cell).strip('\ufeff" ')
    return parse_number(text.replace(",", "."), ".") or fold(text)


def _comments(frame: pd.DataFrame) -> list[int]:
    """The rows that hold a comment and nothing else."""
    if frame.shape[1] < 2 or frame.dtypes.iloc[0].kind != "O":
        return []
    first, last = frame.iloc[:, 0], frame.iloc[:, -1]
    suspects = np.flatnonzero(last.isna() | last.isin([""])).tolist()
    marked = [row for row, cell in zip(suspects, first.iloc[suspects], strict=True) if is_comment(str(cell))]
    return [row for row in marked if not any(_key(cell) for cell in frame.iloc[row, 1:])]
