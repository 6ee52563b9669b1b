"""Sets aside the columns of a file that are not features."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from jaxfs.data.dataset import Dataset
from jaxfs.data.readers.target import holds_numbers
from jaxfs.data.repeated_ids import Verdict, has_id_name, id_verdict
from jaxfs.data.row_order import ROW_NUMBER_NAME, dates_mark_batches
from jaxfs.data.sparse_columns import count_known, densified
from jaxfs.data.targets import REGRESSION, Classes, Numbers, Target
from jaxfs.data.whole_numbers import MAX_FEW_VALUES, task_of_whole_numbers

_MANY_LEVELS = 20
_COMPARED_COLUMNS = 64


def tidy_features(
    frame: pd.DataFrame,
    y: pd.Series,
    task: str,
    kept: set[str],
    aside: dict[str, str],
    is_arff: bool,
    notices: list[str],
) -> None:
    """Drop the columns that are not features, and turn dates into numbers, in place.

    Repeated ids stay, since screening needs them to keep related rows together, and then sets them aside.
    """
    target = _as_target(frame, y, task)
    for name, dtype, n_known in zip(frame.columns.tolist(), frame.dtypes, count_known(frame), strict=True):
        reason = aside.get(name) or (not is_arff and _reason_to_set_aside(frame, name, dtype, n_known))
        if dtype.kind == "M":
            timestamps = pd.to_datetime(frame[name], utc=True).to_numpy("datetime64[us]")
            frame[name] = days = (timestamps - np.datetime64(0, "us")) / np.timedelta64(1, "D")
            # Screening will see plain numbers, so its rule for dates is applied here.
            if not reason and dates_mark_batches(days, target):
                change = "the target drifts" if target.task == REGRESSION else "the classes come in batches"
                reason = f"holds dates along which {change}. To use it, name it in keep"
        if reason and name not in kept and not _holds_repeated_ids(frame, name, target):
            notices.append(f"Set aside column {name!r}, which {reason}.")
            del frame[name]
        elif dtype.kind == "M":
            notices.append(f"Turned the dates in column {name!r} into days since 1970.")


def _as_target(frame: pd.DataFrame, y: pd.Series, task: str) -> Target:
    """The target as a selector is likely to take it. Whole numbers that stay unclear count as classes."""
    if task == "auto" and y.dtype.kind in "iu" and y.nunique() > MAX_FEW_VALUES:
        numbers = _first_numbers(frame).select_dtypes(exclude="timedelta")
        values = numbers.to_numpy(float, na_value=np.nan) if numbers.shape[1] else np.zeros((len(y), 1))
        with suppress(ValueError):
            task = task_of_whole_numbers(y.to_numpy(), values, None, str(y.name))
    if holds_numbers(y, task):
        return Numbers(y.to_numpy(float))
    labels, classes = pd.factorize(y)
    return Classes(labels, np.asarray(classes))


def _first_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    numbers = densified(frame.iloc[:, :_COMPARED_COLUMNS]).select_dtypes("number")
    return numbers.replace([np.inf, -np.inf], np.nan)


def _holds_repeated_ids(frame: pd.DataFrame, name: str, target: Target) -> bool:
    is_code = frame[name].dtype == "category" or has_id_name(name)
    if not is_code or frame[name].dropna().is_unique or not np.ptp(target.numbers()):
        return False
    columns = pd.concat([frame[name], _first_numbers(frame).drop(columns=name, errors="ignore")], axis=1)
    dataset = Dataset.of(columns, target.numbers(), task=target.task)
    return id_verdict(dataset, 0, np.arange(len(frame)), is_used=False) is Verdict.ID


def _reason_to_set_aside(frame: pd.DataFrame, name: str, dtype: Any, n_known: int) -> str | None:
    """Why the column is not a feature, if it is not.

    Its cells are read only if its dtype or name calls for it, since a wide table has thousands of columns.
    """
    if n_known == 0:
        return "is empty"
    if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
        n_levels = frame[name].nunique()
        if n_levels == n_known >= _MANY_LEVELS // 2 or (n_levels > _MANY_LEVELS and 2 * n_levels > n_known):
            return f"holds row names or free text ({n_levels:,} different values in {n_known:,})"
    elif (
        dtype.kind in "iuf"
        and n_known >= _MANY_LEVELS // 2
        and (name == "x0" or ROW_NUMBER_NAME.fullmatch(name))
    ):
        column = densified(frame[[name]])[name]
        # A nameless column may be a measurement, unless it counts up.
        if (name != "x0" or column.is_monotonic_increasing) and (column % 1 == 0).all() and column.is_unique:
            return "numbers the rows"
    return None
