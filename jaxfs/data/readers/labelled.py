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
from jaxfs.data.readers.target import (
    default_target,
    holds_numbers,
    repeats_of,
    resolve_classes,
    without_missing_codes,
)
from jaxfs.data.sparse_columns import are_sparse, count_known, is_sparse_dtype, take_rows
from jaxfs.data.whole_numbers import MAX_FEW_VALUES


class LabelledTable(NamedTuple):
    """The features and the target that ``read_labelled`` found in a file, and a record of what it did.

    Attributes:
        X: The features. Nominal ones are categorical.
        y: The class or the number of each row.
        summary: A sentence with the numbers of rows, features of each kind, missing cells and classes, or the
            range of a numeric target.
        notices: A sentence for each thing that was assumed, skipped, converted or set aside.
        roles: The columns that the ``roles`` argument asked for, under the same keys.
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
    """Read the features and the target from a file.

    The file may be delimited text (such as CSV), ARFF, LIBSVM, Parquet, Excel (.xlsx), MATLAB or Stata, and may
    be gzipped. The format is recognised by the content, not the name. The encoding, separator, header and
    decimal mark are inferred.

    Rows without a target are dropped, and dates become days since 1970. Except in ARFF, empty columns, row
    numbers, row names and free text are set aside. One warning lists all such changes and assumptions.

    Args:
        path: The file to read.
        target: The name or position of the column to predict (0 is the first, and -1 the last). It may be left
            out if the file declares its target, if exactly one column is called class, label or target, or if an
            ARFF file ends in a nominal attribute.
        keep: Columns that must not be set aside, or ``True`` for all of them.
        labels: Another file that holds the target. Its rows are matched to this file's by id, or by their
            order if it has no ids.
        id_column: The column of ids that ``labels`` is joined by, if it is not the first.
        **options: How to read the file: ``encoding``, ``separator``, ``decimal``, ``header_line``, ``missing``,
            ``not_missing``, ``nominal``, ``day_first``, ``sheet``, ``transpose``, ``task`` and ``parse_text``.
            ``jaxfs.data.readers.ReadOptions`` describes each.

    Returns:
        The features as a DataFrame, in which nominal columns are categorical, and the target as a Series of
        categories or numbers. The numeric columns of a sparse file are sparse, if most of their cells are zeros.

    Raises:
        ValueError: The file is malformed or ambiguous. The message says where, and what to do.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "cells.csv")
        ...     _ = path.write_text("radius,diagnosis\\n12.5,benign\\n?,benign\\n20.1,malignant\\n")
        ...     X, y = jaxfs.read_table(path, target="diagnosis")
        >>> X.to_dict("list")
        {'radius': [12.5, nan, 20.1]}
        >>> y.tolist()
        ['benign', 'benign', 'malignant']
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
    """Read a file as ``read_table`` does, but return the notices and a summary instead of warning.

    Args:
        path: The file to read.
        target: The name or position of the column to predict, as for ``read_table``.
        keep: Columns that must not be set aside, or ``True`` for all of them.
        roles: Columns to take out of the features and return separately, each under a name that you choose,
            as in ``{"groups": "patient"}``.
        labels: Another file that holds the target, as for ``read_table``.
        id_column: The column of ids that ``labels`` is joined by, if it is not the first.
        **options: How to read the file. ``ReadOptions`` describes each option.

    Returns:
        The features, the target, a summary, the notices and the columns in ``roles``.

    Raises:
        ValueError: The file is malformed or ambiguous. The message says where, and what to do.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from jaxfs.data.readers import read_labelled
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "fruit.csv")
        ...     _ = path.write_text("mass,class\\n150 g,apple\\n5 g,grape\\n")
        ...     table = read_labelled(path)
        >>> table.summary
        "Read 2 rows and 1 feature (1 numeric, 0 nominal), with 0 missing cells and 2 classes in 'class'."
        >>> table.notices
        ("Read column 'mass' as numbers, without the unit 'g'.",)
    """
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
    """Return what ``read_labelled`` does, and the names of the features in ``keep``, for a selector to keep too.

    Args:
        include: Features that the selector must select. They are not set aside, and need not be in the file.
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
    frame, headings, ambiguous, is_arff = contents[:4]
    names, aside = list(frame.columns), dict(contents.aside)
    if target is None:
        target = contents.target or default_target(frame, is_arff)
    target = find_column(names, target, "target")
    kept = set(names if keep is True else (find_column(names, column, "keep") for column in as_list(keep)))
    role_names = {role: find_column(names, column, role) for role, column in (roles or {}).items()}
    for name in {target, *role_names.values()}:
        if is_sparse_dtype(frame[name].dtype):
            frame[name] = frame[name].sparse.to_dense()
    if target in ambiguous:
        frame[target] = resolve_classes(frame[target], ambiguous[target], reading.not_missing, notices)
    frame[target] = without_missing_codes(frame[target], names, reading.not_missing, reading.task, notices)
    if (unlabelled := frame[target].isna()).all():
        raise ValueError(f"The target {target!r} is missing in every row.")
    if unlabelled.any():
        notices.append(f"Dropped {unlabelled.sum():,} of {len(frame):,} rows, which have no {target!r}.")
        frame = take_rows(frame, np.flatnonzero(~unlabelled))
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
    if frame.shape[1] > MANY_COLUMNS and not are_sparse(frame).any():
        # Copying consolidates the columns into a few arrays, or pandas would loop over them in Python.
        frame = frame.copy()
    tidy_features(frame, y, reading.task, kept.union(include), aside, is_arff, notices)
    if frame.shape[1] == 0:
        raise ValueError(" ".join([f"{Path(path).name} has no features beside {target!r}.", *notices]))
    table = LabelledTable(frame, y, _summarise(frame, y, reading.task), tuple(notices), described)
    return table, sorted(kept.intersection(frame.columns))


def _summarise(X: pd.DataFrame, y: pd.Series, task: str) -> str:
    if holds_numbers(y, task):
        values = f"numbers from {y.min():g} to {y.max():g}"
    elif task == "auto" and y.dtype.kind in "iu" and y.nunique() > MAX_FEW_VALUES:
        values = f"{y.nunique():,} different whole numbers"
    else:
        values = _counted(y.nunique(), "class", "classes")
    n_nominal = sum(isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered for dtype in X.dtypes)
    n_missing = int(X.size - count_known(X).sum())
    return (
        f"Read {_counted(len(X), 'row', 'rows')} and {_counted(X.shape[1], 'feature', 'features')} "
        f"({X.shape[1] - n_nominal:,} numeric, {n_nominal:,} nominal), "
        f"with {_counted(n_missing, 'missing cell', 'missing cells')} "
        f"and {values} in {y.name!r}."
    )


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
