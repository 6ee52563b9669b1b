"""Shows users' text as text: none of their control characters or markup takes effect."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

# MathJax would set a name such as $a$ as a formula in a notebook.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
_MAX_NAMES = 200
_MIN_FIXED = 1e-4


def printable(line: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)


def listed(names: Sequence[object], most: int = 8) -> str:
    """The first few, quoted, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def score_text(score: float) -> str:
    """With four decimals, or with an exponent if those would all be zero, as for a scorer of tiny values."""
    return f"{score:.3e}" if 0 < abs(score) < _MIN_FIXED else f"{score:.4f}"


def with_error(score: float, error: float) -> str:
    return score_text(score) + ("" if math.isnan(error) else f" ± {score_text(error)}")


def escaped(value: Any) -> str:
    """A value as HTML: a fraction with four decimals, NaN as nothing, and a long list of names cut short."""
    if isinstance(value, float):
        return "" if math.isnan(value) else score_text(value)
    if isinstance(value, list):
        n_hidden = len(value) - _MAX_NAMES
        return ", ".join(map(escaped, value[:_MAX_NAMES])) + f" and {n_hidden:,} more" * (n_hidden > 0)
    return html.escape(printable(str(value)))


def html_facts(facts: Iterable[tuple[str, Any]]) -> str:
    """A table with a row for each label and its value."""
    left = 'style="text-align: left"'
    rows = (
        f"<tr><th {left}>{escaped(label)}</th><td {left}>{escaped(value)}</td></tr>" for label, value in facts
    )
    return f'<table class="{_NO_MATHS}">{"".join(rows)}</table>'
