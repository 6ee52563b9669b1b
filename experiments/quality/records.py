"""Runs selectors on splits, and keeps a record of each run in a file, so that an experiment can be resumed.

The file has one JSON object on each line, and is only ever appended to, so several commands can share it.
"""

import json
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from experiments.quality.methods import METHODS
from experiments.quality.splits import MAX_TRAIN, Mask, Split

KEY = ["table", "split", "method"]
_MEASURES = ["lightgbm", "linear", "neighbours", "kept", "seconds", "features"]


def read(path: Path) -> pd.DataFrame:
    """The latest record of each table, split and method. ``features`` lists the subset's column numbers."""
    lines = path.read_text().splitlines() if path.exists() else []
    records = pd.DataFrame(map(json.loads, lines), columns=KEY + _MEASURES)
    return records.drop_duplicates(KEY, keep="last").dropna(subset="features")


def forget(path: Path, method: str) -> None:
    """Supersede all of a method's records with empty ones, so that its old and new results never mix."""
    records = read(path)
    _append(path, records.loc[records["method"] == method, KEY].to_dict("records"))


def complete(
    path: Path,
    tables: Sequence[str],
    n_splits: int,
    methods: Sequence[str],
    n_jobs: int,
    draw: Callable[[str, int], Split] = Split.draw,
) -> None:
    """Measure what the file lacks. Every table gets its first split before any gets its second."""
    done = set(read(path)[KEY].itertuples(index=False, name=None))
    jobs = (
        delayed(measure)(draw, table, seed, method)
        for seed, table, method in product(range(n_splits), tables, methods)
        if (table, seed, method) not in done
    )
    for record in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs):
        _append(path, [record])


def measure(draw: Callable[[str, int], Split], table: str, seed: int, method: str) -> dict[str, Any]:
    """Select on the split, and judge the subset."""
    split = draw(table, seed)
    with one_quiet_thread():
        mask, seconds = timed(METHODS[method], split, seed)
        neighbours = (
            split.neighbours(mask) if len(split.y) <= MAX_TRAIN else np.nan
        )  # They are slow on a tall table.
        scores = split.lightgbm(mask), split.linear(mask), neighbours
    values = table, seed, method, *scores, 100 * mask.mean(), seconds, np.flatnonzero(mask).tolist()
    return dict(zip(KEY + _MEASURES, values, strict=True))


def timed(method: Callable[[Split, int], Mask], split: Split, seed: int) -> tuple[Mask, float]:
    """The method's subset, and the CPU time that it took, with any compilation."""
    started = time.process_time()
    return method(split, seed), time.process_time() - started


@contextmanager
def one_quiet_thread() -> Iterator[None]:
    """Limit native code to one thread, and hide the peers' warnings of constant columns and tiny classes."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield


def _append(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with path.open("ab", buffering=0) as file:
        file.write("".join(f"{json.dumps(record)}\n" for record in records).encode())
