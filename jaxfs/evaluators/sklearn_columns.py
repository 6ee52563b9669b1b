"""Lets a model that lists columns of the table work on any subset of them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

# The options by which CatBoost, LightGBM and scikit-learn's gradient boosting learn the kinds of columns.
_LISTING_OPTIONS = (
    "cat_features",
    "text_features",
    "embedding_features",
    "categorical_feature",
    "categorical_features",
)


@dataclass(frozen=True)
class ColumnList:
    """Called with a subset, it returns those of the listed columns that the subset holds.

    Attributes:
        by_position: Whether the model listed positions, and so must be told positions in the subset.
        is_scalar: Whether it named one column without a list, for a transformer of one-dimensional input.
    """

    labels: tuple[Hashable, ...]
    by_position: bool
    is_scalar: bool

    def __call__(self, subset: pd.DataFrame) -> Any:
        places = {label: place for place, label in enumerate(subset.columns)}
        held = [places[label] if self.by_position else label for label in self.labels if label in places]
        return held[0] if self.is_scalar and held else held


def adapt_column_lists(model: Any, labels: pd.Index) -> dict[str, ColumnList]:
    """Make each ``ColumnTransformer`` in the model follow the subset, in place.

    Returns:
        The other options that list columns, by their ``set_params`` names. Each fit must set them.
    """
    options = {}
    for prefix, part, sees_table in _parts(model, "", sees_table=True):
        owner = type(part).__name__
        if isinstance(part, ColumnTransformer):
            part.transformers = [
                (
                    name,
                    step,
                    columns if _fits_any(columns) else _column_list(owner, columns, labels, sees_table),
                )
                for name, step, columns in part.transformers
            ]
        for name, columns in part.get_params(deep=False).items():
            if name in _LISTING_OPTIONS and np.ndim(columns) == 1:
                options[prefix + name] = _column_list(f"{owner}'s {name}", columns, labels, sees_table)
    return options


def _parts(model: Any, prefix: str, sees_table: bool) -> Iterator[tuple[str, Any, bool]]:
    """The model and each estimator inside it, with whether its input is still the table's own columns."""
    yield prefix, model, sees_table
    for name, part in model.get_params().items():
        if "__" not in name and hasattr(part, "get_params") and not isinstance(part, type):
            is_fed = isinstance(model, ColumnTransformer) or (
                isinstance(model, Pipeline) and part is not model[0]
            )
            yield from _parts(part, f"{prefix}{name}__", sees_table and not is_fed)


def _fits_any(columns: Any) -> bool:
    return callable(columns) or (isinstance(columns, slice) and columns == slice(None))


def _column_list(owner: str, columns: Any, labels: pd.Index, sees_table: bool) -> ColumnList:
    """Read names, positions, a slice of either or a boolean mask."""
    is_slice = isinstance(columns, slice)
    keys = [columns.start, columns.stop] if is_slice else np.ravel(columns).tolist()
    by_position = bool(keys) and not any(isinstance(key, str) for key in keys)
    problem = f"{owner} lists columns by their positions in an earlier step's output, which vary by subset"
    if sees_table or not by_position:
        table = pd.Series(range(len(labels)), labels)
        try:
            listed = (table.iloc if by_position else table.loc)[columns if is_slice else keys]
            return ColumnList(tuple(dict.fromkeys(listed.index)), by_position, np.isscalar(columns))
        except LookupError as error:
            problem = f"{owner} lists columns that the table lacks ({error})"
    raise ValueError(f"{problem}. List the table's own names, or pick columns with make_column_selector.")
