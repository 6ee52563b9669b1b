"""A card for each feature, with its name, its plot against the target and a few facts."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from jaxfs._utils.text import escaped
from jaxfs.report.columns import Columns
from jaxfs.report.markup import collapsed, note, tag
from jaxfs.report.thumbnails import colour_key, legend, thumbnail

_MAX_OPEN = 12  # Further cards wait behind a link, so that the rest of the page stays within reach.


def cards(
    facts: Mapping[int, Sequence[str]], names: Sequence[str], columns: Columns | None, guide: Sequence[str]
) -> Iterator[str]:
    """The cards, in the order of ``facts``.

    Args:
        facts: The markup to show under each feature, by its position in the table.
        names: The names of all the table's features.
        columns: The table. Without it there are no plots.
        guide: Paragraphs of text that explain the facts.
    """
    key = [] if columns is None else [legend([columns.features[each] for each in facts], columns.target)]
    yield collapsed("How to read these", *key, *map(note, guide))
    if columns is not None:
        yield colour_key([columns.features[each] for each in facts], columns.target)
    made = [
        f"<section>{tag('h3', names[each])}{_plot(columns, each, names[each])}{''.join(own)}</section>"
        for each, own in facts.items()
    ]
    n_open = count_open(len(made))
    yield _grid(made[:n_open])
    if rest := made[n_open:]:
        yield collapsed(f"Show the other {len(rest):,}", _grid(rest))


def count_open(n_features: int) -> int:
    """How many features to show at first. A link is not worth hiding only a few behind."""
    return n_features if n_features <= 1.5 * _MAX_OPEN else _MAX_OPEN


def fact(label: str, value: str) -> str:
    return f"<p>{escaped(label)} {tag('strong', value)}</p>"


def _plot(columns: Columns | None, feature: int, name: str) -> str:
    if columns is None:
        return ""
    variable = columns.features[feature]
    share = np.isnan(variable.values).mean()
    missing = tag("p", f"{share:.0%} missing" if share >= 0.01 else "Under 1% missing")
    return thumbnail(variable, columns.target, name) + missing * bool(share)


def _grid(made: list[str]) -> str:
    return f'<div class="cards">{"".join(made)}</div>'
