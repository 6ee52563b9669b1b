"""Reads a column of text as dates. Files and frames share this one rule."""

import re
import warnings
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from pandas.tseries.api import guess_datetime_format

from jaxfs.data.text_columns import JUDGED_TEXTS, TextColumn

_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[ -]\w{3,9}[ -]\d{4}|\w{3,9} \d\d?, \d{4})([ T].*)?"
    r"|(19|20)\d\d-(0[1-9]|1[0-2])"
)
_SHORT_DATE = re.compile(r"\d\d?-[^\W\d]{3}-\d\d")
_ISO = "ISO8601"


class Dates(NamedTuple):
    """The moment of each row in UTC, and the format that pandas read them by."""

    values: Shaped[np.ndarray, " rows"]
    format: str


def find_dates(column: TextColumn, day_first: bool | None, way_out: str, notices: list[str]) -> Dates | None:
    """The column's dates if one format reads them all, or else a notice if most texts look like dates.

    Args:
        way_out: What to tell the user if either the day or the month could come first.
    """
    texts = column.measured()
    judged = texts[:JUDGED_TEXTS]
    if 2 * sum(bool(_DATE.fullmatch(text) or _SHORT_DATE.fullmatch(text)) for text in judged) <= len(judged):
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
            f"{way_out}"
        )
    return readings[0]


def read_dates(column: TextColumn, date_format: str = _ISO) -> Dates | None:
    """The column's dates, if each text is a date of this format or a gap."""
    present = set(column.measured())
    cells = [text if text in present else None for text in column.texts]
    try:
        moments = as_moments([*cells, None], date_format)
    except ValueError:
        return None
    return Dates(moments[column.codes], date_format)


def as_moments(
    cells: Sequence[str | date | None] | pd.Series, date_format: str = _ISO
) -> Shaped[np.ndarray, " cells"]:
    """Texts or date objects as microseconds in UTC, which reach the year 9999.

    Raises:
        ValueError: A text is no date of this format.
    """
    index = pd.Index(cells, dtype=object)
    parsed = pd.to_datetime(index, format=date_format, utc=True, errors="coerce")
    moments = parsed.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    # pandas 2 converts to nanoseconds, which end in 2262, but a single Timestamp has no such limit.
    for place in np.flatnonzero(parsed.isna() & index.notna()).tolist():
        cell = index[place]
        if isinstance(cell, str):
            is_iso = date_format == _ISO
            cell = (
                datetime.fromisoformat(cell.replace("/", "-"))
                if is_iso
                else datetime.strptime(cell, date_format)
            )
        moments[place] = pd.Timestamp(cell).to_datetime64()
    return moments


def _possible_formats(example: str, day_first: bool | None) -> list[str]:
    if re.match(r"\d{4}", example):
        return [_ISO]
    example = re.sub(r"\d{4}", "2000", example, count=1)  # pandas 2 guesses nothing from a distant year
    with warnings.catch_warnings(action="ignore"):
        orders = (False, True) if day_first is None else (day_first,)
        formats = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return list(dict.fromkeys(filter(None, formats)))
