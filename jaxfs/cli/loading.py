"""The options that name a file and its columns, and the loading of that file."""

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


class LoadedData(NamedTuple):
    """A file's contents, split into the arguments of ``assess``.

    Attributes:
        notices: What the reader assumed, skipped or set aside.
        keep: The columns that screening must not set aside.
    """

    X: Any
    y: Any
    groups: Any = None
    sample_weight: Any = None
    time: Any = None
    notices: tuple[str, ...] = ()
    keep: list[str] | None = None

    @property
    def is_converted(self) -> bool:
        """Whether the reader made any choice about what the table holds."""
        return bool(self.notices or self.keep)

    @property
    def shape_fields(self) -> dict[str, int]:
        """The table's size, as every command's JSON gives it."""
        return {"n_rows": self.X.shape[0], "n_features": self.X.shape[1]}


def add_data_options(parser: argparse.ArgumentParser, *, time: bool = True) -> None:
    parser.add_argument(
        "file",
        type=Path,
        help="the table: CSV or other delimited text, ARFF, LIBSVM, Parquet, .xlsx, MATLAB or Stata; it may be gzipped",
    )
    parser.add_argument(
        "--target",
        metavar="NAME",
        help="the column of classes or numbers to predict, by name or position (0 is first, -1 is last)",
    )
    parser.add_argument(
        "--task",
        default="auto",
        choices=("auto", "classification", "regression"),
        metavar="KIND",
        help="classification if the target holds classes, or regression if it holds quantities (default: text and "
        "up to 20 whole numbers are classes, fractions are quantities, and otherwise the data decide)",
    )
    parser.add_argument(
        "--groups",
        metavar="NAME",
        help="a column, such as a patient id, whose rows must not be split between training and testing",
    )
    if time:
        parser.add_argument(
            "--time",
            metavar="NAME",
            help="a column of dates or numbers; later rows are then predicted only from earlier ones",
        )
    parser.add_argument("--weights", metavar="NAME", help="a column of row weights")
    parser.set_defaults(time=None)
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="a second file that holds the target; rows are matched by id, or by their order",
    )
    parser.add_argument(
        "--id-column",
        metavar="NAME",
        help="the column of ids that matches rows to --labels (default: the first)",
    )
    add = add_layout_options(parser).add_argument
    add("--decimal", metavar="CHARACTER", help="the decimal mark, . or ,")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="other text that means a missing value (repeatable)",
    )
    add(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="text, such as NA, that is a real value and not a missing one (repeatable)",
    )
    add(
        "--nominal",
        action="append",
        default=[],
        metavar="NAME",
        help="a column to read as categories, even if it holds numbers (repeatable)",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="a column to treat as a feature, even if it looks like an id or a row number (repeatable)",
    )
    add(
        "--day-first",
        action=argparse.BooleanOptionalAction,
        help="whether 01/02/2024 is the first of February",
    )


def add_layout_options(parser: argparse.ArgumentParser) -> Any:
    """Add the options that say where a file's cells are, and return their group."""
    group = parser.add_argument_group("reading the file (needed only if jaxfs asks, or guesses wrongly)")
    add = group.add_argument
    add(
        "--transpose",
        action="store_true",
        help="the file has a row for each feature and a column for each sample",
    )
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1252")
    add(
        "--separator",
        type=lambda text: "\t" if text in ("tab", r"\t") else text,
        metavar="CHARACTER",
        help="the character between cells, or the word tab; a space means any run of spaces and tabs",
    )
    add(
        "--header-line",
        type=int,
        metavar="N",
        help="the line with the column names, counting from 1; 0 if there is none",
    )
    add("--sheet", metavar="NAME", help="the sheet to read from a workbook")
    return group


def load(options: argparse.Namespace) -> LoadedData:
    """Read the file, and print a summary of it with the reader's notices."""
    from jaxfs.data.readers.labelled import read_and_keep
    from jaxfs.data.sparse_table import SparseTable

    roles = {role: name for role in _ROLES if (name := getattr(options, role)) is not None}
    reading = {name: getattr(options, name) for name in _READ_OPTIONS}
    include = getattr(options, "include", None) or ()
    try:
        table, kept = read_and_keep(
            options.file, options.target, options.keep, roles, include=include, task=options.task, **reading
        )
    except ValueError as error:
        raise ValueError(as_flags(str(error))) from error
    notices = tuple(map(as_flags, table.notices))
    notify(table.summary, *notices)
    groups, weights, time = map(table.roles.get, _ROLES)
    return LoadedData(
        SparseTable.of(table.X) or table.X, table.y, groups, weights, time, notices, kept or None
    )


def load_test(options: argparse.Namespace, data: LoadedData) -> tuple[Any, ...] | None:
    """Read ``--test`` as the first file was read. If it cannot serve, refuse it before the search starts."""
    if (path := getattr(options, "test", None)) is None:
        return None
    import pandas as pd

    from jaxfs.analysis.cohort import find_classes, find_columns
    from jaxfs.data.readers.labelled import read_labelled

    roles = {role: name for role in ("groups", "weights") if (name := getattr(options, role)) is not None}
    reading = {name: getattr(options, name) for name in _READ_OPTIONS if name not in ("labels", "id_column")}
    needed = data.X.columns.difference(options.exclude or [], sort=False)

    def read(nominal: list[str]) -> Any:
        reading["nominal"] = nominal
        try:
            return read_labelled(path, data.y.name, keep=True, roles=roles, task=options.task, **reading)
        except ValueError as error:
            raise ValueError(f"In --test: {as_flags(str(error))}") from error

    def with_text(table: Any) -> set[str]:
        dtypes = {**table.X.dtypes, table.y.name: table.y.dtype}.items()
        return {name for name, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}

    find_columns((table := read([])).X.columns, needed)
    # Categories such as 1, 2 and 2b look like numbers in a file that lacks the last, so the first file decides.
    if misread := (with_text(data) - with_text(table)) & {*needed, data.y.name}:
        table = read(sorted(misread))
    if data.y.name in with_text(data):
        find_classes(table.y, data.y.dropna().unique())
    notify(*(f"{path.name}: {as_flags(line)}" for line in (table.summary, *table.notices)))
    return table.X, table.y, table.roles.get("groups"), table.roles.get("weights")


def announce_task(options: argparse.Namespace, data: LoadedData, task: str) -> None:
    """Say what whole numbers were taken for, since they may be either classes or quantities."""
    if getattr(options, "task", None) == "auto" and data.y.dtype.kind in "iu" and data.y.nunique() > 2:
        taken, other = ("quantities", "classification") if task == "regression" else ("classes", "regression")
        notify(
            f"Took the whole numbers in {data.y.name!r} for {taken}. If they are not, pass --task {other}."
        )


def as_flags(message: str) -> str:
    """Rewrite the keyword arguments in a reader's message as options: ``header_line=`` as ``--header-line``."""
    message = message.replace("day_first=True or False", "--day-first or --no-day-first")
    message = message.replace("task='regression'", "--task regression")
    message = message.replace("transpose=True", "--transpose")
    return _KEYWORD.sub(
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or found[3]}".strip(), message
    )


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The options that the table was read with, for a result to record.

    A file's folder is left out, since results get shared and a path may be private.
    """
    given = {
        name: getattr(options, name, None) for name in ("file", "target", "keep", *_ROLES, *_READ_OPTIONS)
    }
    return {
        name: value.name if isinstance(value, Path) else value
        for name, value in given.items()
        if value not in (None, [])
    }
