"""Reproduces Guerra-Salcedo and Whitley's comparison of CHC and GENESIS: Tables 5 and 6, Figures 1 and 2.

python -m experiments.first_paper [--cloud FILE --target NAME] [--runs 30] [--seed 0] [--out results]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool
from matplotlib.figure import Figure
from scipy.stats import wilcoxon
from sklearn.model_selection import ShuffleSplit

import jaxfs
from jaxfs.data.datasets import load_dataset
from jaxfs.data.splits import Fold

SEARCHES = {"CHC": jaxfs.CHC, "GENESIS": jaxfs.GENESIS}
UNSCALED = jaxfs.EDT(scale="none")
COLUMNS = ["best run", "worst run", "mean", "test errors"]

# The paper's figures: errors and features of the best run, the worst run and the mean, then errors on unseen rows.
TABLE_5 = {"CHC": (55, 16, 90, 18, 66.3, 17.4, 240), "GENESIS": (56, 21, 97, 18, 72.3, 20.7, 242)}
TABLE_6 = {"CHC": (74, 99, 86, 93, 67.2, 96.4, 146.2), "GENESIS": (240, 103, 243, 99, 242.2, 105.2, 433.4)}


def draw_splits(
    n_rows: int, n_train: int, n_queries: int, n_runs: int, overlap: bool, seed: int = 0
) -> list[Fold]:
    """A split for each run. With ``overlap`` its two samples are drawn independently, so some rows are in both."""
    rng, splits = np.random.default_rng(seed), []
    for _ in range(n_runs):
        order = rng.permutation(n_rows)
        splits.append(
            Fold(order[:n_train], (rng.permutation(n_rows) if overlap else order[n_train:])[:n_queries])
        )
    return splits


def search(
    name: str, X: Any, y: Any, splits: list[Fold], evaluator: Any = UNSCALED, seed: int = 0
) -> jaxfs.Result:
    """One run of 15,000 trials on each split."""
    selector = jaxfs.FeatureSelector(
        SEARCHES[name](population=50, trials=15_000),
        evaluator,
        cv=jaxfs.PerRun([[split] for split in splits]),
        screen=False,
        scoring="accuracy",
        n_runs=len(splits),
        random_state=seed,
    )
    return selector.fit(X, y).result_


def count_errors(X: Any, y: Any, mask: Bool[np.ndarray, " features"], splits: list[Fold]) -> float:
    """The mean number of errors on splits with equally many queries."""
    return round((1 - jaxfs.score_subsets(X, y, mask, UNSCALED, splits)[0]) * len(splits[0].query), 6)


def errors_of(scores: pd.Series, splits: list[Fold]) -> pd.Series:
    return ((1 - scores) * len(splits[0].query)).round()


def compare(
    title: str,
    X: Any,
    y: Any,
    splits: list[Fold],
    tests: list[Fold],
    published: dict[str, Any],
    figure: Path,
    seed: int,
) -> None:
    """Print one table beside the paper's, and draw its figure."""
    results = {name: search(name, X, y, splits, seed=seed) for name in SEARCHES}
    errors = {name: errors_of(result.runs["score"], splits) for name, result in results.items()}
    rows = {}
    for name, result in results.items():
        sizes, best, worst = result.runs["size"], result.best_run, errors[name].idxmax()
        ours = (
            errors[name][best],
            sizes[best],
            errors[name][worst],
            sizes[worst],
            errors[name].mean(),
            sizes.mean(),
        )
        rows[name] = _cells(*ours, count_errors(X, y, result.support, tests))
        rows[f"{name}, the paper"] = _cells(*published[name])
    everything = np.ones(X.shape[1], bool)
    mean, test = (count_errors(X, y, everything, each) for each in (splits, tests))
    rows["all features"] = ["", "", _cell(mean, X.shape[1]), f"{test:.4g}"]

    print(
        f"\n{title}\nErrors (features) over {len(splits)} runs; the best run's subset is tested on unseen rows."
    )
    print(pd.DataFrame.from_dict(rows, orient="index", columns=COLUMNS).to_string())
    print("Standard errors of the means:", ", ".join(f"{errors[name].sem():.1f}" for name in SEARCHES))
    lead = errors["GENESIS"] - errors["CHC"]
    print(
        f"CHC makes {lead.mean():.1f} fewer errors: fewer in {(lead > 0).sum()} runs, more in {(lead < 0).sum()}; "
        f"Wilcoxon signed-rank p = {wilcoxon(lead).pvalue if lead.any() else 1:.2g}."
    )
    print(f"GENESIS stops after {results['GENESIS'].runs['trials'].mean():,.0f} trials on average.")
    _plot(title, results, splits).savefig(figure, dpi=150)
    print(f"Figure: {figure}", flush=True)


def _cell(errors: float, size: float) -> str:
    return f"{round(errors, 1):g} ({round(size, 1):g})"


def _cells(*figures: float) -> list[str]:
    return [*map(_cell, figures[:-1:2], figures[1::2]), f"{figures[-1]:.4g}"]


def _plot(title: str, results: dict[str, jaxfs.Result], splits: list[Fold]) -> Figure:
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.add_subplot(
        xlabel="trials (a dot marks where a run stopped)", ylabel="fewest errors so far"
    )
    axes.set_title(title, parse_math=False, fontsize=11)
    for (name, result), colour in zip(results.items(), ("tab:blue", "tab:orange"), strict=True):
        for which, run, style in (
            ("best", result.best_run, "-"),
            ("worst", result.runs["score"].idxmin(), "--"),
        ):
            history = result.history.query(f"run == {run}")
            errors = errors_of(history["score"], splits)
            axes.step(
                history["trials"], errors, style, where="post", color=colour, label=f"{name}, {which} run"
            )
            axes.plot(history["trials"].iloc[-1], errors.iloc[-1], "o", color=colour)
    axes.legend(frameon=False)
    return figure


def landsat() -> tuple[pd.DataFrame, pd.Series, Fold]:
    """Both files as one table, and the split between them."""
    (X, y), (X_test, y_test) = load_dataset("landsat-train"), load_dataset("landsat-test")
    given = Fold(*np.split(np.arange(len(y) + len(y_test)), [len(y)]))
    return pd.concat([X, X_test], ignore_index=True), pd.concat([y, y_test], ignore_index=True), given


def _landsat_table(options: argparse.Namespace, samples: str) -> None:
    X, y, given = landsat()
    splits = draw_splits(len(given.train), 400, 700, options.runs, samples == "overlapping", options.seed)
    figure = options.out / f"figure-1-{samples}.png"
    compare(f"Table 5: LandSat, {samples} samples", X, y, splits, [given], TABLE_5, figure, options.seed)


def _cloud_table(options: argparse.Namespace, X: pd.DataFrame, y: pd.Series) -> None:
    title = "Table 6: Cloud" if options.cloud else "Table 6's protocol on mfeat-factors, a stand-in for Cloud"
    tests = [Fold(*split) for split in ShuffleSplit(30, train_size=0.6, random_state=options.seed).split(X)]
    splits = draw_splits(len(y), 400, 500, options.runs, False, options.seed)
    compare(title, X, y, splits, tests, TABLE_6, options.out / "figure-2.png", options.seed)
    print(
        "Its test errors are the mean over 30 random 60/40 splits of all rows, some of which the search saw."
    )
    if not options.cloud:
        print("The paper's rows are for other data, and cannot be compared with these.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cloud", type=Path, help="Bankert's Cloud data, which is not public")
    parser.add_argument("--target", help="the Cloud file's class column")
    parser.add_argument("--only", choices=("overlapping", "disjoint", "cloud"), help="make only this table")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    # The file is read first, so that a mistake in it shows at once.
    cloud = jaxfs.read_table(options.cloud, options.target) if options.cloud else None
    if cloud is not None and len(cloud[1]) < 900:
        parser.error(f"Table 6's protocol draws 900 rows, and {options.cloud} has {len(cloud[1])}.")
    for table in [options.only] if options.only else ["overlapping", "disjoint", "cloud"]:
        if table == "cloud":
            _cloud_table(options, *(cloud or load_dataset("mfeat-factors")))
        else:
            _landsat_table(options, table)


if __name__ == "__main__":
    main()
