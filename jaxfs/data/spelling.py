"""How numbers and missing values are written."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# These are read as missing, but could name a class: North America, a null result.
AMBIGUOUS = frozenset({"na", "null"})
# In a column of words these can be real answers, as in "pain: none".
MISSING_AMONG_NUMBERS = MISSING.union(
    {"none", "nil", "missing", "unknown", "nd", "n.d."}, {".", "-", "--", "\u2013", "\u2014"}
)
CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD")


def _number_pattern(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands} '\u2019]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:e[+-]?\d+)?|inf|infinity)")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN_NUMBER = {mark: re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?") for mark in ".,"}
_ACCOUNTANTS_MINUS = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")


def tidy(text: str) -> str:
    """Strip padding, and normalise spaces and accents."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").rstrip("\0").strip()


def parse_number(text: str, decimal: str) -> float | None:
    """Parse a number that has this decimal mark and may have thousands separators.

    Return ``None`` if it is not one.
    """
    if _PLAIN_NUMBER[decimal].fullmatch(text):  # Most numbers are plain, and this is several times faster.
        return float(text.replace(",", "."))
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-")
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^\w+\-{decimal}]", "", text).replace(",", "."))


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def is_word(text: str) -> bool:
    """Whether the text is neither a number nor a missing value."""
    return text.strip().lower() not in MISSING_AMONG_NUMBERS and not is_number(text)


def missing_words_among_numbers(columns: Iterable[Sequence[str]]) -> set[str]:
    """The ambiguous words, such as NA, that occur in numeric columns, where they can only mean missing."""
    found: set[str] = set()
    for cells in columns:
        words = {cell for cell in cells if cell.lower() in AMBIGUOUS} - found
        if words and sum(map(is_number, cells)) > sum(map(is_word, cells)):
            found |= words
    return found


def find_decimal(
    cells: Iterable[str], separator: str, parse: Callable[[str, str], float | None] = parse_number
) -> str:
    """Infer the decimal mark from the cells.

    A cell such as 1,234 is ambiguous, unless it is money, where the comma separates thousands.
    """
    marked = {cell for cell in cells if "," in cell or "." in cell}
    if not any("," in cell or cell.count(".") > 1 for cell in marked):
        return "."
    readings = {cell: (parse(cell, "."), parse(cell, ",")) for cell in marked}
    points = sum(point is not None and comma is None for point, comma in readings.values())
    commas = sum(comma is not None and point is None for point, comma in readings.values())
    if points or commas:
        return "," if commas > points else "."
    ambiguous = [
        cell
        for cell, (point, comma) in readings.items()
        if "," in cell and point != comma and not CURRENCY.search(cell)
    ]
    if ambiguous and separator != ",":
        raise ValueError(
            f"The comma in {min(ambiguous)!r} may mark decimals or thousands. Pass decimal=',' or '.'."
        )
    return "."
