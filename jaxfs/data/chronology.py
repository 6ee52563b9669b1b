"""Folds that train on the past and predict what follows it."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxfs.data.dates import as_timestamps
from jaxfs.data.per_row import one_per_row
from jaxfs.data.splits import Fold


def order_in_time(time: Any, n_rows: int) -> Int[np.ndarray, " rows"]:
    """Each row's rank among the distinct times, which may be numbers, dates or ordered categories."""
    timestamps = pd.Series(one_per_row("time", time, n_rows)).infer_objects()
    if getattr(getattr(time, "dtype", None), "ordered", False):
        timestamps = pd.Series(pd.Categorical(time).codes)
    elif timestamps.dtype.kind not in "iufmM":
        try:
            timestamps = pd.Series(as_timestamps(timestamps.astype(str)))
        except ValueError as error:
            raise ValueError("time must hold numbers or dates, since text has no order in time.") from error
    return pd.factorize(timestamps, sort=True)[0]


def forward_folds(
    times: Int[np.ndarray, " rows"], n_folds: int, blocks: Int[np.ndarray, " rows"] | None = None
) -> list[Fold]:
    """Cut the rows into ``n_folds + 1`` periods, and predict each from those before it.

    Rows of one time stay in one period. No block, such as a group, lies on both sides of a fold. Either
    rule can leave fewer folds.
    """
    starts = np.unique(np.sort(times)[np.arange(1, n_folds + 1) * len(times) // (n_folds + 1)])
    periods, folds = np.searchsorted(starts, times, side="right"), []
    for period in range(1, len(starts) + 1):
        train, query = np.flatnonzero(periods < period), np.flatnonzero(periods == period)
        if blocks is not None:
            # If the same blocks recur through time, hold some out of training so that there are queries left.
            if np.isin(blocks[query], blocks[train]).mean() > 0.5:
                train = train[blocks[train] % n_folds != period - 1]
            query = query[~np.isin(blocks[query], blocks[train])]
        if len(train) and len(query):
            folds.append(Fold(train, query))
    if not folds:
        raise ValueError("time leaves no earlier rows to train on: it needs more distinct values.")
    return folds
