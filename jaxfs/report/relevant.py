"""The report of ``jaxfs relevant``: a page, and a table of every feature's q-value."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxfs._utils.text import escaped
from jaxfs.relevant.result import RelevantFeatures
from jaxfs.report.cards import cards, fact
from jaxfs.report.columns import Columns
from jaxfs.report.drawing import BLUE, NARROW, ORANGE, axes, labelled
from jaxfs.report.folder import write_files
from jaxfs.report.markup import collapsed, document, grid, names, note, plot, tag
from jaxfs.report.notices import Notices

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Q_VALUE = "q\N{NON-BREAKING HYPHEN}value"
_MAX_MEMBERS, _N_NEAR_MISSES = 3, 5
_MAX_PLOTTED_RATE = 0.5


def write_relevant(folder: Path, result: RelevantFeatures, X: Any, y: Any, title: str, summary: str) -> Path:
    """Write the report, and return the page's path."""

    def render() -> str:
        firsts = np.isin(np.arange(len(result.q_values)), [members[0] for members in result.found])
        columns = Columns.of(X, y, result.feature_names, firsts, result.task)
        return document(title, result.headline, _body(result, columns))

    return write_files(folder, render, {"q-values": result.table.reset_index()}, summary)


def _body(result: RelevantFeatures, columns: Columns) -> Iterator[str]:
    found, notices = result.found, Notices.of(result.notices)
    yield tag("p", f"The target is {columns.target_name!r}, in {result.sample}. {columns.description}")
    yield from notices.alerts()
    yield tag("p", result.explanation, "verdict")
    if found:
        yield tag("h2", "The features that were found")
        yield note(
            "The strongest come first. A q-value is the lowest false discovery rate at which one is listed."
        )
        guide = [
            "Features that were tested as one are strongly correlated, and the plot shows the first of them.",
            "A feature shows alone, or only when others are taken into account.",
            "Its use by trees is how often, in random halves of the rows, boosted trees gained more from it than from "
            "any shuffled column. That is low where other features carry the same signal.",
        ]
        facts = {int(members[0]): list(_facts(result, members)) for members in found}
        yield from cards(facts, result.feature_names, columns, guide)
    near = result.ranked_clusters[len(found) : len(found) + _N_NEAR_MISSES]
    if near := [members for members in near if result.q_values[members[0]] < 1]:
        yield tag("h2", "The closest of the rest")
        yield note("These are not findings. Chance alone may explain them.")
        rows = (f"<td>{_listed(result, each)}</td>{tag('td', _q_value(result, each))}" for each in near)
        yield grid(["features", _Q_VALUE], rows)
    if result.q_values.min() < _MAX_PLOTTED_RATE:
        caption = "A higher rate lists more features, and more of them are wrong. Choose the rate before you see this."
        yield plot("The list at other rates", caption, _plot_list_sizes(result))
    yield from notices.sections()
    yield tag("h2", "Methods")
    yield tag("p", result.methods, "methods")


def _facts(result: RelevantFeatures, members: Int[np.ndarray, " members"]) -> Iterator[str]:
    """The figures of a cluster, whose first member stands for it."""
    yield fact(_Q_VALUE, _q_value(result, members))
    yield fact("Shows", "alone" if result.shows_alone[members[0]] else "with others")
    yield fact("Used by trees", f"{result.frequencies[members[0]]:.0%}")
    if len(members) > 1:
        yield f"<div>Tested as one with {_listed(result, members[1:])}</div>"


def _q_value(result: RelevantFeatures, members: Int[np.ndarray, " members"]) -> str:
    return f"{result.q_values[members[0]]:#.3g}"


def _listed(result: RelevantFeatures, members: Int[np.ndarray, " members"]) -> str:
    listed = [result.feature_names[each] for each in members]
    rest = listed[_MAX_MEMBERS:]
    return escaped(listed[:_MAX_MEMBERS]) + collapsed(f"and {len(rest):,} more", names(rest)) * bool(rest)


def _plot_list_sizes(result: RelevantFeatures) -> "Figure":
    ax, ascending = axes(None, 8, NARROW), np.sort(result.q_values)
    rates = np.unique([0, *ascending[ascending < _MAX_PLOTTED_RATE], _MAX_PLOTTED_RATE])
    sizes = np.searchsorted(ascending, rates, "right")
    ax.step(rates, sizes, where="post", color=BLUE, clip_on=False)
    chosen = result.fdr, result.support.sum()
    ax.plot(*chosen, "o", color=ORANGE, clip_on=False)
    ax.annotate("this list", chosen, (0, 7), textcoords="offset points", ha="center", color=ORANGE)
    ax.set(xlim=(0, _MAX_PLOTTED_RATE), ylim=(0, 1.1 * max(sizes[-1], 1)))
    ax.locator_params("y", integer=True)
    return labelled(ax, "false discovery rate", "features listed")
