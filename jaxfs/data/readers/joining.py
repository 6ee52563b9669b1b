"""Matches the rows of a separate file of labels to a table's, by id."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.frame import read_contents
from jaxfs.data.readers.options import ReadOptions
from jaxfs.text import listed


def read_labels(path: Path, ids: pd.Series, options: ReadOptions, notices: list[str]) -> Contents:
    """The file's other columns, a row for each of ``ids``. Its own ids have the same name, or else come first."""
    reading = ReadOptions(
        encoding=options.encoding, missing=options.missing, not_missing=options.not_missing, nominal=[0]
    )
    own_notices: list[str] = []
    contents = read_contents(path, reading, own_notices)
    names = contents.frame.columns
    if (key := ids.name if ids.name in names else names[0]) != names[0]:
        contents = read_contents(path, replace(reading, nominal=[key]), [])
    labels = contents.frame
    notices += [f"{path.name}: {notice}" for notice in own_notices]
    wanted, offered = _as_index(ids, "the table"), _as_index(labels.pop(key), path.name)
    mismatches = [
        f"{listed(strays.tolist(), 4)} {place}"
        for strays, place in (
            (wanted.difference(offered, sort=False), "only in the table"),
            (offered.difference(wanted, sort=False), f"only in {path.name}"),
        )
        if len(strays)
    ]
    if mismatches:
        raise ValueError(
            f"The ids in the table's column {ids.name!r} and in column {key!r} of {path.name} do not match: "
            f"{'; '.join(mismatches)}. Mend the files, or pass id_column= if the ids are elsewhere."
        )
    if labels.shape[1] == 0:
        raise ValueError(f"{path.name} has no column beside its ids.")
    order = offered.get_indexer(wanted)
    doubtful = {
        name: each._replace(spelt=each.spelt.iloc[order].set_axis(ids.index))
        for name, each in contents.doubtful.items()
    }
    return contents._replace(frame=labels.iloc[order].set_axis(ids.index), doubtful=doubtful)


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
