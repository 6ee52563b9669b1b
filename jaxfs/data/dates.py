"""Reads a column of text as dates, by the same rules for files and for DataFrames."""

import re
import warnings
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from pandas.tseries.api import guess_datetime_format

from jaxfs.data.text_columns import INSPECTED_TEXTS, TextColumn

_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[ -]\w{3,9}[ -]\d{4}|\w{3,9} \d\d?, \d{4})([ T].*)?"
    r"|(19|20)\d\d-(0[1-9]|1[0-2])"
)
_SHORT_DATE = re.compile(r"\d\d?-[^\W\d]{3}-\d\d")
_ISO = "ISO8601"


class Dates(NamedTuple):
    """The timestamp of each row in UTC, and the format that pandas parsed them with."""

    values: Shaped[np.ndarray, " rows"]
    format: str


def find_dates(column: TextColumn, day_first: bool | None, remedy: str, notices: list[str]) -> Dates | None:
    """The column's dates, if one format fits them all.

    Otherwise return ``None``, and add a notice if most of the texts look like dates.

    Args:
        remedy: What to tell the user if either the day or the month could come first.
    """
    texts = column.measured()
    inspected = texts[:INSPECTED_TEXTS]
    n_dates = sum(bool(_DATE.fullmatch(text) or _SHORT_DATE.fullmatch(text)) for text in inspected)
    if 2 * n_dates <= len(inspected):
        return None
    formats = _possible_formats(texts[0], day_first) if all(map(_DATE.fullmatch, texts)) else []
    readings = [dates for each in formats if (dates := read_dates(column, each)) is not None]
    if not readings:
        notices.append(
            f"Column {column.name!r} looks like dates, but is read as text. "
            "Write them all as 2024-01-31 to make them numbers."
        )
        return None
    if not np.array_equal(readings[0].values, readings[-1].values, equal_nan=True):
        raise ValueError(
            f"The dates in column {column.name!r}, such as {texts[0]!r}, may have the day or the month first. "
            f"{remedy}"
        )
    return readings[0]


def read_dates(column: TextColumn, date_format: str = _ISO) -> Dates | None:
    """The column's dates, or ``None`` unless every text is a date in this format or a missing value."""
    present = set(column.measured())
    cells = [text if text in present else None for text in column.texts]
    try:
        timestamps = as_timestamps([*cells, None], date_format)
    except ValueError:
        return None
    return Dates(timestamps[column.codes], date_format)


def as_timestamps(
    cells: Sequence[str | date | None] | pd.Series, date_format: str = _ISO
) -> Shaped[np.ndarray, " cells"]:
    """Convert texts or date objects to timestamps in UTC. They are in microseconds, to reach the year 9999.

    Raises:
        ValueError: A text is not a date in this format.
    """
    index = pd.Index(cells, dtype=object)
    parsed = pd.to_datetime(index, format=date_format, utc=True, errors="coerce")
    timestamps = parsed.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    # pandas 2 converts to nanoseconds, which end in 2262, but a single Timestamp has no such limit.
    for position in np.flatnonzero(parsed.isna() & index.notna()).tolist():
        cell = index[position]
        if isinstance(cell, str):
            is_iso = date_format == _ISO
            cell = (
                datetime.fromisoformat(cell.replace("/", "-"))
                if is_iso
                else datetime.strptime(cell, date_format)
            )
        timestamps[position] = pd.Timestamp(cell).to_datetime64()
    return timestamps


def _possible_formats(example: str, day_first: bool | None) -> list[str]:
    if re.match(r"\d{4}", example):
        return [_ISO]
    # pandas 2 cannot guess a format from a distant year.
    example = re.sub(r"\d{4}", "2000", example, count=1)
    with warnings.catch_warnings(action="ignore"):
        orders = (False, True) if day_first is None else (day_first,)
        formats = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return list(dict.fromkeys(filter(None, formats)))
