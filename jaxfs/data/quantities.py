"""Reads a column of text as numbers, by the same rules for files and for DataFrames."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxfs.data.spelling import CURRENCY, parse_number
from jaxfs.data.text_columns import INSPECTED_TEXTS, TextColumn

FEW_NUMBERS = 10  # A column with this few distinct numbers loses little if it is read as categories.
_RARE_WORDS = 0.05  # Words are rare if they are at most this share of the numeric cells.

_CURRENCY = CURRENCY.pattern
_LETTER = r"[^\W\d_]"
_UNIT = "|".join(
    [
        r" ?[%‰°$€£¥₹₩₽]\w?",
        rf"{_LETTER}{{1,3}}",
        r" [^\d\s]{1,10}(?: Hg| per \w+)?",
        rf" {_LETTER}{{1,4}}(?:\^?[23]|H2O)",  # Such as m2 and cm^3.
        rf"(?: ?{_LETTER}+(?:\^?[23])?| )(?:/[\w.,^]+)+(?: m\^?[2²])?",  # Such as kg/m^2 and mL/min/1.73 m2.
        r"(?: ?[x\u00d7*] ?| )10(?:[\^*eE]-?\d+|[²³⁴-⁹¹⁰]+)(?: ?[^\d\s]\S*)?",  # Such as 10^9/L and x10E3/uL.
    ]
)
_ACCOUNTANTS_ZERO = re.compile(rf"({_CURRENCY}) *[-\u2013\u2014]|[-\u2013\u2014] *({_CURRENCY})")
_QUANTITY = re.compile(
    r"(?:(?P<bound>[<>]=?|[≤≥]) *)?(?P<sign>[-+\u2212]?)(?P<opening>\(?)"
    rf"(?:(?P<currency>{_CURRENCY}) *)?(?P<number>\(?[-+\u2212]?[.,]?\d[\d.,'\u2019 ]*?(?:[eE][-+]?\d+)?[)-]?)"
    rf"(?P<unit>{_UNIT})??(?P<closing>\)?)"
)


class Quantity(NamedTuple):
    """A number with its unit. It is ``censored`` if the text only gives a limit, as ``<0.5`` does."""

    value: float
    unit: str = ""
    censored: bool = False


class Numbers(NamedTuple):
    """The number of each row and of each distinct text, the unit that all share, and the censored texts."""

    values: Float[np.ndarray, " rows"]
    of_text: dict[str, float]
    unit: str
    censored: list[str]

    def notices(self, name: object) -> list[str]:
        """Notices of what was dropped or assumed in reading the column, which has this name."""
        notices = [f"Read column {name!r} as numbers, without the unit {self.unit!r}."] if self.unit else []
        if self.censored:
            text, value = self.censored[0], self.of_text[self.censored[0]]
            notices.append(
                f"Read the limits in column {name!r} as numbers, such as {text!r} as {value:.15g}."
            )
        return notices


class Stray(NamedTuple):
    """A stray text, which stops a column of mostly numbers from being read as numbers.

    Attributes:
        is_category: Whether it is a common word beside a few numbers, as in 2, 4 and "more".
    """

    text: str
    is_category: bool


def parse_quantity(text: str, decimal: str) -> Quantity | None:
    """Read a number that may have a unit or be a limit, such as ``3 kg``, ``-$5.00``, ``($5.00)`` or ``<0.5``.

    A strict limit is moved by half a unit of its last digit, so that ``<0.5`` is 0.45 and sorts below 0.5 itself.
    """
    if (value := parse_number(text, decimal)) is not None:
        return Quantity(value)
    if not (parts := _QUANTITY.fullmatch(text)):
        zero = _ACCOUNTANTS_ZERO.fullmatch(text)
        return Quantity(0.0, zero[1] or zero[2]) if zero else None
    number = "".join(parts.group("sign", "opening", "number", "closing"))
    if (value := parse_number(number, decimal)) is None:
        return None
    if parts["bound"] in ("<", ">"):
        digits, _, exponent = number.lower().strip("()- ").partition("e")
        places = len(digits.partition(decimal)[2]) - int(exponent or 0) + 1
        value = round(value + float(f"{-5 if parts['bound'] == '<' else 5}e{-places}"), places)
    unit = (parts["currency"] or "") + (parts["unit"] or "").strip()
    return Quantity(value, unit, parts["bound"] is not None)


def read_numbers(column: TextColumn, decimal: str) -> Numbers | None:
    """The column's numbers, or ``None`` unless every text is a number or missing, and all have one unit.

    A zero may have no unit.
    """
    values, censored, units = {}, [], set()
    for text in column.measured():
        if (quantity := parse_quantity(text, decimal)) is None:
            return None
        if quantity.unit or quantity.value:
            units.add(quantity.unit)
        if len(units) > 1:
            return None
        values[text] = quantity.value
        if quantity.censored:
            censored.append(text)
    return Numbers(column.map(values), values, "".join(units), censored)


def find_numbers(column: TextColumn, decimal: str) -> Numbers | None:
    """Like ``read_numbers``, for a column of unknown type.

    A column of limits alone, such as <30 and >30, holds categories.
    """
    numbers = read_numbers(column, decimal)
    if numbers is None or (column.counts and len(numbers.censored) == len(column.measured())):
        return None
    return numbers


def find_stray(column: TextColumn, decimal: str) -> Stray | None:
    """The first text that is not a number like the others, if the column is mostly numbers."""
    texts, other_mark = column.measured(), "," if decimal == "." else "."
    inspected = texts[:INSPECTED_TEXTS]
    quantities = {
        text: quantity
        for text in inspected
        if (quantity := parse_quantity(text, decimal) or parse_quantity(text, other_mark))
    }
    units = Counter(quantity.unit for quantity in quantities.values() if not quantity.censored)
    # Letters that follow only one number, as in 3rd, are not a unit.
    unit = max((each for each in units if each and units[each] > 1), key=units.__getitem__, default="")
    if not units[unit]:
        return None
    numbers = [column.counts[text] for text, quantity in quantities.items() if quantity.unit in ("", unit)]
    n_words = sum(map(column.counts.__getitem__, inspected)) - sum(numbers)
    are_many = len(numbers) > FEW_NUMBERS
    # Many distinct numbers are a measurement, even if a word such as "below detection" fills most rows.
    if sum(numbers) <= n_words and not (are_many and 2 * len(numbers) >= len(inspected)):
        return None
    usual = max("", unit, key=units.__getitem__)
    for text in texts:
        if (quantity := parse_quantity(text, decimal)) is None or (quantity.value and quantity.unit != usual):
            return Stray(text, not are_many and n_words > max(1, _RARE_WORDS * sum(numbers)))
    return None
