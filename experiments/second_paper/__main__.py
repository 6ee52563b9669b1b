"""Reproduces Tables a to f and Figures g to i of the review paper, and compares CHC's two classifiers.

python -m experiments.second_paper [--tables b c] [--datasets iris zoo] [--out results]
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from experiments.second_paper import figures, published, tables
from experiments.second_paper.protocol import INNER_FOLDS
from jaxfs.data.datasets import load_dataset

Published = Mapping[str, Sequence[float]]

CLOSE = 0.5  # A cell within this many percentage points counts as reproduced.
TABLES = ("a", "b", "c", "d", "e", "f", "chc")


def show(title: str, ours: pd.DataFrame, theirs: Published | None = None) -> None:
    """Print a table, with the paper's figures in brackets."""
    cells = {}
    for place, (label, column) in enumerate(ours.items()):
        style = ".0f" if column.dtype.kind == "i" else ".2f"
        cells[label] = [
            f"{value:{style}}" + (f" ({theirs[row][place]:{style}})" if theirs else "")
            for row, value in column.items()
        ]
    print(f"\n{title}\n{pd.DataFrame(cells, ours.index).to_string(col_space=16)}", flush=True)


def show_reproduction(title: str, ours: pd.DataFrame, theirs: Published) -> None:
    """Print a table whose protocol is known, and the cells that miss the paper's."""
    show(f"{title}; percent correct over {tables.REPEATS} x 10 folds", ours, theirs)
    gaps = (ours - np.array([theirs[row] for row in ours.index])).stack()
    misses = gaps[gaps.abs() > CLOSE]
    print(f"{len(gaps) - len(misses)} of {len(gaps)} cells are within {CLOSE} points of the paper's.")
    for (name, label), gap in misses.items():
        print(f"  {name}, {label}: {gap:+.2f}")


def show_chc(title: str, ours: pd.DataFrame) -> None:
    show(title, pd.concat([ours, ours.mean().to_frame("mean").T]))
    lead = (ours["EDT, CHC"] - ours["C4.5, CHC"]).round(6)
    print(
        f"After CHC, EDT is ahead on {(lead > 0).sum()} data sets and C4.5 on {(lead < 0).sum()}; "
        f"Wilcoxon signed-rank p = {wilcoxon(lead).pvalue if lead.any() else 1:.2g}."
    )


def save(figure: Figure, letter: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(path := folder / f"figure-{letter}.png", dpi=150)
    print(f"Figure {letter}: {path}", flush=True)


def run(chosen: Sequence[str], names: Sequence[str], max_rows: int, trials: int, folder: Path) -> None:
    wrapping = f"{INNER_FOLDS} inner folds of at most {max_rows:,} rows; percent correct over 10 folds"
    print("The paper's figures are in brackets.")
    if "a" in chosen:
        show("Table a: the data sets", tables.table_a(names), published.TABLE_A)
    if "b" in chosen:
        show_reproduction("Table b: all features", tables.table_b(names), published.TABLE_B)
    if "c" in chosen:
        show_reproduction("Table c: CFS", tables.table_c(names), published.TABLE_C)
    if "d" in chosen:
        percents, seconds = tables.table_d(names, max_rows)
        show(f"Table d: best-first wrapper on {wrapping}", percents, published.TABLE_D)
        print("The paper's protocol is unknown, so its figures need not match.")
        save(figures.selection_times(seconds, max_rows), "g", folder)
    if "e" in chosen:
        show("Table e: iris; percent correct over 10 folds", tables.table_e(), published.TABLE_E)
        for letter, part in (("h", "sepal"), ("i", "petal")):
            save(figures.iris_scatter(letter, part, *load_dataset("iris")), letter, folder)
    if "f" in chosen:
        results, seconds = tables.table_f()
        show("Table f: soybean; percent correct, and the tree on all rows", results, published.TABLE_F)
        show("Seconds to select and fit; the paper used another machine", seconds, published.TABLE_F_SECONDS)
    if "chc" in chosen:
        show_chc(f"CHC, {trials:,} trials on {wrapping}", tables.chc_comparison(names, max_rows, trials))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.second_paper", description=__doc__)
    names = list(published.TABLE_A)
    parser.add_argument(
        "--tables", nargs="+", choices=TABLES, default=TABLES, help="d draws Figure g; e draws h and i"
    )
    parser.add_argument(
        "--datasets", nargs="+", choices=names, default=names, help="tables e and f ignore this"
    )
    parser.add_argument("--search-rows", type=int, default=1500, help="the most rows that a wrapper sees")
    parser.add_argument("--trials", type=int, default=1000, help="CHC's budget in each fold")
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args(arguments)
    if options.search_rows < INNER_FOLDS:
        parser.error(f"--search-rows must be at least {INNER_FOLDS}, a row for each inner fold")
    if options.trials < 1:
        parser.error("--trials must be at least 1")
    try:
        run(options.tables, options.datasets, options.search_rows, options.trials, options.out)
    except OSError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
