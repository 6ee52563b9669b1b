"""Decides whether a row names the columns, describes them, or is data."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from jaxfs.data.quantities import parse_quantity
from jaxfs.data.readers.declarations import are_types
from jaxfs.data.readers.names import TARGET_NAMES, is_position, name_key, plain_numeral
from jaxfs.data.readers.options import Column
from jaxfs.data.readers.rows import Row, extent, is_comment, without_comment_mark
from jaxfs.data.spelling import is_number, is_word, parse_number

_INSPECTED_COLUMNS = 30  # This many columns from each end of a wide table are inspected.
_SERIES = 5  # This many consecutive numbers seldom all rise or all fall by chance.
_UNIT = re.compile(r"\(.*\)|\[.*\]")


def is_header(first: Row, body: list[Row]) -> bool:
    """Whether the first row names the columns. Raises ``ValueError`` if it could equally be data."""
    above_numbers, recurs = compare_with_body(first, body)
    n_words, numbers = sum(map(is_word, above_numbers)), _series(above_numbers)
    if n_words > len(numbers):
        return True
    if 2 * sum(recurs) > len(recurs):
        return False
    if any(cell.lower() in TARGET_NAMES for cell in first.cells):
        return True
    if not numbers and not any(recurs):
        return True
    # The row has words above the columns of categories, and none is one of those categories.
    is_new = bool(recurs) and not any(recurs)
    if _is_monotonic(numbers) and n_words:
        return True
    if (
        _is_monotonic(numbers)
        and is_new
        and len(numbers) >= _SERIES
        and not _is_monotonic(_series(body[0].cells))
    ):
        return True
    if numbers and not (n_words or is_new or _is_axis(numbers) or (recurs and _is_monotonic(numbers))):
        return False
    raise ValueError(
        f"Line {first.line} may be a header or a row of data. "
        f"Pass header_line={first.line}, or header_line=0 if there is no header."
    )


def is_plain_header(row: Row, body: list[Row]) -> bool:
    """Whether the row is certainly the header, in which case a comment above it is not."""
    above_numbers, recurs = compare_with_body(row, body)
    if any(recurs) or describes_columns(row):
        return False
    return all(map(is_word, above_numbers)) if above_numbers else len(recurs) >= min(2, len(row.cells))


def is_second_header(row: Row, body: list[Row]) -> bool:
    """Whether the row has words, such as units, above the numeric columns, and nothing that looks like data."""
    above_numbers, recurs = compare_with_body(row, body)
    if any(recurs) or any(parse_quantity(cell, ".") or is_number(cell) for cell in above_numbers):
        return False
    # A single word may be a bad cell in a row of data, unless it is a unit in brackets or the only cell.
    words = [cell for cell in above_numbers if is_word(cell)]
    return len(words) > 1 or len(words) == sum(map(bool, row.cells)) or any(map(_UNIT.fullmatch, words))


def outranks(first: Row, second: Row, target: Column | None) -> bool:
    """Whether, of two lines of words, the first is clearly the one that names the columns."""
    if first.cells == second.cells or is_comment(second.cells[0]) or describes_columns(second):
        return True
    names = TARGET_NAMES if target is None else [target]
    is_whole = all(first.cells[1 : extent(first.cells)])
    return is_whole and any(has_name(first, name, []) and not has_name(second, name, []) for name in names)


def describes_columns(row: Row) -> bool:
    """Whether the row clearly holds types, units in brackets or no letters at all, and so is not the header."""
    cells = without_comment_mark(row.cells)
    return (
        are_types(row.cells, above_flags=False)
        or 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= sum(map(is_word, cells)) + 1
        or not any(character.isalpha() for cell in cells for character in cell)
    )


def has_name(row: Row, target: Column | None, others: Iterable[Row]) -> bool:
    """Whether the row holds the target's name. It does not count if other rows have it in the same column."""
    if target is None or is_position(target, len(row.cells)):
        return False
    name, cells = str(target), row.cells
    if name not in cells:
        name, cells = name_key(name), list(map(name_key, cells))
        if name not in cells:
            return False
    position = cells.index(name)
    alike = (other for other in others if other.cells[position : position + 1] == [row.cells[position]])
    return all(without_comment_mark(other.cells) == without_comment_mark(row.cells) for other in alike)


def lists_names(row: Row, names: Sequence[str]) -> bool:
    """Whether most of the row's cells are among these names, in the same order. Data hardly ever is."""
    positions = {plain_numeral(name): position for position, name in enumerate(names)}
    found = [positions[cell] for cell in map(plain_numeral, row.cells) if cell in positions]
    return 2 * len(found) > extent(row.cells) and found == sorted(set(found))


def compare_with_body(first: Row, body: list[Row]) -> tuple[list[str], list[bool]]:
    """Compare a possible header with the rows below it.

    Returns:
        The row's cells that are above numeric columns. Then, for each cell that is above a column of
        categories, whether it recurs in that column.
    """
    above_numbers, recurs = [], []
    width = len(first.cells)
    if width > 2:  # A repeat of the whole header must not count as its cells recurring in the data.
        body = [row for row in body if row.cells != first.cells] or body
    for index in (i for i in range(width) if min(i, width - 1 - i) < _INSPECTED_COLUMNS and first.cells[i]):
        below = [row.cells[index] for row in body if index < len(row.cells)]
        words = [cell for cell in below[:50] if is_word(cell)]
        if sum(map(is_number, below[:50])) > len(words):
            above_numbers.append(first.cells[index])
        elif words and 2 * len(set(below)) <= len(below) + 1:
            recurs.append(first.cells[index] in below)
    return above_numbers, recurs


def _series(cells: list[str]) -> list[float]:
    return [number for cell in cells if (number := parse_number(cell.replace(",", "."), ".")) is not None]


def _is_monotonic(numbers: list[float]) -> bool:
    """Whether the numbers rise, as years and wavelengths do, or fall, as wavenumbers do."""
    rising = sorted(set(numbers))
    return numbers == rising or (len(numbers) > 2 and numbers == rising[::-1])


def _is_axis(numbers: list[float]) -> bool:
    """Whether the numbers are in order, and either count up from 0 or start with equal steps."""
    steps = [later - earlier for earlier, later in pairwise(numbers[:_SERIES])]
    is_even = len(numbers) >= _SERIES and all(abs(step - steps[0]) <= abs(steps[0]) / 20 for step in steps)
    return _is_monotonic(numbers) and (is_even or numbers[:3] == [0, 1, 2])
