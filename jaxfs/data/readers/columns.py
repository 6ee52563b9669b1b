"""Decides whether each column holds numbers, dates or categories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.dates import find_dates
from jaxfs.data.quantities import FEW_NUMBERS, find_numbers, find_stray
from jaxfs.data.readers.class_codes import are_codes, class_columns
from jaxfs.data.readers.declarations import Header
from jaxfs.data.readers.interruptions import without_interruptions
from jaxfs.data.readers.names import find_column, heading_of
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.rows import Row, as_columns
from jaxfs.data.readers.transposing import transposed
from jaxfs.data.spelling import (
    AMBIGUOUS,
    is_number,
    missing_words_among_numbers,
    parse_number,
    tidy,
)
from jaxfs.data.targets import REGRESSION
from jaxfs.data.text_columns import TextColumn

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


class AmbiguousColumn(NamedTuple):
    """A column in which a word such as NA was read as missing, although it could be a class.

    Attributes:
        spelt: The column with those words kept as values.
        gap_words: Those of the words that also occur in the file's numeric columns, where they must mean missing.
    """

    spelt: pd.Series
    missing_words: set[str]


class Contents(NamedTuple):
    """The table in a file, and what the file says about its columns.

    Attributes:
        frame: Every row and column.
        headings: Each column's text in the header, before repeated names were numbered.
        ambiguous: The columns in which a word that may be a real value was read as missing.
        is_arff: Whether the file is ARFF, in which the last attribute is the class by convention.
        target: The column to predict, if the file itself declares one.
        aside: The columns that describe the rows and are not features, each with the reason.
    """

    frame: pd.DataFrame
    headings: Mapping[str, str] = {}
    ambiguous: Mapping[str, AmbiguousColumn] = {}
    is_arff: bool = False
    target: str | None = None
    aside: Mapping[str, str] = {}


def type_columns(
    frame: pd.DataFrame,
    header: Sequence[str],
    options: ReadOptions,
    notices: list[str],
    sample: Sequence[Row] = (),
) -> Contents:
    """Infer the type of each column of text, and drop the empty rows and the empty columns with no name.

    Args:
        sample: The first rows as the file spells them, before any parsing.
    """
    declared = header if isinstance(header, Header) else Header(header)
    frame = without_interruptions(frame, header, notices)
    if frame.empty:
        raise ValueError("The file has no rows.")
    headings = header
    aside: dict[str, str] = {}
    if options.transpose:
        frame, headings, aside = transposed(frame, declared, sample, options, notices)
        # The header has become the first column. It holds ids, which must keep their spelling.
        options = replace(options, nominal=[*options.nominal, *[0] * bool(header)])
        header = list(frame.columns)
    names = list(frame.columns)
    aside |= {names[position]: "the file marks as no feature" for position in declared.ignored}
    target = names[declared.targets[0]] if len(declared.targets) == 1 else None
    aside |= {names[position]: "the file marks as a class" for position in declared.targets}
    classes = class_columns(names, target if options.target is None else options.target)
    nominal = {names[position] for position in declared.nominal}.difference(classes)
    nominal |= {find_column(names, column, "nominal") for column in options.nominal}
    classes = [] if options.task == REGRESSION else classes
    frame = without_totals(frame, notices)
    codes = [
        code for text in options.missing if (code := parse_number(text, options.decimal or ".")) is not None
    ]
    spelt = {}
    for name, dtype in frame.dtypes.items():
        if name in nominal or dtype.kind not in "iufM":
            cells = frame[name]
            frame[name] = _convert(cells, options, notices, nominal=name in nominal, classes=name in classes)
            if words := _ambiguous_levels(frame[name], options):
                spelt[name], frame[name] = frame[name], frame[name].cat.remove_categories(words)
            elif frame[name].dtype.kind == "f" and _may_be_grades(cells):
                spelt[name] = pd.Series(
                    _convert(cells, options, notices, nominal=True), cells.index, name=name
                )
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
    missing_words = missing_words_among_numbers(columns) if spelt else set()
    ambiguous = {name: AmbiguousColumn(column, missing_words) for name, column in spelt.items()}
    return Contents(
        frame,
        dict(zip(names, map(heading_of, headings), strict=False)),
        ambiguous,
        target=target,
        aside=aside,
    )


def without_totals(frame: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    """Drop the last row if it begins with a word such as "Total" or "Mean"."""
    first, last = frame.iloc[:, 0], str(frame.iloc[-1, 0])
    if len(frame) > 2 and _TOTAL.fullmatch(last) and (first == last).sum() == 1:
        notices.append("Skipped the last row, which holds totals.")
        return frame.iloc[:-1].copy()
    return frame


def _convert(
    column: pd.Series, options: ReadOptions, notices: list[str], *, nominal: bool, classes: bool = False
) -> Any:
    """Read a column of text as numbers if it can be, or else as dates, or else as categories."""
    decimal = options.decimal or "."
    cells = TextColumn.of(column, decimal, options.missing)
    if nominal or not options.parse_text:
        return _as_categories(cells, {}, options)
    if numbers := find_numbers(cells, decimal):
        if classes and are_codes(cells, numbers, options.task, notices):
            missing = dict.fromkeys(cells.counts.keys() - numbers.of_text.keys(), "")
            return _as_categories(cells, missing, options)
        notices += numbers.notices(column.name)
        are_whole = classes and (abs(numbers.values) < 2**53).all() and not (numbers.values % 1).any()
        return numbers.values.astype(np.int64) if are_whole else numbers.values
    if dates := find_dates(cells, options.day_first, "Pass day_first=True or False.", notices):
        return dates.values
    if stray := find_stray(cells, decimal):
        is_other_mark = is_number(stray.text) and parse_number(stray.text, decimal) is None
        fix = "decimal=" if is_other_mark else f"missing=[{stray.text!r}]"
        if not stray.is_category:
            raise ValueError(
                f"Column {column.name!r} holds numbers, but data row {cells.first_row(stray.text) + 1} "
                f"has {stray.text!r}. Correct it, or pass {fix} or nominal=[{column.name!r}]."
            )
        if not classes:
            notices.append(
                f"Read column {column.name!r} as categories, since it has {stray.text!r} among its numbers. "
                f"To read it as numbers, pass {fix}."
            )
    return _as_categories(cells, _usual_spellings(cells.counts, column.name, notices), options)


def _as_categories(cells: TextColumn, usual: dict[str, str], options: ReadOptions) -> pd.Categorical:
    """Make the column categorical. Ambiguous words, such as NA, remain levels for the caller to decide on."""
    texts = [usual.get(text, text) for text in cells.texts]
    words = AMBIGUOUS - {spelling.lower() for spelling in options.missing}
    kept = {
        text for text in texts if text in cells.counts or text in options.not_missing or text.lower() in words
    }
    levels = pd.Index(sorted(kept))
    return pd.Categorical.from_codes(np.append(levels.get_indexer(texts), -1)[cells.codes], levels)


def _ambiguous_levels(column: pd.Series, options: ReadOptions) -> list[str]:
    levels = column.cat.categories.tolist() if column.dtype == "category" else []
    return [level for level in levels if level.lower() in AMBIGUOUS and level not in options.not_missing]


def _may_be_grades(cells: pd.Series) -> bool:
    """Whether the column holds a few numbers and the word "none", which may then be the lowest grade."""
    distinct = cells.dropna().unique()
    return len(distinct) <= FEW_NUMBERS and any(tidy(str(cell)).lower() == "none" for cell in distinct)


def _usual_spellings(counts: dict[str, int], name: str, notices: list[str]) -> dict[str, str]:
    """Map Yes, YES and "yes." to the commonest of them. Codes such as Aa and aa stay apart."""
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
