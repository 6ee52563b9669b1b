"""Finds the numbers and dates that a DataFrame holds as text, and reads later rows the same way."""

import re
from dataclasses import dataclass

import pandas as pd

from jaxfs.data.dates import find_dates, read_dates
from jaxfs.data.quantities import find_numbers, find_stray, parse_quantity, read_numbers
from jaxfs.data.spelling import find_decimal
from jaxfs.data.text_columns import INSPECTED_TEXTS, TextColumn

# As a number, such a code would lose its leading zeros or its last digits.
_CODE = re.compile(r"0\d+|\d{16,}")
_MAX_CODES = 20
_MIN_LETTERED, _LETTERED_SHARE, _MAX_UNITS = 5, 0.05, 3
_NUMERAL = re.compile(r"\d[\d.,]*")


@dataclass(frozen=True)
class NumberNotation:
    """How a column of text writes its numbers."""

    decimal: str = "."
    unit: str = ""

    def read(self, column: pd.Series) -> pd.Series:
        cells = TextColumn.of(column, self.decimal)
        numbers = read_numbers(cells, self.decimal)
        if numbers is None or numbers.unit not in ("", self.unit):
            parsed = ((text, parse_quantity(text, self.decimal)) for text in cells.measured())
            stray = next(text for text, quantity in parsed if not quantity or quantity.unit != self.unit)
            raise ValueError(
                f"Column {column.name!r} must hold numbers, as it did in fit, but has {stray!r}."
            )
        return pd.Series(numbers.values, column.index, name=column.name)


@dataclass(frozen=True)
class DateNotation:
    """How a column of text writes its dates."""

    format: str = "ISO8601"

    def read(self, column: pd.Series) -> pd.Series:
        cells = TextColumn.of(column)
        if (dates := read_dates(cells, self.format) or read_dates(cells)) is None:
            raise ValueError(
                f"Column {column.name!r} must hold dates, as it did in fit, in the format {self.format}."
            )
        return pd.Series(dates.values, column.index, name=column.name)


def find_notation(column: pd.Series, notices: list[str]) -> NumberNotation | DateNotation | None:
    """The notation of a column of text or mixed objects, or ``None`` if it holds categories.

    Raises:
        ValueError: The column is mostly numbers but cannot be read so, or its dates are ambiguous.
    """
    name, sample = column.name, column.dropna().unique()[:INSPECTED_TEXTS].tolist()
    if not _NUMERAL.search(" ".join(map(str, sample))):
        return None
    numerals = _NUMERAL.findall(" ".join(cell for cell in sample if isinstance(cell, str)))
    decimal = find_decimal(numerals, ",")
    cells = TextColumn.of(column, decimal)
    codes = [cell for cell in sample if isinstance(cell, str) and _CODE.fullmatch(cell.strip())]
    numbers = find_numbers(cells, decimal) if cells.counts else None
    if _are_few_codes(sample, len(column)):
        notices.append(f"Read column {name!r} as categories, since its few whole numbers are held as text.")
        return None
    if numbers and not codes:
        notices += numbers.notices(name) or [f"Read the text in column {name!r} as numbers."]
        return NumberNotation(decimal, numbers.unit)
    remedy = "Convert them with pandas.to_datetime, and give it dayfirst=True or False."
    if dates := find_dates(cells, None, remedy, notices):
        notices.append(f"Read the text in column {name!r} as dates.")
        return DateNotation(dates.format)
    stray = None if numbers else find_stray(cells, decimal)
    if stray and not (stray.is_category or codes or _are_mixed_codes(cells.measured()[:INSPECTED_TEXTS])):
        raise ValueError(
            f"Column {name!r} mixes numbers with text such as {stray.text!r} (row {cells.first_row(stray.text)}, "
            "counting from 0). Replace the text with a number or a missing value, or make the column "
            "categorical with .astype('category')."
        )
    if numbers or stray:
        example = stray.text if stray and not codes else codes[0]
        notices.append(
            f"Read column {name!r} as categories, since it has {example!r} among its numbers. "
            "If it is a measurement, convert it with pandas.to_numeric."
        )
    return None


def _are_mixed_codes(texts: list[str]) -> bool:
    """Whether the column mixes whole numbers with many codes of capitals and digits, as ticket numbers do."""
    others = {text: parse_quantity(text, ".") for text in texts if not text.isdecimal()}
    # A fraction, a sign or a limit shows that the column is a measurement.
    if any(quantity and not quantity.unit for quantity in others.values()):
        return False
    lettered = [quantity for text, quantity in others.items() if text.isupper() and _NUMERAL.search(text)]
    # The letter in 12K is a unit, unless many different letters follow the numbers.
    has_suffixes = len({quantity.unit for quantity in lettered if quantity}) > _MAX_UNITS
    n_codes = len(lettered) if has_suffixes else lettered.count(None)
    return n_codes >= max(_MIN_LETTERED, _LETTERED_SHARE * len(texts))


def _are_few_codes(distinct: list[object], n_rows: int) -> bool:
    """Whether the cells are a few whole numbers, held as text.

    A parser would have made them numbers, so the user must have made them text on purpose.
    """
    is_few = len(distinct) <= min(_MAX_CODES, n_rows - 1)
    return is_few and all(isinstance(cell, str) and cell.isdecimal() for cell in distinct)
