"""Finds where the table starts in the first rows of a text file or a sheet, and whether it has a header."""

from collections.abc import Sequence

from jaxfs.data.readers.declarations import GEO_BEGIN, Header, are_flags, are_types
from jaxfs.data.readers.headers import (
    compare,
    describes_columns,
    has_name,
    is_header,
    is_plain_header,
    is_second_header,
    lists_names,
    outranks,
)
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.rows import Row, extent, is_comment, usual_width, without_comment_mark
from jaxfs.data.spelling import is_word

SAMPLE_ROWS = 500
_TITLE_ROWS = 30  # among which a named target is looked for


def split_header(
    rows: list[Row], options: ReadOptions, notices: list[str], expected: Sequence[str] = ()
) -> tuple[Header, list[Row]]:
    """Divide non-empty rows into the header's cells (none if there is no header) and the data.

    Args:
        expected: The names that the columns had in an earlier file. They show that a line of numbers is a header.
    """
    n_comments = _count_comments(rows)
    rows = _with_marks_joined(rows, n_comments)
    start = _find_start(rows, n_comments, options)
    first, below = rows[start], rows[start + 1 :]
    header = Header(without_comment_mark(first.cells))
    for row in rows[:start]:
        header.declare_traits(row.cells)
    # In a transposed file, a row of classes would pass for a second header, and numeric ids for data.
    is_judged = options.header_line != 0 and not options.transpose
    n_declarations = _read_declarations(header, below) if is_judged else 0
    body = rows[max(start + 1 + n_declarations, n_comments) :]
    is_stated = (
        options.header_line
        or n_declarations
        or has_name(first, options.target, body)
        or lists_names(first, expected)
    )
    if options.header_line == 0 or (is_judged and not is_stated and not is_header(first, body)):
        start = max(start, n_comments)
        header, body = Header(), rows[start:]
    if start:
        notices.append(f"Skipped the text above the table, which starts on line {rows[start].line}.")
    if not (header or options.transpose):
        notices.append("The file has no header, so the columns are named x0, x1 and so on.")
    notices += [
        f"Read line {row.line} as declaring the columns' types or roles." for row in below[:n_declarations]
    ]
    while header and is_judged and len(body) > 2 and is_second_header(body[0], body[1:]):
        if not (options.header_line or outranks(first, body[0], options.target)):
            raise ValueError(
                f"Lines {first.line} and {body[0].line} both look like headers. "
                f"Pass header_line={first.line} or {body[0].line}."
            )
        notices.append(f"Skipped line {body.pop(0).line}, a second header.")
    header.below = [row.cells for row in below[: len(below) - len(body)]] if header else []
    return header, body


def _find_start(rows: list[Row], n_comments: int, options: ReadOptions) -> int:
    """The index of the header, or of the first row of data if there is none."""
    if options.header_line:
        lines = [row.line for row in rows]
        if options.header_line not in lines:
            raise ValueError(f"header_line={options.header_line} is an empty line, or is far down the file.")
        return lines.index(options.header_line)
    if GEO_BEGIN in (firsts := [row.cells[0] for row in rows[:-1]]):
        if not options.transpose:
            raise ValueError(
                "This is a GEO series matrix, whose columns are the samples. Pass transpose=True."
            )
        return firsts.index(GEO_BEGIN) + 1
    start = n_comments + _count_titles(rows[n_comments:], after_comments=n_comments > 0)
    full = [index for index, row in enumerate(rows[: start + _TITLE_ROWS]) if _is_full(row, rows[start:])]
    if not (options.transpose or options.header_line == 0 or has_name(rows[start], options.target, [])):
        for index in full:
            if has_name(rows[index], options.target, rows):
                return index
    commented = [index for index in full if index < n_comments and not describes_columns(rows[index])]
    if (
        commented
        and start == n_comments
        and (options.transpose or not is_plain_header(rows[start], rows[start + 1 :]))
    ):
        return commented[-1]
    return start


def _count_comments(rows: list[Row]) -> int:
    """How many rows at the top are comments. If rows of data begin with # too, it marks nothing."""
    marked = [is_comment(row.cells[0]) for row in rows]
    if all(marked) or not (count := marked.index(False)):
        return 0
    later = (row for row, is_marked in zip(rows[count:], marked[count:], strict=True) if is_marked)
    return 0 if any(any(row.cells[1:]) and not describes_columns(row) for row in later) else count


def _with_marks_joined(rows: list[Row], n_comments: int) -> list[Row]:
    """Where spaces separate cells, the mark of ``# a b c`` would be a column."""
    width = usual_width(rows[n_comments:])[0]
    return [
        Row(line, [f"# {cells[1]}", *cells[2:]])
        if cells[0] == "#" and len(cells) == width + 1
        else Row(line, cells)
        for line, cells in rows[:n_comments]
    ] + rows[n_comments:]


def _is_full(row: Row, table: list[Row]) -> bool:
    """Whether it has a cell for each of the table's columns. Spreadsheets pad shorter lines with empty ones."""
    return len(row.cells) <= usual_width(table)[0] and extent(row.cells) >= max(
        extent(each.cells) for each in table[-5:]
    )


def _read_declarations(header: Header, below: list[Row]) -> int:
    """Record the rows of types and of flags that stand under the header, and return how many there are."""
    for count in (2, 1) if len(below) > 2 and are_flags(below[1].cells) else (1,):
        if len(below) > count and are_types(below[0].cells, above_flags=count == 2):
            # Single letters may as well be data, but then they would occur again.
            data = [row for row in below[count:] if row.cells != below[0].cells]
            if not any(
                cell in row.cells[place : place + 1]
                for place, cell in enumerate(below[0].cells)
                if cell
                for row in data
            ):
                header.declare_types(below[0].cells)
                header.declare_flags(below[1].cells if count == 2 else [])
                return count
    return 0


def _count_titles(rows: list[Row], after_comments: bool) -> int:
    width = usual_width(rows)[0]
    used = sorted({index for row in rows[len(rows) // 2 :] for index, cell in enumerate(row.cells) if cell})
    for index, row in enumerate(rows[:-1]):
        filled = [cell for cell in row.cells if cell]
        short = len(row.cells) < min(width, used[-1] + 1)
        # R writes no name above the row names, so its header is one cell short.
        one_short = short and len(filled) == len(row.cells) == width - 1 > 1
        if one_short and not any(map(is_word, compare(rows[index + 1], rows[index + 2 :])[0])):
            return index
        few = len(filled) == 1 < len(used) or len(filled) == 2 < len(used) - 1
        sparse = few and not any(row.cells[used[-1] :])
        comment = filled[0].startswith("#") and len(row.cells) > width
        # Under a comment, a short line of numbers gives the table's size, as in GCT files.
        if not ((is_word(filled[0]) or after_comments) and (short or sparse or comment)):
            return index
    return 0
