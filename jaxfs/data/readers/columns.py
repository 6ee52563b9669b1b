"""Decides whether each column holds numbers, dates or categories."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from jaxfs.data.readers.layout import Row, as_columns
from jaxfs.data.readers.names import find_column, heading_of
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.spelling import (
    DOUBTFUL,
    MISSING,
    MISSING_AMONG_NUMBERS,
    gaps_among_numbers,
    is_number,
    parse_number,
    tidy,
)
from jaxfs.data.readers.transposing import transposed
from jaxfs.text import listed

_WITH_UNIT = re.compile(r"([$€£¥]?) ?([-+]?[\d.,]+)( ?[%€°]\w?| [^\d\s]{1,5}|)")
_DATE = re.compile(r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[ -]\w{3,9}[ -]\d{4}|\w{3,9} \d\d?, \d{4})([ T].*)?")
_SHORT_DATE = re.compile(r"\d\d?-[^\W\d]{3}-\d\d")
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_FEW_NUMBERS = 10
_JUDGED_TEXTS = 10_000


class Doubtful(NamedTuple):
    """A column with the words kept that were read as missing, and the words that mark gaps among numbers."""

    spelt: pd.Series
    gap_words: set[str]


class Contents(NamedTuple):
    """A file's table.

    Attributes:
        headings: Each column's name before repeats were numbered, where the format allows repeats.
        doubtful: The columns in which a word that may be a value was read as missing.
        target: The class column, if the file itself declares one.
    """

    frame: pd.DataFrame
    headings: dict[str, str]
    doubtful: dict[str, Doubtful]
    is_arff: bool = False
    target: str | None = None


def type_columns(
    frame: pd.DataFrame,
    header: Sequence[str],
    options: ReadOptions,
    notices: list[str],
    sample: Sequence[Row] = (),
) -> Contents:
    """Convert the columns that are not numbers yet, and drop empty rows and nameless empty columns.

    Args:
        sample: The first rows as they are spelt.
    """
    headings = header
    if options.transpose:
        frame, headings = transposed(frame, header, options.decimal or ".")
        options = replace(options, nominal=[*options.nominal, *[0] * bool(header)])  # ids keep their spelling
        header = list(frame.columns)
    names = list(frame.columns)
    nominal = {find_column(names, column, "nominal") for column in options.nominal}
    frame = without_totals(frame, notices)
    codes = [
        code for text in options.missing if (code := parse_number(text, options.decimal or ".")) is not None
    ]
    spelt = {}
    for name, dtype in frame.dtypes.items():
        if name in nominal or dtype.kind not in "iufM":
            cells = frame[name]
            frame[name] = _convert(cells, name in nominal, options, notices)
            if words := _doubtful_levels(frame[name], options):
                spelt[name], frame[name] = frame[name], frame[name].cat.remove_categories(words)
            elif frame[name].dtype.kind == "f" and _may_be_grades(cells):
                spelt[name] = pd.Series(_convert(cells, True, options, notices), cells.index, name=name)
        if codes and frame[name].dtype.kind in "iuf" and (coded := frame[name].isin(codes)).any():
            frame[name] = frame[name].mask(coded)
    for position, name in enumerate(names):
        if not any(header[position : position + 1]) and frame[name].isna().all():
            del frame[name]
    if all(column.hasnans for _, column in frame.items()):
        frame = frame.dropna(how="all")
        spelt = {name: column[frame.index].reset_index(drop=True) for name, column in spelt.items()}
        frame = frame.reset_index(drop=True)
    columns = (row.cells for row in sample) if options.transpose else as_columns(sample)
    gap_words = gaps_among_numbers(columns) if spelt else set()
    doubtful = {name: Doubtful(column, gap_words) for name, column in spelt.items()}
    return Contents(frame, dict(zip(names, map(heading_of, headings), strict=False)), doubtful)


def without_totals(frame: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    first, last = frame.iloc[:, 0], str(frame.iloc[-1, 0])
    if len(frame) > 2 and _TOTAL.fullmatch(last) and (first == last).sum() == 1:
        notices.append("Skipped the last row, which holds totals.")
        return frame.iloc[:-1].copy()
    return frame


def _convert(column: pd.Series, nominal: bool, options: ReadOptions, notices: list[str]) -> Any:
    """Judge each distinct cell once, which keeps long columns quick."""
    codes, distinct = pd.factorize(column)
    decimal = options.decimal or "."
    stated = {spelling.lower() for spelling in options.missing}
    absent = MISSING | stated
    texts = [_text(cell, decimal) for cell in distinct.tolist()]
    known: dict[str, int] = {}
    for text, count in zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
        if text.lower() not in absent:
            known[text] = known.get(text, 0) + count
    if not nominal:
        values = _numbers(list(known), decimal, column.name, notices)
        if values is not None:
            return np.array([*(values.get(text, np.nan) for text in texts), np.nan])[codes]
        if (dates := _as_dates(texts, known, column.name, options.day_first, notices)) is not None:
            return dates.take(codes, fill_value=pd.NaT)
        if (stray := _stray_word(known, decimal)) is not None:
            fix = "decimal=" if is_number(stray) else f"missing=[{stray!r}]"
            row = np.argmax(codes == texts.index(stray)) + 1
            raise ValueError(
                f"Column {column.name!r} holds numbers, but data row {row} "
                f"has {stray!r}. Correct it, or pass {fix} or nominal=[{column.name!r}]."
            )
        usual = _usual_spellings(known, column.name, notices)
        texts, known = [usual.get(text, text) for text in texts], {usual.get(text, text): 0 for text in known}
    words = DOUBTFUL - stated
    kept = {text for text in texts if text in options.not_missing or text.lower() in words}
    levels = pd.Index(sorted({*known, *kept}))
    return pd.Categorical.from_codes(np.append(levels.get_indexer(texts), -1)[codes], levels)


def _doubtful_levels(column: pd.Series, options: ReadOptions) -> list[str]:
    levels = column.cat.categories.tolist() if column.dtype == "category" else []
    return [level for level in levels if level.lower() in DOUBTFUL and level not in options.not_missing]


def _may_be_grades(cells: pd.Series) -> bool:
    """Whether a few numbers stand beside "none", which may then be the lowest of them."""
    distinct = cells.dropna().unique()
    return len(distinct) <= _FEW_NUMBERS and any(tidy(str(cell)).lower() == "none" for cell in distinct)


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


def _stray_word(counts: dict[str, int], decimal: str) -> str | None:
    """The first text that is not a number, if the column is mostly numbers."""
    texts = [text for text in counts if text.lower() not in MISSING_AMONG_NUMBERS]
    numbers = [counts[text] for text in texts[:_JUDGED_TEXTS] if is_number(text)]
    n_words = sum(counts[text] for text in texts[:_JUDGED_TEXTS]) - sum(numbers)
    # A few numbers beside a common word, as in 2, 4 and "more", are categories.
    if sum(numbers) <= n_words or (len(numbers) <= _FEW_NUMBERS and n_words > max(1, sum(numbers) // 20)):
        return None
    return next((text for text in texts if parse_number(text, decimal) is None), None)


def _usual_spellings(counts: dict[str, int], name: str, notices: list[str]) -> dict[str, str]:
    """Map Yes, YES and "yes." to the commonest of them. In codes, such as Aa or hId, case carries meaning."""
    families = defaultdict(list)
    for text in counts:
        families[unicodedata.normalize("NFKC", text).lower().removesuffix(".")].append(text)
    usual: dict[str, str] = {}
    apart = []
    for word, texts in families.items():
        if len(texts) == 1:
            continue
        if (len(word) > 2 or word in ("no", "ok")) and all(
            t.isupper() or t.istitle() or t[1:].islower() for t in texts
        ):
            commonest = max(sorted(texts), key=counts.__getitem__)
            usual |= {text: commonest for text in texts if text != commonest}
        else:
            apart += texts
    if usual:
        notices.append(f"In column {name!r}, read {listed(list(usual))} as {listed(list(usual.values()))}.")
    if apart:
        notices.append(f"Column {name!r} has values that are nearly alike, kept apart: {listed(apart)}.")
    return usual


def _as_dates(
    texts: list[str], known: dict[str, int], name: str, day_first: bool | None, notices: list[str]
) -> pd.DatetimeIndex | None:
    """The date of each text, or else a notice if most of them look like dates."""
    given = [text for text in known if text.lower() not in MISSING_AMONG_NUMBERS]
    judged = given[:_JUDGED_TEXTS]
    if 2 * sum(bool(_DATE.fullmatch(text) or _SHORT_DATE.fullmatch(text)) for text in judged) <= len(judged):
        return None
    if all(map(_DATE.fullmatch, given)):
        present = set(given)
        cells = pd.Index([text if text in present else None for text in texts])
        if (dates := _dates(cells, name, day_first)) is not None:
            return dates
    notices.append(
        f"Column {name!r} looks like dates, but is read as text. Write them all as 2024-01-31 to make them numbers."
    )
    return None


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
