"""Names columns, and finds them by name or position."""

import difflib
import re
from collections.abc import Sequence
from numbers import Integral

from jaxfs._utils.text import listed
from jaxfs.data.readers.options import Column
from jaxfs.data.spelling import tidy

TARGET_NAMES = ("class", "label", "target")
_NUMERAL = re.compile(r"(-?(?:0|[1-9]\d*))(?:[.,](\d*?)0*)?")
_ENDS = {"first": 0, "last": -1}


def name_columns(header: Sequence[str]) -> list[str]:
    """Name a column with no heading after its position (x0, x1), and number repeated headings (a, a.1)."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = stem = heading_of(cell) or f"x{position}"
        repeat = 0
        while name in names:
            repeat += 1
            name = f"{stem}.{repeat}"
        names[name] = None
    return list(names)


def is_position(column: Column, n_columns: int) -> bool:
    """Whether the user's value can be read as a position, such as 3, "-1" or "last"."""
    if not isinstance(column, str) or column in _ENDS:
        return True
    return bool(re.fullmatch(r"-?\d+", column)) and -n_columns <= int(column) < n_columns


def heading_of(cell: str) -> str:
    """The text of a header's cell, with its spacing normalised."""
    return " ".join(tidy(cell).split())


def plain_numeral(name: str) -> str:
    """One spelling for a heading that programs write as 1106, 1106.0 or 1106,00. Other names are unchanged."""
    parts = _NUMERAL.fullmatch(name)
    return ".".join(filter(None, parts.groups())) if parts else name


def find_column(names: Sequence[str], column: Column, option: str) -> str:
    """Find the column that the user means.

    Try the exact name, then the name in any case and spacing, then a position. Errors name ``option``.
    """
    if isinstance(column, str):
        if column in names:
            return column
        if len(alike := [name for name in names if name_key(name) == name_key(column)]) == 1:
            return alike[0]
        column = int(column) if re.fullmatch(r"-?\d+", column) else _ENDS.get(column, column)
    if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
        return names[int(column)]
    close = difflib.get_close_matches(str(column), names, n=1) if isinstance(column, str) else []
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names)}."
    raise ValueError(
        f"{option}={column!r} is not a column's name or position (0 to {len(names) - 1}). {hint}"
    )


def name_key(name: str) -> str:
    """Normalise a name for comparison, by dropping its case, spaces, underscores and any leading #."""
    return re.sub(r"[\s_]+", "", tidy(name).casefold()).lstrip("#") or name
