"""Keeps apart the class codes that would be equal as numbers, such as 250.0 and 250.00."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from jaxfs._utils.text import listed
from jaxfs.data.quantities import FEW_NUMBERS, Numbers
from jaxfs.data.readers.names import TARGET_NAMES, find_column, name_key
from jaxfs.data.readers.options import Column
from jaxfs.data.text_columns import TextColumn
from jaxfs.data.whole_numbers import are_mostly_distinct

_LEADING_ZERO = re.compile(r"0\d")
_SMALL = 100  # Whole numbers below this are counts or flags, so two spellings of one mean the same class.
_IF_NUMBERS = "If it holds quantities, pass task='regression'."


def class_columns(names: Sequence[str], target: Column | None) -> list[str]:
    """The columns that may become the target. Their cells must be read as text, to keep their spelling."""
    if target is None:
        return [name for name in names if name_key(name) in TARGET_NAMES]
    with suppress(ValueError):  # An unknown target is reported later, once the whole table is read.
        return [find_column(names, target, "target")]
    return []


def are_codes(column: TextColumn, numbers: Numbers, task: str, notices: list[str]) -> bool:
    """Whether the classes must keep their spelling, because as numbers they would merge or change.

    Raises:
        ValueError: Two spellings of a number may be two codes, or one class that two programs exported.
    """
    n_values = len(set(numbers.of_text.values()))
    if task == "auto" and are_mostly_distinct(n_values, sum(column.counts.values())):
        return False
    if numbers.censored:
        if task == "auto" and n_values > FEW_NUMBERS:
            notices.append(
                f"Read {column.name!r} as classes, since it has limits such as {numbers.censored[0]!r}. {_IF_NUMBERS}"
            )
        return True
    spellings = defaultdict(list)
    for text, value in numbers.of_text.items():
        spellings[value].append(text)
    hint = f" {_IF_NUMBERS}" * (task == "auto" and n_values > FEW_NUMBERS)
    if not (clashes := [texts for texts in spellings.values() if len(texts) > 1]):
        return any(2**53 <= abs(value) < float("inf") for value in spellings)
    name, example = column.name, listed(clashes[0])
    padded = [any(map(_LEADING_ZERO.match, texts)) for texts in clashes]
    if numbers.unit or (
        not any(padded) and all(value % 1 == 0 and abs(value) < _SMALL for value in spellings)
    ):
        notices.append(f"Read {example} in {name!r} as one class. If they differ, pass nominal=[{name!r}].")
        return False
    # Some programs add .0 to whole numbers or drop leading zeros, so these may still be one class.
    has_bare_form = all(any(re.fullmatch(r"[-+]?(0|[1-9]\d*)", text) for text in texts) for texts in clashes)
    if has_bare_form and all(value % 1 == 0 and abs(value) < 2**53 for value in spellings):
        raise ValueError(
            f"The target {name!r} has {example}, which may be one class or different codes. "
            f"Spell each class one way, or pass nominal=[{name!r}] to keep them apart.{hint}"
        )
    notices.append(f"Read the classes in {name!r} as codes, so that {example} stay apart.{hint}")
    return True
