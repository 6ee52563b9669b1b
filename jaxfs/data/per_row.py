"""Checks the arguments that hold one value for each row, such as the target, the groups and the weights."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped


def as_array(column: Any) -> Shaped[np.ndarray, "..."]:
    array = np.asarray(column)
    # NumPy would turn a NaN in a list of words into the word "nan".
    if array.dtype.kind == "U" and pd.isna(cells := np.asarray(column, dtype=object)).any():
        return cells
    return array


def one_per_row(name: str, column: Any, n_rows: int) -> Shaped[np.ndarray, " rows"]:
    """Check that an argument has one value for each row and none is missing, and return it as an array."""
    array = as_array(column)
    if isinstance(column, str):
        raise ValueError(f"{name} must hold one value a row. Pass the column itself, as in X[{column!r}].")
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value a row, but has shape {array.shape}.")
    if len(array) != n_rows:
        raise ValueError(f"{name} has {len(array)} values, but X has {n_rows} rows.")
    if (missing := pd.isna(array)).any():
        raise ValueError(
            f"{name} is missing (NaN) in {missing.sum()} of {n_rows} rows, first in row {missing.argmax()} "
            "(counting from 0). Drop those rows or fill them in."
        )
    return array


def check_weights(sample_weight: Any, n_rows: int) -> Float[np.ndarray, " rows"]:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = one_per_row("sample_weight", sample_weight, n_rows)
    try:
        weights = weights.astype(np.float64)
    except ValueError as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("sample_weight must be finite and not negative, and the weights not all zero.")
    return weights
