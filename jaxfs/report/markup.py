"""The pieces of HTML that every report is made of. Each escapes the text that it is given, but not the markup."""

import base64
import math
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, cast

import pandas as pd

from jaxfs import __version__
from jaxfs._utils.text import escaped, score_text, typical_score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_DPI = 180  # This keeps the plots sharp on high-resolution screens.
_PIXELS_PER_INCH = 105


def document(title: str, headline: str, body: Iterable[str]) -> str:
    """A whole page around these pieces of markup."""
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            tag("title", f"{title}: {headline}"),
            f"<style>\n{files('jaxfs.report').joinpath('page.css').read_text()}</style>\n</head>\n<body>",
            note(title),
            tag("h1", headline),
            *body,
            f"<footer>{note(f'Made by jaxfs {__version__}.')}</footer>",
            "</body>\n</html>\n",
        ]
    )


def tag(name: str, text: object, style: str = "") -> str:
    """An element that holds this text, with ``style`` as its CSS class."""
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{escaped(text)}</{name}>"


def note(text: str) -> str:
    return tag("p", text, "note")


def collapsed(label: str, *markup: str) -> str:
    return f"<details>{tag('summary', label)}{''.join(markup)}</details>"


def bullets(heading: str, sentences: Sequence[str]) -> Iterator[str]:
    """A section that lists these sentences, or nothing if there are none."""
    if sentences:
        yield tag("h2", heading)
        yield f"<ul>{''.join(tag('li', each) for each in sentences)}</ul>"


def names(listed: Iterable[str]) -> str:
    return f'<ul class="names">{"".join(tag("li", name) for name in listed)}</ul>'


def plot(title: str, caption: str, figure: "Figure", heading: str = "h2") -> str:
    """A heading, a caption and a figure, which the page holds as a PNG."""
    from jaxfs.report.picture import as_png

    source = f"data:image/png;base64,{base64.b64encode(as_png(figure, _DPI)).decode()}"
    image = (
        f'<img alt="{escaped(title)}" width="{figure.get_figwidth() * _PIXELS_PER_INCH:.0f}" src="{source}">'
    )
    return "\n".join([tag(heading, title), note(caption), image])


def grid(labels: Iterable[str], rows: Iterable[str]) -> str:
    """A table with these headings, each of whose rows is the markup of its cells."""
    head = "".join(tag("th", label) for label in labels)
    return f'<div class="scrolls"><table><tr>{"</tr><tr>".join([head, *rows])}</tr></table></div>'


def table(frame: pd.DataFrame, scores: str = "score") -> str:
    """A DataFrame as a table, whose floats have the decimals that suit the column ``scores``."""
    beside = typical_score(frame[scores])

    def as_cell(value: object) -> str:
        is_score = isinstance(value, float) and not math.isnan(value)
        return tag("td", score_text(cast(float, value), beside) if is_score else value)

    labels = (label.replace("_", " ") for label in (frame.index.name or "", *frame.columns))
    return grid(labels, ("".join(map(as_cell, row)) for row in frame.itertuples()))
