"""Finds where the table starts in the first rows of a text file or a sheet, and whether it has a header."""

from collections.abc import Sequence

from jaxfs.data.readers.declarations import GEO_BEGIN, Header, are_flags, are_types
from jaxfs.data.readers.headers import (
    compare_with_body,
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
_TITLE_ROWS = 30  # The target's name is looked for in this many rows.


def split_header(
    rows: list[Row], options: ReadOptions, notices: list[str], expected: Sequence[str] = ()
) -> tuple[Header, list[Row]]:
    """Split non-empty rows into the header, which is empty if there is none, and the data.

    Args:
        expected: The names that the columns had in an earlier file. They show that a line of numbers is a header.
    """
    n_comments = _count_comments(rows)
    rows = _with_marks_joined(rows, n_comments)
    start = _find_start(rows, n_comments, options)
    first, below = rows[start], rows[start + 1 :]
    header = Header(without_comment_mark(first.cells))
    for row in rows[:start]:
        header.declare_characteristics(row.cells)
    # Do not guess in a transposed file, where a row of classes looks like a second header, and numeric ids
    # look like data.
    infers_header = options.header_line != 0 and not options.transpose
    n_declarations = _read_declarations(header, below) if infers_header else 0
    body = rows[max(start + 1 + n_declarations, n_comments) :]
    is_stated = (
        options.header_line
        or n_declarations
        or has_name(first, options.target, body)
        or lists_names(first, expected)
    )
    if options.header_line == 0 or (infers_header and not is_stated and not is_header(first, body)):
        start = max(start, n_comments)
        header, body = Header(), rows[start:]
    if start:
        notices.append(f"Skipped the text above the table, which starts on line {rows[start].line}.")
    if not (header or options.transpose):
        notices.append("The file has no header, so the columns are named x0, x1 and so on.")
    notices += [
        f"Read line {row.line} as declaring the columns' types or roles." for row in below[:n_declarations]
    ]
    while header and infers_header and len(body) > 2 and is_second_header(body[0], body[1:]):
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
    """How many rows at the top are comments. None are, if later rows of data also begin with #."""
    marked = [is_comment(row.cells[0]) for row in rows]
    if all(marked) or not (count := marked.index(False)):
        return 0
    later = (row for row, is_marked in zip(rows[count:], marked[count:], strict=True) if is_marked)
    return 0 if any(any(row.cells[1:]) and not describes_columns(row) for row in later) else count


def _with_marks_joined(rows: list[Row], n_comments: int) -> list[Row]:
    """Attach the # of a line such as ``# a b c`` to the first name, so that it does not count as a column."""
    width = usual_width(rows[n_comments:])[0]
    return [
        Row(line, [f"# {cells[1]}", *cells[2:]])
        if cells[0] == "#" and len(cells) == width + 1
        else Row(line, cells)
        for line, cells in rows[:n_comments]
    ] + rows[n_comments:]


def _is_full(row: Row, table: list[Row]) -> bool:
    """Whether the row has a cell for each column, apart from the empty cells that spreadsheets pad rows with."""
    return len(row.cells) <= usual_width(table)[0] and extent(row.cells) >= max(
        extent(each.cells) for each in table[-5:]
    )


def _read_declarations(header: Header, below: list[Row]) -> int:
    """Record the rows of types and of flags below the header, and return how many there are."""
    for count in (2, 1) if len(below) > 2 and are_flags(below[1].cells) else (1,):
        if len(below) > count and are_types(below[0].cells, above_flags=count == 2):
            # Types such as "c" and "d" could be data, but then they would recur in their columns.
            data = [row for row in below[count:] if row.cells != below[0].cells]
            if not any(
                cell in row.cells[position : position + 1]
                for position, cell in enumerate(below[0].cells)
                if cell
                for row in data
            ):
                header.declare_types(below[0].cells)
                header.declare_flags(below[1].cells if count == 2 else [])
                return count
    return 0


def _count_titles(rows: list[Row], after_comments: bool) -> int:
    """How many rows at the top are titles, which have fewer cells than the table's rows."""
    width = usual_width(rows)[0]
    used = sorted({index for row in rows[len(rows) // 2 :] for index, cell in enumerate(row.cells) if cell})
    for index, row in enumerate(rows[:-1]):
        filled = [cell for cell in row.cells if cell]
        short = len(row.cells) < min(width, used[-1] + 1)
        # R writes no heading above the row names, so its header is one cell short.
        one_short = short and len(filled) == len(row.cells) == width - 1 > 1
        if one_short and not any(map(is_word, compare_with_body(rows[index + 1], rows[index + 2 :])[0])):
            return index
        few = len(filled) == 1 < len(used) or len(filled) == 2 < len(used) - 1
        sparse = few and not any(row.cells[used[-1] :])
        comment = filled[0].startswith("#") and len(row.cells) > width
        # Under a comment, a short line of numbers gives the table's size, as in GCT files.
        if not ((is_word(filled[0]) or after_comments) and (short or sparse or comment)):
            return index
    return 0
