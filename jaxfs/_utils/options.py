"""Checks of users' options, with messages that name the option."""

import difflib
import math
from collections.abc import Collection
from numbers import Integral, Real

_MAX_LISTED = 20


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices, and suggest the closest."""
    if isinstance(value, str) and value in choices:
        return
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(value).lower(), spellings, n=1)
    hint = f" Did you mean {spellings[close[0]]!r}?" if close else ""
    listed = f": choose from {', '.join(choices)}" if len(choices) <= _MAX_LISTED else ""
    raise ValueError(f"Unknown {option} {value!r}{listed}.{hint}")


def check_flag(option: str, value: object) -> None:
    """Refuse anything but True or False: any text would count as true."""
    if value not in (True, False):
        raise ValueError(f"{option} must be True or False, not {value!r}.")


def check_count(option: str, value: object, low: int, high: int = 2**30) -> None:
    """Refuse anything but a whole number from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{option} must be a whole number from {low} to {high:,}, not {value!r}.")


def check_number(option: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a finite number from ``low`` to ``high``."""
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        raise ValueError(f"{option} must be a finite number from {low:g} to {high:g}, not {value!r}.")
