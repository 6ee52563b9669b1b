"""The plots. None uses pyplot, so drawing changes no global state."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from jaxfs._utils.text import metric_words, printable
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.engine.result import Result
from jaxfs.report.population import PopulationLog

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY = "#1f66a8", "#d95f02", "#8c939b"
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_WIDTH, _HEIGHT, _ROW_HEIGHT, _MARGINS = 7.0, 3.6, 0.2, 1.1  # These are in inches.
_MAX_NAMED, _MAX_LETTERS, _MAX_RUNS = 40, 36, 50
_MAX_LINEAR = 60  # A longer range of sizes gets a logarithmic axis.


def plot_convergence(result: Result, ax: "Axes | None" = None) -> "Figure":
    """Plot the score of the best subset so far against the number of subsets scored, which are called trials.

    A curve that is still rising at its end suggests that more trials would help. The best run is in blue, and
    the others among the first 50 are in grey. The scores are the search's own, and so optimistic.

    Args:
        result: A fitted selector's ``result_``.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib figure. A notebook displays it, and its ``savefig`` writes it to a file.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = jaxfs.FeatureSelector("forward", "knn").fit(X, y).result_
        >>> figure = jaxfs.plot_convergence(result)
    """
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
    """Plot the best score that the search saw at each number of features, or at each cost if there are costs.

    It marks the selected subset, and the smallest one within a standard error of the best score.
    ``FeatureSelector.switch_to`` selects any other point. The scores are the search's own, and so optimistic.

    Args:
        result: A fitted selector's ``result_``.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib figure. A notebook displays it, and its ``savefig`` writes it to a file.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = jaxfs.FeatureSelector("forward", "knn").fit(X, y).result_
        >>> figure = jaxfs.plot_trade_off(result)
    """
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
    """Plot how often each feature was selected, for up to 40 of the most frequent.

    Args:
        source: An ``Assessment``, to count over its folds, or a ``Result``, to count over its runs. Folds are the
            better evidence, since runs on the same rows can agree on a feature that will not help on new ones.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib figure. A notebook displays it, and its ``savefig`` writes it to a file.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> assessment = jaxfs.assess(jaxfs.FeatureSelector("forward", "knn"), X, y, cv=3)
        >>> figure = jaxfs.plot_frequencies(assessment)
    """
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
    """Plot a heat map of the share of a search's subsets that held each feature, generation by generation.

    The selected features come first, and then the others from the most to the least common. Features that no
    subset held are left out. If there are more than 40 rows, they are not labelled.

    Args:
        log: The ``PopulationLog`` that was a callback of the search.
        result: The ``result_`` of the same fit.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib figure. A notebook displays it, and its ``savefig`` writes it to a file.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> log = jaxfs.PopulationLog()
        >>> selector = jaxfs.FeatureSelector("forward", "knn", callbacks=log).fit(X, y)
        >>> figure = jaxfs.plot_population(log, selector.result_)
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
    """Plot each method's held-out score with its standard error, and the number of features that it keeps.

    A dotted line marks the score of all features.

    Args:
        comparison: The table that ``compare`` returned.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib figure. A notebook displays it, and its ``savefig`` writes it to a file.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> comparison = jaxfs.compare(["forward:knn", "backward:knn"], X, y, cv=3)
        >>> figure = jaxfs.plot_comparison(comparison)
    """
    ax = _axes(ax, 2 * len(comparison))
    for row, (label, method) in enumerate(comparison.iterrows()):
        colour = _GREY if label == SCORES["baseline_score"] else _BLUE
        ax.errorbar(method["score"], row, xerr=np.nan_to_num(method["standard_error"]), fmt="o", color=colour)
        if colour == _GREY:
            ax.axvline(method["score"], color=_GREY, linestyle=":", zorder=0)
    _name_rows(ax, comparison.index)
    ax.locator_params("x", nbins=5)  # Scores in a target's units can make long labels.
    sizes = ax.secondary_yaxis("right")
    sizes.set_ticks(range(len(comparison)), [f"{round(size, 1):,g} kept" for size in comparison["size"]])
    sizes.tick_params(length=0, labelsize="small")
    return _labelled(
        ax, f"held-out {metric_words(comparison.attrs.get('scoring', 'score'))} ± one standard error"
    )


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
    return f"{metric_words(result.scoring).replace('_', ' ')} (optimistic)"


def _labelled(ax: "Axes", x_label: str, y_label: str = "") -> "Figure":
    ax.set_xlabel(x_label, **_AS_TEXT)
    ax.set_ylabel(y_label, **_AS_TEXT)
    return cast("Figure", ax.figure)
