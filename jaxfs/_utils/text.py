"""Formats names and scores for display, escaping any control characters or markup in users' text."""

import html
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Without these classes, a notebook would show a name such as $a$ as a formula.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
_MAX_NAMES = 200
_ERRORS = {
    "neg_mean_squared_error": "MSE",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_absolute_error": "MAE",
}
_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "f1_macro": "macro F1",
    "matthews_corrcoef": "Matthews' correlation",
    "neg_log_loss": "negated log loss",
    "neg_brier_score": "negated Brier score",
}
_MIN_WITHOUT_EXPONENT, _MAX_WITHOUT_EXPONENT = 1e-4, 1e9


def printable(line: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)


def listed(names: Sequence[object], limit: int = 8) -> str:
    """Quote the first few names, and say how many more there are."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + rest


def for_task(task: str) -> str:
    """The words that a heading gains if the target was taken for numbers."""
    return " for regression" * (task == "regression")


def metric_words(scoring: str) -> str:
    """A metric's name for a label. An error that is negated, so that higher is better, says so."""
    short = _ERRORS.get(scoring)
    return scoring if short is None else f"negated {short}"


def metric_name(scoring: str) -> str:
    """A metric's name as prose spells it, such as "balanced accuracy"."""
    return _NAMES.get(scoring) or metric_words(scoring).replace("_", " ")


def score_text(score: float, beside: float = math.nan) -> str:
    """Format a score with four decimals, or with as many as suit one that is far from 1, such as an error in euros.

    Args:
        beside: The score whose decimals to use, if this is a standard error, a gain or a cell of its table.
    """
    size = next((abs(each) for each in (beside, score) if 0 < abs(each) < math.inf), 1)
    if not _MIN_WITHOUT_EXPONENT <= size < _MAX_WITHOUT_EXPONENT:
        return f"{score:.3e}"
    exponent = math.floor(math.log10(size))
    decimals = 3 - exponent if exponent < -2 else min(4, max(0, 5 - exponent))
    return f"{score:z,.{decimals}f}"


def typical_score(scores: Iterable[float]) -> float:
    """The score whose decimals suit a table of these scores, which is the one of median size."""
    return statistics.median_high([abs(each) for each in scores if math.isfinite(each)] or [math.nan])


def with_error(score: float, error: float, beside: float | None = None) -> str:
    beside = score if beside is None else beside
    return score_text(score, beside) + ("" if math.isnan(error) else f" ± {score_text(error, beside)}")


def shortfalls_text(shortfalls: Mapping[str, float]) -> str:
    """Such as "trees 0.0078, linear 0.0000"."""
    return ", ".join(f"{family} {score_text(loss, 1)}" for family, loss in shortfalls.items())


def escaped(value: Any) -> str:
    """Format a value as HTML. A float is shown as a score, NaN is left blank, and a long list is cut short."""
    if isinstance(value, float):
        return "" if math.isnan(value) else score_text(value)
    if isinstance(value, list):
        n_hidden = len(value) - _MAX_NAMES
        return ", ".join(map(escaped, value[:_MAX_NAMES])) + f" and {n_hidden:,} more" * (n_hidden > 0)
    return html.escape(printable(str(value)))


def html_facts(facts: Iterable[tuple[str, Any]]) -> str:
    """Make an HTML table with a row for each label and its value."""
    left = 'style="text-align: left"'
    rows = (
        f"<tr><th {left}>{escaped(label)}</th><td {left}>{escaped(value)}</td></tr>" for label, value in facts
    )
    return f'<table class="{_NO_MATHS}">{"".join(rows)}</table>'
