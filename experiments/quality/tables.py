"""Turns records into each method's losses against all features, laid out as Markdown."""

from collections.abc import Iterator, Sequence

import pandas as pd

from experiments.quality.methods import BASELINE, EVERYTHING, METHODS
from experiments.quality.splits import CLASSES, HELD_OUT, NUMBERS, TABLES, TUNING

_JUDGES = ["lightgbm", "linear"]
LEGEND = (
    "Each cell: points lost by LightGBM / by the linear model / percent of the features kept / CPU seconds."
)


def losses(records: pd.DataFrame) -> pd.DataFrame:
    """For each table and method, the means over its splits. A mean gain counts as no loss."""
    is_whole = records["method"] == EVERYTHING
    paired = records[~is_whole].merge(records[is_whole], on=["table", "split"], suffixes=("", "_all"))
    lost = paired.assign(**{judge: paired[f"{judge}_all"] - paired[judge] for judge in _JUDGES})
    groups = lost.groupby(["table", "method"])
    return groups[[*_JUDGES, "kept", "seconds"]].mean().clip(lower=0).assign(splits=groups.size())


def report(records: pd.DataFrame) -> Iterator[str]:
    yield from by_table(records, TABLES)
    lost = losses(records)
    for task, names in {"Classes": CLASSES, "Numbers": NUMBERS}.items():
        for part, members in {"all": TABLES, "tuned": TUNING, "held-out": HELD_OUT}.items():
            if len(own := lost[lost.index.isin(set(names) & set(members), level="table")]):
                yield from _means(f"{task}, {part} tables", own)


def by_table(records: pd.DataFrame, tables: Sequence[str]) -> Iterator[str]:
    lost, whole = losses(records), records[records["method"] == EVERYTHING]
    methods = [method for method in METHODS if method in lost.index.unique("method")]
    cells = {
        key: f"{row.lightgbm:.2f} / {row.linear:.2f} / {row.kept:.0f} / {row.seconds:.1f}"
        for key, row in lost.iterrows()
    }
    yield f"{LEGEND}\n"
    yield from markdown_header("table", "all features score", *methods)
    for table in tables:
        if len(own := whole[whole["table"] == table]):
            scores = " / ".join(f"{score:.1f}" for score in own[_JUDGES].mean())
            yield markdown_row(table, scores, *(cells.get((table, method), "") for method in methods))


def _means(title: str, lost: pd.DataFrame) -> Iterator[str]:
    """The means over the tables. They say how many tables and splits they cover, since a run may be unfinished."""
    yield ""
    yield from markdown_header(
        title,
        "LightGBM loses (worst)",
        "linear loses (worst)",
        "kept",
        "of RFECV's",
        "seconds",
        "tables x splits",
    )
    by_method = {method: own.droplevel("method") for method, own in lost.groupby("method")}
    for method in filter(by_method.__contains__, METHODS):
        own = by_method[method]
        baseline = by_method.get(BASELINE, own[:0])["kept"].reindex(own.index).mean(skipna=False)
        yield markdown_row(
            method,
            *(f"{own[judge].mean():.2f} ({own[judge].max():.1f})" for judge in _JUDGES),
            f"{own['kept'].mean():.0f}%",
            "" if pd.isna(baseline) else f"{own['kept'].mean() / baseline:.2f}",
            f"{own['seconds'].mean():.1f}",
            f"{len(own)} x {own['splits'].mean():.3g}",
        )


def markdown_header(*titles: str) -> Iterator[str]:
    yield markdown_row(*titles)
    yield f"|---|{'--:|' * (len(titles) - 1)}"


def markdown_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
