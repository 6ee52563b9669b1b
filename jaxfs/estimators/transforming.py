"""Takes the selected columns out of a table, without changing a value."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from sklearn import get_config

_LARGE = 2.0**53  # From this size on, float64 cannot hold every integer.


def output_format(transformer: Any) -> str:
    """What ``transform`` should return: ``"default"`` for an array, ``"pandas"`` or ``"polars"``.

    scikit-learn has no public way to read what ``set_output`` chose, so this reads its private attribute. Without
    it a mixed table would pass through an array, and lose its dtypes.
    """
    chosen = getattr(transformer, "_sklearn_output_config", {}).get("transform")
    return chosen or get_config()["transform_output"]


def check_labels(X: Any, fitted: tuple[Hashable, ...] | None) -> None:
    """Refuse a frame whose labels are not those of ``fit``. scikit-learn checks only labels that are text."""
    if fitted is not None and isinstance(X, pd.DataFrame):
        for place, (now, before) in enumerate(zip(X.columns.tolist(), fitted, strict=True)):
            if str(now) != str(before) and now != before:
                raise ValueError(
                    f"Column {place} (counting from 0) is labelled {now!r}, but was {before!r} in fit. "
                    "Pass the same columns in the same order."
                )


def with_exact_dtypes(table: pd.DataFrame, X: Any) -> pd.DataFrame:
    """Give each column of ``table``, a part of ``as_frame(X)``, a dtype that holds its values in ``X`` exactly."""
    if isinstance(X, pd.DataFrame):
        return table
    columns = {}
    for name, cells in table.items():
        column = cells.infer_objects()
        if _is_large(values := column.to_numpy()).any():
            if hasattr(X, "to_pandas"):  # Arrow turns integers into floats if any is missing.
                cells = X[name].to_pandas(integer_object_nulls=True)
            column = cells if _loses_digits(values, cells) else column
        columns[name] = column
    return pd.DataFrame(columns)


def as_array(table: pd.DataFrame) -> Shaped[np.ndarray, "rows features"]:
    """An array of the columns' common dtype, or of objects if that would round an integer."""
    categorical = table.select_dtypes("category")
    # pandas would cast a missing category to an integer, if the other cells are integers.
    array = (table.astype(object) if categorical.isna().any(axis=None) else table).to_numpy()
    return table.astype(object).to_numpy() if _loses_digits(array, table) else array


def _loses_digits(array: Shaped[np.ndarray, "*shape"], source: pd.DataFrame | pd.Series) -> bool:
    """Whether making the array turned one of its source's large integers into a float."""
    large = _is_large(array)
    return bool(large.any()) and any(
        isinstance(cell, Integral) for cell in source.astype(object).to_numpy()[large]
    )


def _is_large(array: Shaped[np.ndarray, "*shape"]) -> Bool[np.ndarray, "*shape"]:
    return abs(array) >= np.float64(_LARGE) if array.dtype.kind == "f" else np.zeros(array.shape, bool)
