"""Divides a file into features and a target, and says what was done to it."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxfs.data.readers.delimited import MANY_COLUMNS
from jaxfs.data.readers.features import tidy_features
from jaxfs.data.readers.frame import read_contents
from jaxfs.data.readers.joining import read_joined
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import Column, ReadOptions, as_list
from jaxfs.data.readers.target import plain_target, repeats_of, settle_classes, without_gap_codes


class LabelledTable(NamedTuple):
    """What ``read_table`` gives, with sentences for the user.

    Attributes:
        summary: The numbers of rows, features of each kind, classes and missing cells.
        notices: Whatever was assumed, skipped, converted or set aside.
        roles: The columns that describe the rows and are no features, such as their groups.
    """

    X: pd.DataFrame
    y: pd.Series
    summary: str
    notices: tuple[str, ...]
    roles: dict[str, pd.Series]


def read_table(
    path: str | PathLike[str],
    target: Column | None = None,
    *,
    keep: Sequence[Column] | Literal[True] = (),
    labels: str | PathLike[str] | None = None,
    id_column: Column | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read features and classes from a text, ARFF, LIBSVM, Parquet, .xlsx, MATLAB or Stata file, perhaps gzipped.

    Nominal columns are categorical, and dates become days since 1970. Rows without a target are dropped.
    Row names and free text are set aside, except in ARFF. A warning tells of each such change.

    Args:
        path: The file.
        target: The class column's name or position (0 is the first, -1 the last). It may be left out for
            ARFF, and where one column is called class, label or target.
        keep: Columns never to set aside, or ``True`` for all.
        labels: Another file that holds the target, with this one's ids in any order, or without ids
            in this one's order.
        id_column: The column of ids to join by, if it is not the first.
        **options: The fields of :class:`ReadOptions`, such as ``encoding`` and ``missing``.

    Raises:
        ValueError: The file is malformed or ambiguous. The message names the place and the remedy.
    """
    table = read_labelled(path, target, keep=keep, labels=labels, id_column=id_column, **options)
    if table.notices:
        warnings.warn(f"{Path(path).name}: {' '.join(table.notices)}", stacklevel=2)
    return table.X, table.y


def read_labelled(
    path: str | PathLike[str],
    target: Column | None = None,
    *,
    keep: Sequence[Column] | Literal[True] = (),
    roles: Mapping[str, Column] | None = None,
    labels: str | PathLike[str] | None = None,
    id_column: Column | None = None,
    **options: Any,
) -> LabelledTable:
    """As :func:`read_table`, but return the notices and a summary in place of a warning."""
    return read_and_keep(path, target, keep, roles, labels, id_column, **options)[0]


def read_and_keep(
    path: str | PathLike[str],
    target: Column | None,
    keep: Sequence[Column] | Literal[True],
    roles: Mapping[str, Column] | None,
    labels: str | PathLike[str] | None,
    id_column: Column | None,
    include: Sequence[str] = (),
    **options: Any,
) -> tuple[LabelledTable, list[str]]:
    """The table, and the names of the features that ``keep`` found, for a selector to keep too.

    Args:
        include: Names that the selector must select. Those that the file has are not set aside either.
    """
    notices: list[str] = []
    reading, given = ReadOptions(target=target, **options), target
    if labels is not None:
        contents = read_joined(Path(path), Path(labels), id_column, reading, notices)
        target = contents.target
    elif id_column is not None:
        raise ValueError("id_column= is only for joining a file of labels=.")
    else:
        contents = read_contents(Path(path), reading, notices)
    frame, headings, doubtful, is_arff = contents[:4]
    names, aside = list(frame.columns), dict(contents.aside)
    if target is None:
        target = contents.target or plain_target(frame, is_arff)
    target = find_column(names, target, "target")
    kept = set(names if keep is True else (find_column(names, column, "keep") for column in as_list(keep)))
    if target in doubtful:
        frame[target] = settle_classes(frame[target], doubtful[target], reading.not_missing, notices)
    frame[target] = without_gap_codes(frame[target], names, reading.not_missing, notices)
    if (unlabelled := frame[target].isna()).all():
        raise ValueError(f"The target {target!r} is missing in every row.")
    if unlabelled.any():
        notices.append(f"Dropped {unlabelled.sum():,} of {len(frame):,} rows, which have no {target!r}.")
        frame = frame[~unlabelled].reset_index(drop=True)
    role_names = {role: find_column(names, column, role) for role, column in (roles or {}).items()}
    if target in role_names.values():
        raise ValueError(f"The target {target!r} cannot also serve as the {' or '.join(role_names)}.")
    for role, column in {"target": given, **(roles or {})}.items():
        name = role_names.get(role, target)
        aside |= dict.fromkeys(repeats_of(frame, headings, name, column, role), f"repeats {name!r}")
    y, described = frame.pop(target), {role: frame[name] for role, name in role_names.items()}
    for name in set(role_names.values()):
        del frame[name]
    if y.dtype.kind == "f" and (y.abs() < 2**53).all() and (y % 1 == 0).all():
        y = y.astype("int64")
    if frame.shape[1] > MANY_COLUMNS:
        frame = frame.copy()  # joins the parser's separate columns, over which pandas would loop in Python
    tidy_features(frame, y, kept.union(include), aside, is_arff, notices)
    if frame.shape[1] == 0:
        raise ValueError(" ".join([f"{Path(path).name} has no features beside {target!r}.", *notices]))
    table = LabelledTable(frame, y, _summarise(frame, y), tuple(notices), described)
    return table, sorted(kept.intersection(frame.columns))


def _summarise(X: pd.DataFrame, y: pd.Series) -> str:
    n_nominal = sum(isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered for dtype in X.dtypes)
    n_missing = int(np.count_nonzero(X.isna()))
    return (
        f"Read {_counted(len(X), 'row', 'rows')} and {_counted(X.shape[1], 'feature', 'features')} "
        f"({X.shape[1] - n_nominal:,} numeric, {n_nominal:,} nominal), "
        f"with {_counted(n_missing, 'missing cell', 'missing cells')} "
        f"and {_counted(y.nunique(), 'class', 'classes')} in {y.name!r}."
    )


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
