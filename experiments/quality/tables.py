"""Runs the selectors on every split, and lays their held-out scores out as Markdown."""

import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from experiments.quality.methods import BASELINE, DEFAULT, EVERYTHING, METHODS, PEER_SECONDS, PEERS, Mask
from experiments.quality.splits import HELD_OUT, TUNING, Split

_PARTS = {"tuning sets": TUNING, "sets held apart": HELD_OUT, "all sets": TUNING + HELD_OUT}
# A data set is named if the default scores below all features by this many points plus two standard errors.
_ALLOWED_LOSS = 2


def measure(names: Sequence[str], n_splits: int, n_peer_splits: int, n_jobs: int) -> pd.DataFrame:
    """A row for each data set, split and method."""
    jobs = (
        delayed(measure_split)(name, seed, METHODS | PEERS if seed < n_peer_splits else METHODS)
        for name in names
        for seed in range(n_splits)
    )
    return pd.concat(Parallel(n_jobs)(jobs), ignore_index=True)


def measure_split(name: str, seed: int, methods: dict[str, Callable[[Split, int], Mask]]) -> pd.DataFrame:
    split, rows = Split.draw(name, seed), []
    # The peers warn of constant columns and tiny classes.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for method, select in methods.items():
            mask = select(split, seed)
            scores = split.neighbour_accuracy(mask), split.forest_accuracy(mask), 100 * mask.mean()
            rows.append((name, seed, method, *scores))
    return pd.DataFrame(rows, columns=["set", "split", "method", "neighbours", "forest", "kept"])


def report(rows: pd.DataFrame) -> Iterator[str]:
    yield "Each cell: 5-NN accuracy / forest accuracy / features kept, in percent.\n"
    yield from _table(rows, list(METHODS), by_set=True)
    yield ""
    for part, names in _PARTS.items():
        if (own := rows[rows["set"].isin(names)]).size:
            gains = (_gain(own, BASELINE, column) for column in ("neighbours", "forest", "kept"))
            neighbours, forest, kept = (f"{mean:+.2f} ± {error:.2f}" for mean, error in gains)
            yield f"- Default less {BASELINE}, {part}: 5-NN {neighbours}, forest {forest}, kept {kept}."
    gains_by_set = {name: _gain(own, EVERYTHING, "neighbours") for name, own in rows.groupby("set")}
    worst = min(gains_by_set, key=lambda name: gains_by_set[name][0])
    failed = [name for name, (mean, error) in gains_by_set.items() if mean < -_ALLOWED_LOSS - 2 * error]
    yield (
        f"- Default less {EVERYTHING}, 5-NN: worst on {worst}, {gains_by_set[worst][0]:+.2f} ± "
        f"{gains_by_set[worst][1]:.2f}. Lower by over {_ALLOWED_LOSS} points plus two standard errors on: "
        f"{', '.join(map(str, failed)) or 'none'}."
    )
    if n_peer_splits := rows[rows["method"].isin(PEERS)]["split"].nunique():
        yield f"\nOn the first {n_peer_splits} splits, with each peer capped at {PEER_SECONDS} s of CPU time:\n"
        yield from _table(rows[rows["split"] < n_peer_splits], [*PEERS, BASELINE, DEFAULT], by_set=False)


def _table(rows: pd.DataFrame, methods: list[str], by_set: bool) -> Iterator[str]:
    yield f"| | {' | '.join(methods)} |\n|---|{'--:|' * len(methods)}"
    for part, names in _PARTS.items():
        lines = {name: (name,) for name in names if by_set and part != "all sets"} | {f"**{part}**": names}
        for title, members in lines.items():
            if (own := rows[rows["set"].isin(members)]).size:
                means = own.groupby("method")[["neighbours", "forest", "kept"]].mean().loc[methods]
                yield f"| {title} | {' | '.join(f'{a:.1f} / {b:.1f} / {c:.0f}' for a, b, c in means.to_numpy())} |"


def _gain(rows: pd.DataFrame, baseline: str, column: str) -> tuple[float, float]:
    """The default's mean gain over the sets, and its standard error over paired splits."""
    wide = rows.pivot(index=["set", "split"], columns="method", values=column)
    gains = (wide[DEFAULT] - wide[baseline]).groupby("set")
    return gains.mean().mean(), np.sqrt(np.square(gains.sem()).sum()) / gains.ngroups
