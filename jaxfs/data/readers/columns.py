"""Decides whether each column holds numbers, dates or categories."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from jaxfs.data.readers.names import find_column, listed
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.spelling import MISSING, MISSING_AMONG_NUMBERS, is_number, parse_number, tidy

_WITH_UNIT = re.compile(r"([$€£¥]?) ?([-+]?[\d.,]+)( ?[%€°]\w?| [^\d\s]{1,5}|)")
_DATE = re.compile(r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[ -]\w{3,9}[ -]\d{4}|\w{3,9} \d\d?, \d{4})([ T].*)?")
_FEW_NUMBERS = 10


def type_columns(
    frame: pd.DataFrame, header: Sequence[str], options: ReadOptions, notices: list[str]
) -> pd.DataFrame:
    """Convert the columns that are not numbers yet, and drop empty rows and nameless empty columns."""
    names = list(frame.columns)
    nominal = {find_column(names, column, "nominal") for column in options.nominal}
    for name, dtype in frame.dtypes.items():
        if name in nominal or dtype.kind not in "iufM":
            frame[name] = _convert(frame[name], name in nominal, options, notices)
    for position, name in enumerate(names):
        if not any(header[position : position + 1]) and frame[name].isna().all():
            del frame[name]
    if all(column.hasnans for _, column in frame.items()):
        frame = frame.dropna(how="all").reset_index(drop=True)
    return frame


def _convert(column: pd.Series, nominal: bool, options: ReadOptions, notices: list[str]) -> Any:
    """Judge each distinct cell once, which keeps long columns quick."""
    codes, distinct = pd.factorize(column)
    decimal = options.decimal or "."
    absent = MISSING | {spelling.lower() for spelling in options.missing}
    texts = [_text(cell, decimal) for cell in distinct.tolist()]
    known = {text: None for text in texts if text.lower() not in absent}
    values: dict[str, Any] | None = None
    if not nominal:
        values = _numbers(list(known), decimal, column.name, notices)
        if values is not None:
            return np.array([*(values.get(text, np.nan) for text in texts), np.nan])[codes]
        if known and all(_DATE.fullmatch(text) for text in known):
            dates = _dates(
                pd.Index([t if t in known else None for t in texts]), column.name, options.day_first
            )
            if dates is not None:
                return dates.take(codes, fill_value=pd.NaT)
        _refuse_stray_words(column.name, texts, codes, absent, decimal)
    if {text.lower() for text in known} <= {"true", "false"}:
        texts = [text.capitalize() if text in known else text for text in texts]
        known = {text.capitalize(): None for text in known}
    levels = pd.Index(sorted(known))
    spellings = Counter(level.casefold() for level in known)
    if twins := [level for level in levels.tolist() if spellings[level.casefold()] > 1]:
        notices.append(
            f"Column {column.name!r} has values that differ only in case, kept apart: {listed(twins)}."
        )
    return pd.Categorical.from_codes(np.append(levels.get_indexer(texts), -1)[codes], levels)


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", decimal)
    return tidy(str(cell))


def _numbers(texts: list[str], decimal: str, name: str, notices: list[str]) -> dict[str, float] | None:
    """The value of each text, if all are numbers and any unit is the same throughout."""
    values, units = {}, set()
    for text in texts:
        if text.lower() in MISSING_AMONG_NUMBERS:
            continue
        parts = _WITH_UNIT.fullmatch(text)
        units.add((parts[1] + parts[3]).strip() if parts else "")
        if len(units) > 1 or (value := parse_number(parts[2] if parts else text, decimal)) is None:
            return None
        values[text] = value
    if any(units):
        notices.append(f"Read column {name!r} as numbers, without the unit {units.pop()!r}.")
    return values if values or not texts else None


def _refuse_stray_words(
    name: str, texts: list[str], codes: Any, absent: frozenset[str], decimal: str
) -> None:
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    judged = [
        i for i, text in enumerate(texts[:10_000]) if text.lower() not in absent | MISSING_AMONG_NUMBERS
    ]
    numeric = [i for i in judged if is_number(texts[i])]
    n_numbers = counts[numeric].sum()
    n_words = counts[judged].sum() - n_numbers
    # A few numbers beside a common word, as in 2, 4 and "more", are categories.
    if n_numbers <= n_words or (len(numeric) <= _FEW_NUMBERS and n_words > max(1, n_numbers // 20)):
        return
    skipped = absent | MISSING_AMONG_NUMBERS
    stray = next(
        i for i, t in enumerate(texts) if t.lower() not in skipped and parse_number(t, decimal) is None
    )
    fix = "decimal=" if is_number(texts[stray]) else f"missing=[{texts[stray]!r}]"
    raise ValueError(
        f"Column {name!r} holds numbers, but data row {np.argmax(codes == stray) + 1} has {texts[stray]!r}. "
        f"Correct it, or pass {fix} or nominal=[{name!r}]."
    )


def _dates(texts: pd.Index, name: str, day_first: bool | None) -> pd.DatetimeIndex | None:
    """Dates in UTC, if one format reads them all."""
    example = texts.dropna()[0]
    if re.match(r"\d{4}", example):
        formats = ["ISO8601"]
    else:
        with warnings.catch_warnings(action="ignore"):
            orders = (False, True) if day_first is None else (day_first,)
            formats = [guess_datetime_format(example, dayfirst=order) for order in orders]
    readings = [pd.to_datetime(texts, format=form, utc=True, errors="coerce") for form in formats if form]
    readings = [dates.tz_localize(None) for dates in readings if dates.isna().sum() == texts.isna().sum()]
    if readings and not readings[0].equals(readings[-1]):
        raise ValueError(
            f"The dates in column {name!r}, such as {example!r}, may have the day or the month first. "
            "Pass day_first=True or False."
        )
    return readings[0] if readings else None
