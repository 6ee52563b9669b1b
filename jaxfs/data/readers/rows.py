"""Helpers for the first rows of a text file or a sheet, whose cells are still unparsed text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from jaxfs.data.readers.declarations import GEO_END
from jaxfs.data.spelling import is_word

_COMMENT = re.compile(r"#(?![\da-fA-F]+$)")  # Cells such as #12 and #ff0000 are values.


class Row(NamedTuple):
    line: int
    cells: list[str]


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row (the largest, in a tie), and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda pair: pair[::-1], default=(0, 0))


def as_columns(rows: Iterable[Row]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(row.cells for row in rows), fillvalue="")


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((index + 1 for index in reversed(range(len(cells))) if cells[index]), 0)


def is_comment(cell: str) -> bool:
    """Whether a line that begins with this cell may be a comment."""
    cell = cell.strip()
    return cell == GEO_END or (bool(_COMMENT.match(cell)) and is_word(cell))


def without_comment_mark(cells: list[str]) -> list[str]:
    """Drop the comment mark from the start of a commented header.

    It stays in names such as "#" and "# of rooms", and if other names begin with one too.
    """
    if any(cell.startswith("#") for cell in cells[1:]) or not is_comment(cells[0]):
        return cells
    name = cells[0].lstrip("# ")
    return [name, *cells[1:]] if name and not name.startswith("of ") else cells
