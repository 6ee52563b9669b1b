"""Finds where the table starts in the first rows of a text file or a sheet, and whether it has a header."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from jaxfs.data.readers.names import TARGET_NAMES
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.spelling import is_number, is_word, parse_number

SAMPLE_ROWS = 500
_JUDGED_COLUMNS = 30  # from each end of a wide table


class Row(NamedTuple):
    line: int
    cells: list[str]


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells (of equals, the largest), and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda pair: pair[::-1], default=(0, 0))


def as_columns(rows: Iterable[Row]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(row.cells for row in rows), fillvalue="")


def split_header(rows: list[Row], options: ReadOptions, notices: list[str]) -> tuple[list[str], list[Row]]:
    """Divide non-empty rows into the header's cells (none if there is no header) and the data."""
    header_line = options.header_line
    if header_line:
        start = next((index for index, row in enumerate(rows) if row.line == header_line), None)
        if start is None:
            raise ValueError(f"header_line={header_line} is an empty line, or is far down the file.")
    else:
        start = _count_titles(rows)
    if start:
        notices.append(f"Skipped the text above the table, which starts on line {rows[start].line}.")
    first, *body = rows[start:]
    if options.transpose:  # a row of classes would pass for a second header, and numeric ids for data
        return ([], rows[start:]) if header_line == 0 else (first.cells, body)
    if header_line == 0 or (header_line is None and not _is_header(first, body)):
        notices.append("The file has no header, so the columns are named x0, x1 and so on.")
        return [], rows[start:]
    if len(body) > 2 and _is_second_header(body[0], body[1:]):
        if header_line is None:
            raise ValueError(
                f"Lines {first.line} and {body[0].line} both look like headers. "
                f"Pass header_line={first.line} or {body[0].line}."
            )
        notices.append(f"Skipped line {body.pop(0).line}, a second header.")
    return first.cells, body


def _count_titles(rows: list[Row]) -> int:
    width = usual_width(rows)[0]
    used = sorted({index for row in rows[len(rows) // 2 :] for index, cell in enumerate(row.cells) if cell})
    for index, row in enumerate(rows[:-1]):
        filled = [cell for cell in row.cells if cell]
        short = len(row.cells) < min(width, used[-1] + 1)
        # R writes no name above the row names, so its header is one cell short.
        one_short = short and len(filled) == len(row.cells) == width - 1 > 1
        if one_short and not any(map(is_word, _compare(rows[index + 1], rows[index + 2 :])[0])):
            return index
        few = len(filled) == 1 < len(used) or len(filled) == 2 < len(used) - 1
        sparse = few and not any(row.cells[used[-1] :])
        comment = filled[0].startswith("#") and len(row.cells) > width
        if not (is_word(filled[0]) and (short or sparse or comment)):
            return index
    return 0


def _compare(first: Row, body: list[Row]) -> tuple[list[str], list[bool]]:
    """A row's cells above numbers; and for each of its cells above categories, whether it is one of them."""
    above_numbers, recurs = [], []
    width = len(first.cells)
    for index in (i for i in range(width) if min(i, width - 1 - i) < _JUDGED_COLUMNS and first.cells[i]):
        below = [row.cells[index] for row in body if index < len(row.cells)]
        words = [cell for cell in below[:50] if is_word(cell)]
        if sum(map(is_number, below[:50])) > len(words):
            above_numbers.append(first.cells[index])
        elif words and 2 * len(set(below)) <= len(below) + 1:
            recurs.append(first.cells[index] in below)
    return above_numbers, recurs


def _is_second_header(row: Row, body: list[Row]) -> bool:
    above_numbers, recurs = _compare(row, body)
    return len(above_numbers) > 1 and all(map(is_word, above_numbers)) and not any(recurs)


def _is_header(first: Row, body: list[Row]) -> bool:
    above_numbers, recurs = _compare(first, body)
    n_words = sum(map(is_word, above_numbers))
    numbers = [n for cell in above_numbers if (n := parse_number(cell.replace(",", "."), ".")) is not None]
    rising = numbers == sorted(set(numbers))  # as years, wavelengths and positions are
    if n_words > len(numbers):
        return True
    if 2 * sum(recurs) > len(recurs):
        return False
    if any(cell.lower() in TARGET_NAMES for cell in first.cells):
        return True
    if not numbers and not any(recurs):
        return True
    if n_words and rising:
        return True
    counting = len(numbers) > 2 and numbers[:3] == [0, 1, 2] and rising
    if numbers and not n_words and not counting and not (recurs and rising):
        return False
    raise ValueError(
        f"Line {first.line} may be a header or a row of data. "
        f"Pass header_line={first.line}, or header_line=0 if there is no header."
    )
