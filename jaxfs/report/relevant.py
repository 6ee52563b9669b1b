"""The report of ``jaxfs relevant``: a page, and a table of every feature's q-value."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Int

from jaxfs._utils.text import escaped, for_task
from jaxfs.relevant.result import RelevantFeatures
from jaxfs.report.folder import write_files
from jaxfs.report.page import _collapsed, _names, _note, _section, _tag, document
from jaxfs.report.plots import _BLUE, _ORANGE, _axes, _labelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_ROWS, _MAX_MEMBERS, _N_NEAR_MISSES = 30, 5, 5
_MAX_PLOTTED_RATE = 0.5


def write_relevant(folder: Path, result: RelevantFeatures, target: str, title: str, summary: str) -> Path:
    """Write the report, and return the page's path."""
    tables = {"q-values": result.table.reset_index()}
    return write_files(
        folder, lambda: document(title, result.headline, [*_body(result, target)]), tables, summary
    )


def _body(result: RelevantFeatures, target: str) -> Iterator[str]:
    found = result.found
    yield _tag(
        "p", f"The target is {target!r}{for_task(result.task)}, in {result.sample}. {result.explanation}"
    )
    if found:
        yield _clusters(result, found[:_MAX_ROWS])
        if rest := found[_MAX_ROWS:]:
            yield _collapsed(f"and {sum(map(len, rest)):,} more features", _clusters(result, rest))
        yield _note(
            "The strongest come first. A q-value is the lowest false discovery rate at which a feature is listed. A "
            "feature shows alone, or only when others are taken into account. The last column is how often, in random "
            "halves of the rows, boosted trees gained more from it than from any shuffled column. That is low where "
            "other features carry the same signal."
        )
    near = result.ranked_clusters[len(found) : len(found) + _N_NEAR_MISSES]
    if near := [members for members in near if result.q_values[members[0]] < 1]:
        yield _tag("h2", "The closest of the rest")
        yield _note("These are not findings. Chance alone may explain them.")
        yield _clusters(result, near, n_figures=1)
    if result.q_values.min() < _MAX_PLOTTED_RATE:
        note = "A higher rate lists more features, and more of them are wrong. Choose the rate before you see this."
        yield _section("The list at other rates", note, _plot_list_sizes(result))
    if result.notices:
        yield _tag("h2", "Notices")
        yield f"<ul>{''.join(_tag('li', notice) for notice in result.notices)}</ul>"
    yield _tag("h2", "Methods")
    yield _tag("p", result.methods)


def _clusters(
    result: RelevantFeatures, clusters: list[Int[np.ndarray, " members"]], n_figures: int = 3
) -> str:
    """A table with a row for each cluster, and the first few of its figures."""
    labels = "features", "q\N{NON-BREAKING HYPHEN}value", "shows", "used by trees"
    rows = ["".join(_tag("th", label) for label in labels[: 1 + n_figures])]
    for members in clusters:
        names, first = [result.feature_names[each] for each in members], members[0]
        cell = escaped(names[:_MAX_MEMBERS])
        if rest := names[_MAX_MEMBERS:]:
            cell += _collapsed(f"and {len(rest):,} more", _names(rest))
        shows = "alone" if result.shows_alone[first] else "with others"
        figures = f"{result.q_values[first]:#.2g}", shows, f"{result.frequencies[first]:.0%}"
        rows.append(f"<td>{cell}</td>{''.join(_tag('td', each) for each in figures[:n_figures])}")
    return f'<div class="scrolls"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>'


def _plot_list_sizes(result: RelevantFeatures) -> "Figure":
    ax, ascending = _axes(None, 8), np.sort(result.q_values)
    rates = np.unique([0, *ascending[ascending < _MAX_PLOTTED_RATE], _MAX_PLOTTED_RATE])
    sizes = np.searchsorted(ascending, rates, "right")
    ax.step(rates, sizes, where="post", color=_BLUE, clip_on=False)
    chosen = result.fdr, result.support.sum()
    ax.plot(*chosen, "o", color=_ORANGE, clip_on=False)
    ax.annotate("this list", chosen, (0, 7), textcoords="offset points", ha="center", color=_ORANGE)
    ax.set(xlim=(0, _MAX_PLOTTED_RATE), ylim=(0, 1.1 * max(sizes[-1], 1)))
    ax.locator_params("y", integer=True)
    return _labelled(ax, "false discovery rate", "features listed")
