"""Checks a user's ``y``, and encodes it as classes or as numbers."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped
from pandas.api.types import infer_dtype
from sklearn.utils import column_or_1d

from jaxfs._utils.options import check_choice
from jaxfs.data.limits import check_classes
from jaxfs.data.per_row import as_array, one_per_row
from jaxfs.data.schema import Schema
from jaxfs.data.targets import CLASSIFICATION, REGRESSION, TASKS, Classes, Numbers, Target
from jaxfs.data.whole_numbers import task_of_whole_numbers


def encode_target(
    y: Any, values: Float[np.ndarray, "rows features"], task: str, preferred: str | None
) -> Target:
    """Encode ``y`` for the task.

    Under ``task="auto"``, text, booleans and categories are classes, and fractions and durations are numbers.
    Whole numbers may be either.

    Args:
        values: The encoded features, which can show whether whole numbers have an order. They may be sparse.
        preferred: The task to take where ``y`` allows both, if a method or a stored run needs one.
    """
    check_choice("task", task, ("auto", *TASKS))
    if y is None:
        raise ValueError("jaxfs requires y to be passed, but the target y is None.")
    name, is_declared = target_name(y), isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    array = as_array(y)
    array = one_per_row(
        name, column_or_1d(array, warn=True) if array.shape[1:] == (1,) else array, values.shape[0]
    )
    if array.dtype == object and not is_declared:
        if infer_dtype(array) in ("mixed", "mixed-integer"):
            raise ValueError(f"Unknown label type: {name} mixes text and numbers. Convert it to one kind.")
        array = pd.Series(array).infer_objects().to_numpy()
    if array.dtype.kind == "f" and not is_declared and np.isinf(array).any():
        raise ValueError(
            f"Unknown label type: {name} holds infinity. Drop those rows, or give them a number."
        )

    if task == "auto":
        task = CLASSIFICATION if is_declared else _task_of(array, values, preferred, name)
    if task == REGRESSION:
        return Numbers(_as_numbers(array, name))
    if is_declared:
        declared = pd.Categorical(y)
        classes, labels = np.asarray(declared.categories), declared.codes
    else:
        classes, labels = np.unique(array, return_inverse=True)
    check_classes(name, len(classes))
    return Classes(labels.astype(np.int32), classes)


def target_name(y: Any) -> str:
    """How an error message refers to the target."""
    name = getattr(y, "name", None)
    return f"The target {name!r}" if name else "The target y"


def _task_of(
    array: Shaped[np.ndarray, " rows"],
    values: Float[np.ndarray, "rows features"],
    preferred: str | None,
    name: str,
) -> str:
    if array.dtype.kind in "iu" or (array.dtype.kind == "f" and not (array % 1).any()):
        return task_of_whole_numbers(array, values, preferred, name)
    if array.dtype.kind == "b":
        return preferred or CLASSIFICATION
    if array.dtype.kind == "m" or infer_dtype(array) == "decimal":
        return preferred or REGRESSION
    return REGRESSION if array.dtype.kind == "f" else CLASSIFICATION


def _as_numbers(array: Shaped[np.ndarray, " rows"], name: str) -> Float[np.ndarray, " rows"]:
    """Read the target as a feature would be read, so that numbers held as text and durations work too."""
    if array.dtype.kind in "biuf":
        return array.astype(float)
    frame = pd.DataFrame({"y": array})
    if (schema := Schema.of(frame)).n_levels[0]:
        raise ValueError(f"{name} holds text such as {str(array[0])!r}, but regression needs numbers.")
    return one_per_row(name, schema.encode(frame)[:, 0], len(array))
