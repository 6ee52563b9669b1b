"""Finds the decimal mark of a text file or a sheet, or asks for it if a point may separate thousands."""

import re
from collections.abc import Sequence
from itertools import chain, zip_longest
from statistics import median

from jaxfs.data.quantities import parse_quantity
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.spelling import CURRENCY, find_decimal

_MISSING_CODE = re.compile(r"-?9+")
_ENDS_IN_ZERO = re.compile(r"\.\d\d0")


def find_decimal_mark(rows: Sequence[Sequence[str]], separator: str, options: ReadOptions) -> str:
    """The decimal mark in the options, or else the one that these first rows use.

    Raises:
        ValueError: A comma or a point may mark either decimals or thousands.
    """
    if options.decimal:
        return options.decimal
    decimal = find_decimal(chain.from_iterable(rows), separator, _value)
    if decimal == "," or separator == "," or not _may_all_be_thousands(rows):
        return decimal
    for column in rows if options.transpose else zip_longest(*rows, fillvalue=""):
        if example := _likely_thousands([cell for cell in column if cell not in options.missing]):
            raise ValueError(
                f"The point in {example!r} may mark decimals or thousands. "
                "Pass decimal=',' if it marks thousands, or else '.'."
            )
    return decimal


def _value(cell: str, decimal: str) -> float | None:
    quantity = parse_quantity(cell, decimal)
    return None if quantity is None else quantity.value


def _may_all_be_thousands(rows: Sequence[Sequence[str]]) -> bool:
    """Whether some numbers have points, and each point could separate thousands, unlike those of 0.125 or 1.5."""
    found = False
    for cell in chain.from_iterable(rows):
        if "." in cell and _value(cell, ".") is not None:
            if _value(cell, ",") is None:
                return False
            found = True
    return found


def _likely_thousands(cells: Sequence[str]) -> str | None:
    """A cell whose point probably separates thousands, or ``None`` if three decimals are plausible.

    Three decimals are implausible in money, beside whole numbers that would be far larger, and where some numbers
    end in a padding zero while others have no decimals.
    """
    pointed, whole = {}, []
    for cell in dict.fromkeys(cells):
        if not (value := _value(cell, ".")):
            continue
        if value != _value(cell, ","):
            pointed[cell] = abs(value)
        elif not _MISSING_CODE.fullmatch(cell):
            whole.append(abs(value))
    # Some styles write four digits without a separator, so only five show that the file uses none.
    if not pointed or max(whole, default=0) >= 10_000:
        return None
    example = next(iter(pointed))
    is_odd = whole and (max(whole) > 10 * median(pointed.values()) or any(map(_ENDS_IN_ZERO.search, pointed)))
    return example if is_odd or CURRENCY.search(example) else None
