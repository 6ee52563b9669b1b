"""Draws Figures g to i."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

MARKERS = "os^"


def selection_times(seconds: pd.DataFrame, max_rows: int) -> Figure:
    """Figure g, for every data set that was run: the paper's text does not name its three."""
    seconds = seconds.loc[seconds.sum(axis=1).sort_values().index]
    figure = Figure(figsize=(7.5, 1.8 + 0.25 * len(seconds)), layout="constrained")
    axes = figure.add_subplot(
        title="Figure g: wrapper selection time",
        xlabel=f"seconds for one best-first search on at most {max_rows:,} rows (median of the folds)",
        xscale="log",
    )
    for label, marker in zip(seconds, MARKERS, strict=True):
        axes.plot(seconds[label], seconds.index, marker, label=label, alpha=0.8)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.grid(color="0.9")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def iris_scatter(letter: str, part: str, X: pd.DataFrame, y: pd.Series) -> Figure:
    """The species by the length and width of a part of the flower, ``"sepal"`` or ``"petal"``."""
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.add_subplot(
        title=f"Figure {letter}: iris by its {part}s",
        xlabel=f"{part} length (cm)",
        ylabel=f"{part} width (cm)",
    )
    for (species, rows), marker in zip(X.groupby(y, observed=True), MARKERS, strict=True):
        axes.plot(rows[f"{part}length"], rows[f"{part}width"], marker, label=species, alpha=0.6)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
