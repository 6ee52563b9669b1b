"""The plots. Each draws on ``ax``, or else on a new figure that pyplot does not know of, and returns the figure."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from jaxfs._utils.text import printable
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.engine.result import Result
from jaxfs.report.population import PopulationLog

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY = "#1f66a8", "#d95f02", "#8c939b"
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_WIDTH, _HEIGHT, _ROW_HEIGHT, _MARGINS = 7.0, 3.6, 0.2, 1.1  # inches
_MAX_NAMED, _MAX_LETTERS, _MAX_RUNS = 40, 36, 50
_MAX_LINEAR = 60  # a longer range of sizes gets a logarithmic axis


def plot_convergence(result: Result, ax: "Axes | None" = None) -> "Figure":
    """The score of the best subset so far against trials: the best run, over the first 50 in grey."""
    ax, history = _axes(ax), result.history
    others = history[(history["run"] < _MAX_RUNS) & (history["run"] != result.best_run)]
    for place, (_, run) in enumerate(others.groupby("run")):
        label = None if place else "other runs"
        ax.step(run["trials"], run["score"], where="post", color=_GREY, linewidth=0.8, alpha=0.6, label=label)
    best = history[history["run"] == result.best_run]
    ax.step(best["trials"], best["score"], "-o", where="post", markevery=[-1], color=_BLUE, label="best run")
    if len(others):
        ax.legend(frameon=False, loc="lower right")
    ax.set_xlim(left=0)
    ax.locator_params("x", integer=True)
    return _labelled(ax, "trials", _optimistic(result))


def plot_trade_off(result: Result, ax: "Axes | None" = None) -> "Figure":
    """The best score that the search saw at each size, or at each cost if there are costs."""
    ax, points = _axes(ax), result.trade_off
    totals, scores, errors = points.index.to_numpy(), points["score"], points["standard_error"]
    by_size = points.index.name == "size"
    ax.plot(totals, scores, ".-", color=_BLUE, linewidth=1, label=f"best at each {points.index.name}")
    if errors.notna().any():
        band = scores - errors, scores + errors
        ax.fill_between(totals, *band, color=_BLUE, alpha=0.13, linewidth=0, label="± one standard error")
    for mark, label, style in (
        ("selected", "selected", {"marker": "o", "s": 55, "color": _ORANGE}),
        ("smallest", "smallest within one error", {"marker": "s", "s": 130, "fc": "none", "ec": "black"}),
    ):
        total = totals[points[mark]][0]
        ax.scatter(total, scores[total], zorder=3, label=f"{label}: {total:,g}", **cast(Any, style))
    if by_size and totals[-1] > _MAX_LINEAR and totals[-1] > 10 * totals[0] > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,g}")
    elif by_size:
        ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.legend(frameon=False, loc="best", fontsize="small")
    return _labelled(ax, "features kept" if by_size else "cost", _optimistic(result))


def plot_frequencies(source: Assessment | Result, ax: "Axes | None" = None) -> "Figure":
    """How often each feature was chosen, by an assessment's folds or a result's runs. It shows the top 40."""
    shares = source.masks.mean(axis=0)
    n_chosen, order = int(np.count_nonzero(shares)), np.argsort(-shares, kind="stable")
    shown = order[: min(n_chosen, _MAX_NAMED)]
    ax = _axes(ax, len(shown))
    ax.barh(range(len(shown)), shares[shown], color=_BLUE)
    _name_rows(ax, (source.feature_names[index] for index in shown))
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    title = f"{n_chosen:,} of {len(shares):,} features ever chosen, {(shares == 1).sum():,} every time"
    ax.set_title(title + f" (top {len(shown)} shown)" * (len(shown) < n_chosen), fontsize="medium")
    choosers = "folds" if isinstance(source, Assessment) else "runs"
    return _labelled(ax, f"share of the {len(source.masks)} {choosers} that chose it")


def plot_population(log: PopulationLog, result: Result, ax: "Axes | None" = None) -> "Figure":
    """Each feature's share of the population over time. The selected features come first, then the most held.

    Features that were never held are left out, and beyond 40 the rows are not named.
    """
    table = log.shares
    if table.empty or table.shape[1] != len(result.support):
        raise ValueError("The log did not watch this search. Fit with FeatureSelector(callbacks=log).")
    shares, generations = table.to_numpy().T, table.index.to_numpy()
    order = np.lexsort((-shares.mean(axis=1), ~result.support))
    order = order[(result.support | shares.any(axis=1))[order]]
    named, n_selected = len(order) <= _MAX_NAMED, len(result.selected)
    ax = _axes(ax, len(order) if named else _MAX_NAMED // 2)
    rows = np.arange(len(order) + 1) + (-0.5 if named else 0.5)
    columns = np.append(generations[0] - 1, generations)
    image = ax.pcolormesh(columns, rows, shares[order], cmap="Blues", vmin=0, vmax=1, rasterized=True)
    ax.axhline(rows[n_selected], color=_ORANGE)
    title = f"{len(order):,} of {len(shares):,} features held; {n_selected:,} selected, above the line"
    ax.set_title(title, fontsize="medium")
    if named:
        _name_rows(ax, (result.feature_names[index] for index in order))
    else:
        # On a linear axis a few selected rows among thousands would vanish.
        ax.set(yscale="log" if 10 * n_selected < len(order) else "linear", ylim=(rows[-1], rows[0]))
        ax.yaxis.set_major_formatter("{x:,g}")
    ax.locator_params("x", integer=True)
    ax.figure.colorbar(image, ax=ax, label="share", format="{x:.0%}")
    return _labelled(ax, "generation", "" if named else "features, by rank")


def plot_comparison(comparison: pd.DataFrame, ax: "Axes | None" = None) -> "Figure":
    """The held-out score and the size of each method in the table that ``compare`` returns."""
    ax = _axes(ax, 2 * len(comparison))
    for row, (label, method) in enumerate(comparison.iterrows()):
        colour = _GREY if label == SCORES["baseline_score"] else _BLUE
        ax.errorbar(method["score"], row, xerr=np.nan_to_num(method["standard_error"]), fmt="o", color=colour)
        if colour == _GREY:
            ax.axvline(method["score"], color=_GREY, linestyle=":", zorder=0)
    _name_rows(ax, comparison.index)
    sizes = ax.secondary_yaxis("right")
    sizes.set_ticks(range(len(comparison)), [f"{round(size, 1):,g} kept" for size in comparison["size"]])
    sizes.tick_params(length=0, labelsize="small")
    return _labelled(ax, f"held-out {comparison.attrs.get('scoring', 'score')} ± one standard error")


def _axes(ax: "Axes | None", n_rows: int | None = None) -> "Axes":
    if ax is not None:
        return ax
    from jaxfs.report.picture import Picture

    height = _HEIGHT if n_rows is None else _MARGINS + _ROW_HEIGHT * max(n_rows, 4)
    ax = Picture(figsize=(_WIDTH, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _name_rows(ax: "Axes", names: Iterable[Any]) -> None:
    """Label the rows from the top down. A long name loses its middle, since names often differ at the end."""
    labels, half = [printable(str(name)) for name in names], _MAX_LETTERS // 2
    labels = [each if len(each) <= _MAX_LETTERS else f"{each[:half]}…{each[-half:]}" for each in labels]
    ax.set_yticks(range(len(labels)), labels, fontsize="small", **_AS_TEXT)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def _optimistic(result: Result) -> str:
    return f"{result.scoring.replace('_', ' ')} (optimistic)"


def _labelled(ax: "Axes", across: str, up: str = "") -> "Figure":
    ax.set_xlabel(across, **_AS_TEXT)
    ax.set_ylabel(up, **_AS_TEXT)
    return cast("Figure", ax.figure)
