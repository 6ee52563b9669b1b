"""Sets aside the columns of a file that are no features."""

from typing import Any

import numpy as np
import pandas as pd

from jaxfs.data.numbering import ROW_NUMBER_NAME

_MANY_LEVELS = 20


def tidy_features(
    frame: pd.DataFrame, kept: set[str], aside: dict[str, str], is_arff: bool, notices: list[str]
) -> None:
    """Drop the columns that are no features, and turn dates into numbers."""
    for name, dtype, n_known in zip(frame.columns.tolist(), frame.dtypes, frame.count(), strict=True):
        if name not in kept and (
            reason := aside.get(name) or (not is_arff and _reason_to_set_aside(frame, name, dtype, n_known))
        ):
            notices.append(f"Set aside column {name!r}, which {reason}.")
            del frame[name]
        elif dtype.kind == "M":
            notices.append(f"Turned the dates in column {name!r} into days since 1970.")
            moments = pd.to_datetime(frame[name], utc=True).to_numpy("datetime64[us]")
            frame[name] = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _reason_to_set_aside(frame: pd.DataFrame, name: str, dtype: Any, n_known: int) -> str | None:
    """Fetches the column only if its dtype or name calls for it, since a wide table has thousands."""
    if n_known == 0:
        return "is empty"
    if isinstance(dtype, pd.CategoricalDtype):
        n_levels = frame[name].nunique()
        if n_levels == n_known >= _MANY_LEVELS // 2 or (n_levels > _MANY_LEVELS and 2 * n_levels > n_known):
            return f"holds row names or free text ({n_levels:,} different values in {n_known:,})"
    elif dtype.kind in "iuf" and n_known >= _MANY_LEVELS // 2:
        # A nameless column may be a measurement, unless it counts up.
        counts_up = name == "x0" and frame[name].is_monotonic_increasing
        if (
            (counts_up or ROW_NUMBER_NAME.fullmatch(name))
            and (frame[name] % 1 == 0).all()
            and frame[name].is_unique
        ):
            return "numbers the rows"
    return None
