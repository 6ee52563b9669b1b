"""The plots. None uses pyplot, so drawing changes no global state."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from jaxfs._utils.text import metric_name
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.engine.result import Result
from jaxfs.report.drawing import BLUE, GREY, NARROW, ORANGE, axes, labelled, name_rows
from jaxfs.report.population import PopulationLog

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_NAMED, _MAX_RUNS = 40, 50
_MAX_LINEAR = 25  # A longer range of sizes gets a logarithmic axis.


def plot_curve(assessment: Assessment, ax: "Axes | None" = None) -> "Figure":
    """Plot the held-out score against the number of features, to show what a smaller subset would cost.

    It marks the selected subsets at their mean size, and a dotted line marks the score of all features. Unlike
    those of ``plot_trade_off``, these scores come from rows that had no part in choosing the features.

    Args:
        assessment: What ``assess`` returned.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib figure. A notebook displays it, and its ``savefig`` writes it to a file.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> assessment = jaxfs.assess(jaxfs.FeatureSelector("forward", "knn"), X, y, cv=3, model="linear")
        >>> figure = jaxfs.plot_curve(assessment)
    """
    ax, curve, size = axes(ax, width=NARROW), assessment.curve, assessment.size
    sizes, scores, errors = curve.index.to_numpy(), curve["score"], curve["standard_error"]
    ax.plot(sizes, scores, ".-", color=BLUE, linewidth=1)
    band = scores - errors, scores + errors
    ax.fill_between(sizes, *band, color=BLUE, alpha=0.13, linewidth=0, label="± one standard error")
    ax.scatter(size, assessment.score, s=55, color=ORANGE, zorder=3, label="selected")
    if np.isfinite(assessment.baseline_score):
        ax.axhline(assessment.baseline_score, color=GREY, linestyle=":", label=SCORES["baseline_score"])
    _scale_sizes(ax, sizes.min(initial=round(size)), sizes.max(initial=round(size)))
    ax.legend(
        frameon=False,
        loc="lower center",
        bbox_to_anchor=(0.45, 1),
        ncols=3,
        fontsize="small",
        columnspacing=1,
    )
    return labelled(ax, "features kept", f"held-out {metric_name(assessment.scoring)}")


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
    ax, history = axes(ax), result.history
    others = history[(history["run"] < _MAX_RUNS) & (history["run"] != result.best_run)]
    for place, (_, run) in enumerate(others.groupby("run")):
        label = None if place else "other runs"
        ax.step(run["trials"], run["score"], where="post", color=GREY, linewidth=0.8, alpha=0.6, label=label)
    best = history[history["run"] == result.best_run]
    ax.step(best["trials"], best["score"], "-o", where="post", markevery=[-1], color=BLUE, label="best run")
    if len(others):
        ax.legend(frameon=False, loc="lower right")
    ax.set_xlim(left=0)
    ax.locator_params("x", integer=True)
    return labelled(ax, "trials", _optimistic(result))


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
    ax, points = axes(ax), result.trade_off
    totals, scores, errors = points.index.to_numpy(), points["score"], points["standard_error"]
    by_size = points.index.name == "size"
    ax.plot(totals, scores, ".-", color=BLUE, linewidth=1, label=f"best at each {points.index.name}")
    if errors.notna().any():
        band = scores - errors, scores + errors
        ax.fill_between(totals, *band, color=BLUE, alpha=0.13, linewidth=0, label="± one standard error")
    for mark, label, style in (
        ("selected", "selected", {"marker": "o", "s": 55, "color": ORANGE}),
        ("smallest", "smallest within one error", {"marker": "s", "s": 130, "fc": "none", "ec": "black"}),
    ):
        total = totals[points[mark]][0]
        ax.scatter(total, scores[total], zorder=3, label=f"{label}: {total:,g}", **cast(Any, style))
    if by_size:
        _scale_sizes(ax, totals[0], totals[-1])
    ax.legend(frameon=False, loc="best", fontsize="small")
    return labelled(ax, "features kept" if by_size else "cost", _optimistic(result))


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
    ax = axes(ax, len(shown))
    ax.barh(range(len(shown)), shares[shown], color=BLUE)
    name_rows(ax, (source.feature_names[index] for index in shown))
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    title = f"{n_chosen:,} of {len(shares):,} features ever chosen, {(shares == 1).sum():,} every time"
    ax.set_title(title + f" (top {len(shown)} shown)" * (len(shown) < n_chosen), fontsize="medium")
    choosers = "folds" if isinstance(source, Assessment) else "runs"
    return labelled(ax, f"share of the {len(source.masks)} {choosers} that chose it")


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
    ax = axes(ax, len(order) if named else _MAX_NAMED // 2)
    rows = np.arange(len(order) + 1) + (-0.5 if named else 0.5)
    columns = np.append(generations[0] - 1, generations)
    image = ax.pcolormesh(columns, rows, shares[order], cmap="Blues", vmin=0, vmax=1, rasterized=True)
    ax.axhline(rows[n_selected], color=ORANGE)
    title = f"{len(order):,} of {len(shares):,} features held; {n_selected:,} selected, above the line"
    ax.set_title(title, fontsize="medium")
    if named:
        name_rows(ax, (result.feature_names[index] for index in order))
    else:
        # On a linear axis a few selected rows among thousands would vanish.
        ax.set(yscale="log" if 10 * n_selected < len(order) else "linear", ylim=(rows[-1], rows[0]))
        ax.yaxis.set_major_formatter("{x:,g}")
    ax.locator_params("x", integer=True)
    ax.figure.colorbar(image, ax=ax, label="share", format="{x:.0%}")
    return labelled(ax, "generation", "" if named else "features, by rank")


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
    ax = axes(ax, 2 * len(comparison))
    for row, (label, method) in enumerate(comparison.iterrows()):
        colour = GREY if label == SCORES["baseline_score"] else BLUE
        ax.errorbar(method["score"], row, xerr=np.nan_to_num(method["standard_error"]), fmt="o", color=colour)
        if colour == GREY:
            ax.axvline(method["score"], color=GREY, linestyle=":", zorder=0)
    name_rows(ax, comparison.index)
    ax.locator_params("x", nbins=5)  # Scores in a target's units can make long labels.
    sizes = ax.secondary_yaxis("right")
    sizes.set_ticks(range(len(comparison)), [f"{round(size, 1):,g} kept" for size in comparison["size"]])
    sizes.tick_params(length=0, labelsize="small")
    return labelled(
        ax, f"held-out {metric_name(comparison.attrs.get('scoring', 'score'))} ± one standard error"
    )


def _scale_sizes(ax: "Axes", smallest: float, largest: float) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    if largest > _MAX_LINEAR and largest > 10 * smallest > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if largest < 500 * smallest else (1,)))
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.locator_params("x", integer=True, min_n_ticks=1)


def _optimistic(result: Result) -> str:
    return f"{metric_name(result.scoring)} (optimistic)"
