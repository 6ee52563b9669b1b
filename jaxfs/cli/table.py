"""The options that name a file and its columns, and the reading that they describe."""

import argparse
import re
from pathlib import Path
from typing import Any, NamedTuple

from jaxfs.cli.output import notify

LAYOUT_OPTIONS = "encoding", "separator", "header_line", "sheet", "transpose"
_READ_OPTIONS = (
    *LAYOUT_OPTIONS,
    "decimal",
    "missing",
    "not_missing",
    "nominal",
    "day_first",
    "labels",
    "id_column",
)
_ROLES = "groups", "weights", "time"
_KEYWORD = re.compile(
    rf"\b({'|'.join(_READ_OPTIONS)}|target|groups|weights|time|keep)=(?:\[(.*?)\]|(['\d]?))"
)


class Table(NamedTuple):
    """The rows, as ``assess`` takes them, and what reading them assumed, skipped or set aside."""

    X: Any
    y: Any
    groups: Any = None
    sample_weight: Any = None
    time: Any = None
    notices: tuple[str, ...] = ()
    keep: list[str] | None = None

    @property
    def is_converted(self) -> bool:
        """Whether the reader had any say in what the table holds."""
        return bool(self.notices or self.keep)


def add_table_options(parser: argparse.ArgumentParser, *, time: bool = True) -> None:
    parser.add_argument(
        "file",
        type=Path,
        help="CSV or other delimited text, ARFF, LIBSVM, Parquet, .xlsx, MATLAB or Stata; may be gzipped",
    )
    parser.add_argument(
        "--target", metavar="NAME", help="the class column, by name or position (0 first, -1 last)"
    )
    parser.add_argument(
        "--groups", metavar="NAME", help="a column, such as the patient, that no fold or neighbour may cross"
    )
    if time:
        parser.add_argument(
            "--time",
            metavar="NAME",
            help="a column of dates or numbers: predict later rows from earlier ones",
        )
    parser.add_argument("--weights", metavar="NAME", help="a column of row weights")
    parser.set_defaults(time=None)
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="another file with the target, joined by id or by order"
    )
    parser.add_argument("--id-column", metavar="NAME", help="the ids to join by (default: the first column)")
    add = add_layout_options(parser).add_argument
    add("--decimal", metavar="CHARACTER", help="the decimal mark, . or ,")
    add(
        "--missing", action="append", default=[], metavar="TEXT", help="a further spelling of a missing value"
    )
    add(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a word, such as NA, that is a real value",
    )
    add("--nominal", action="append", default=[], metavar="NAME", help="a column to read as categories")
    add(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="a column never to set aside or take for an id",
    )
    add(
        "--day-first",
        action=argparse.BooleanOptionalAction,
        help="whether 01/02/2024 is the first of February",
    )


def add_layout_options(parser: argparse.ArgumentParser) -> Any:
    """The options that find the cells, whatever they hold."""
    group = parser.add_argument_group("reading the file, where it is ambiguous")
    add = group.add_argument
    add("--transpose", action="store_true", help="each row is a feature, and each column a case")
    add("--encoding", help="such as cp1252")
    add(
        "--separator",
        type=lambda text: "\t" if text in ("tab", r"\t") else text,
        metavar="CHARACTER",
        help="between cells, or the word tab; a space stands for any run of spaces and tabs",
    )
    add("--header-line", type=int, metavar="N", help="the line that names the columns; 0 if there is none")
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    return group


def read(options: argparse.Namespace) -> Table:
    """Read the file, and say what was read."""
    from jaxfs.data.readers.labelled import read_and_keep

    roles = {role: name for role in _ROLES if (name := getattr(options, role)) is not None}
    reading = {name: getattr(options, name) for name in _READ_OPTIONS}
    include = getattr(options, "include", None) or ()
    try:
        table, kept = read_and_keep(
            options.file, options.target, options.keep, roles, include=include, **reading
        )
    except ValueError as error:
        raise ValueError(as_flags(str(error))) from error
    notices = tuple(map(as_flags, table.notices))
    notify(table.summary, *notices)
    groups, weights, time = map(table.roles.get, _ROLES)
    return Table(table.X, table.y, groups, weights, time, notices, kept or None)


def as_flags(message: str) -> str:
    """Spell the keyword arguments that a reader's message suggests as this command's options."""
    message = message.replace("day_first=True or False", "--day-first or --no-day-first")
    message = message.replace("transpose=True", "--transpose")
    return _KEYWORD.sub(
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or found[3]}".strip(), message
    )


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    """How the table was read, for a result to record. Files go by name alone, since results get passed around."""
    given = {
        name: getattr(options, name, None) for name in ("file", "target", "keep", *_ROLES, *_READ_OPTIONS)
    }
    return {
        name: value.name if isinstance(value, Path) else value
        for name, value in given.items()
        if value not in (None, [])
    }
