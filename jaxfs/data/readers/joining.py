"""Matches the rows of a separate file of labels to a table's, by id or else by position."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.frame import read_contents
from jaxfs.data.readers.names import find_column, name_key
from jaxfs.data.readers.options import Column, ReadOptions
from jaxfs.data.readers.target import target_among_labels


def read_joined(
    path: Path, labels: Path, id_column: Column | None, options: ReadOptions, notices: list[str]
) -> Contents:
    """Read a table, and append the columns of a file of labels. All but the target are marked to set aside."""
    reading = ReadOptions(encoding=options.encoding, missing=options.missing, not_missing=options.not_missing)
    # Read the labels once to find the ids and the target, since those columns are then parsed differently.
    preview = read_contents(labels, replace(reading, target=options.target, parse_text=False), [])
    ids = 0 if id_column is None else id_column
    by_id = id_column is not None or _may_have_ids(preview.frame)
    # The option nominal may name columns of either file, such as a target whose classes are codes.
    theirs = [name for name in options.nominal if name in preview.frame.columns]
    own = [column for column in options.nominal if column not in theirs]
    table = read_contents(path, replace(options, target=None, nominal=own + [ids] * by_id), notices)
    names = list(table.frame.columns)
    key = find_column(names, ids, "id_column")
    their_key = _find_key(preview.frame, key) if by_id else None
    offered = preview.frame.drop(columns=[their_key] if their_key else [])
    if offered.shape[1] == 0:
        raise ValueError(f"{labels.name} has no column beside its ids.")
    target = target_among_labels(offered, preview.target if options.target is None else options.target)

    their_notices: list[str] = []
    reading = replace(reading, target=target, nominal=theirs + ([their_key] if their_key else []))
    contents = read_contents(labels, reading, their_notices)
    notices += [f"{labels.name}: {notice}" for notice in their_notices]
    if their_key:
        rows = _rows_by_id(table.frame, key, contents.frame[their_key], labels.name, notices)
    else:
        rows = _rows_by_position(table.frame, contents.frame, labels.name, notices)
    # A target with no heading is named x0, which the table may have too.
    name = target if contents.headings.get(target, target) else "label"
    if name in names:
        raise ValueError(f"{name!r} is a column of both {path.name} and {labels.name}. Rename one.")
    joined = (
        contents.frame[offered.columns].iloc[rows].set_axis(table.frame.index).rename(columns={target: name})
    )
    joined = joined.drop(columns=joined.columns.intersection(names))
    if len(rows) < len(contents.frame) and joined[name].dtype == "category":
        joined[name] = joined[name].cat.remove_unused_categories()
    ambiguous = {}
    if words := contents.ambiguous.get(target):
        ambiguous[name] = words._replace(spelt=words.spelt.iloc[rows].set_axis(joined.index).rename(name))
    aside = {**table.aside, **dict.fromkeys(joined.columns, f"comes from {labels.name}")}
    return table._replace(
        frame=pd.concat([table.frame, joined], axis=1),
        headings={**contents.headings, **table.headings},
        ambiguous=ambiguous,
        target=name,
        aside=aside | ({key: "holds the ids"} if their_key else {}),
    )


def _may_have_ids(labels: pd.DataFrame) -> bool:
    """Whether there are several columns, and one holds words or whole numbers that are mostly distinct."""
    return labels.shape[1] > 1 and any(
        2 * column.nunique() > len(column)
        and not (pd.to_numeric(column.astype(str), errors="coerce") % 1).any()
        for _, column in labels.items()
    )


def _find_key(labels: pd.DataFrame, name: str) -> str:
    """The labels' column of ids: the one with the same name as the table's, or else the first."""
    return next((other for other in labels.columns if name_key(other) == name_key(name)), labels.columns[0])


def _rows_by_position(table: pd.DataFrame, labels: pd.DataFrame, file: str, notices: list[str]) -> list[int]:
    if labels.shape[1] > 1 and (shared := labels.columns.intersection(table.columns).tolist()):
        raise ValueError(
            f"{file} has no column of ids that tells its rows apart, and shares {listed(shared)} with the table. "
            "Add ids, or leave only the labels, in the table's order."
        )
    if len(labels) != len(table):
        raise ValueError(
            f"{file} has no ids, so it needs a label for each of the table's {len(table):,} rows, in order, "
            f"but has {len(labels):,}. Check its header and its empty lines, or add a column of ids."
        )
    notices.append(f"{file} has no ids, so its rows were matched to the table's by their order.")
    return list(range(len(table)))


def _rows_by_id(table: pd.DataFrame, key: str, ids: pd.Series, file: str, notices: list[str]) -> list[int]:
    offered = _as_index(ids, file)
    if 2 * table.columns.isin(offered).sum() > table.shape[1] and not table[key].isin(offered).any():
        raise ValueError(f"The ids of {file} are the names of the table's columns. Pass transpose=True.")
    wanted = _as_index(table[key], "the table")
    spare = offered.difference(wanted, sort=False).tolist()
    if unlabelled := wanted.difference(offered, sort=False).tolist():
        others = f"; {listed(spare, 4)} only in {file}" if spare else ""
        raise ValueError(
            f"The ids in the table's column {key!r} and in column {ids.name!r} of {file} do not match: "
            f"{listed(unlabelled, 4)} only in the table{others}. "
            "Mend the files, or pass id_column= if the ids are elsewhere."
        )
    if spare:
        notices.append(f"Skipped the rows of {file} whose ids are not in the table: {listed(spare, 4)}.")
    return offered.get_indexer(wanted).tolist()


def _as_index(ids: pd.Series, place: str) -> pd.Index:
    if ids.hasnans:
        raise ValueError(f"Data row {ids.isna().argmax() + 1} of {place} has no id in column {ids.name!r}.")
    index = pd.Index([str(each).removesuffix(".0") if isinstance(each, float) else str(each) for each in ids])
    if index.has_duplicates:
        raise ValueError(
            f"Column {ids.name!r} of {place} repeats the ids {listed(index[index.duplicated()].unique().tolist(), 4)}. "
            "Mend the file, or pass id_column= if the ids are elsewhere."
        )
    return index
