"""Lets a model that lists columns of the table work on any subset of them."""

import ast
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from jaxfs.evaluators.sklearn_compat import parts

# The options by which CatBoost, LightGBM and scikit-learn's gradient boosting learn the kinds of columns.
_LISTING_OPTIONS = (
    "cat_features",
    "text_features",
    "embedding_features",
    "categorical_feature",
    "categorical_features",
)
# The options of the same libraries and XGBoost that hold one value for each column.
_PER_COLUMN_OPTIONS = (
    "monotone_constraints",
    "monotone_constraint",
    "monotonic_cst",
    "feature_weights",
    "feature_contri",
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
)
# The options that put columns into groups, which cannot be narrowed to a subset.
_GROUPING_OPTIONS = "interaction_constraints", "interaction_cst"


@dataclass(frozen=True)
class ColumnList:
    """A model's list of columns. Calling it with a subset returns the listed columns that the subset holds.

    Attributes:
        by_position: Whether the model listed positions, and so must be told positions in the subset.
        is_scalar: Whether it named one column without a list, for a transformer of one-dimensional input.
    """

    labels: tuple[Hashable, ...]
    by_position: bool
    is_scalar: bool

    def __call__(self, subset: pd.DataFrame) -> Any:
        positions = {label: position for position, label in enumerate(subset.columns)}
        held = [
            positions[label] if self.by_position else label for label in self.labels if label in positions
        ]
        return held[0] if self.is_scalar and held else held

    def as_option(self, subset: pd.DataFrame) -> tuple[Hashable, ...]:
        return tuple(self(subset))


@dataclass(frozen=True)
class ColumnValues:
    """An option that holds a value for each column, such as its monotone constraint.

    Attributes:
        keys: The columns as the model's dict must name them, or ``None`` if it takes a value for every column.
        kind: The type that the values came in, since each library refuses some types that another takes.
    """

    by_label: Mapping[Hashable, Any]
    keys: ColumnList | None
    kind: type

    def as_option(self, subset: pd.DataFrame) -> Any:
        values = [value for label, value in self.by_label.items() if label in subset]
        if self.keys is not None:
            return dict(zip(self.keys(subset), values, strict=True))
        if self.kind is str:
            return f"({','.join(map(str, values))})"
        return tuple(values) if self.kind is tuple else values


def adapt_column_lists(
    model: Any, labels: pd.Index, aliases: Mapping[Hashable, str]
) -> dict[str, ColumnList | ColumnValues]:
    """Make each ``ColumnTransformer`` in the model follow the subset, by changing it in place.

    Args:
        aliases: The names by which the model will know the columns, if not by their labels.

    Returns:
        The other options that refer to columns, by their ``set_params`` names. Each fit must set them.
    """
    options: dict[str, ColumnList | ColumnValues] = {}
    names = pd.Series([aliases.get(label, label) for label in labels], labels, dtype=object)
    for prefix, part, sees_table in parts(model):
        owner = type(part).__name__
        if isinstance(part, ColumnTransformer):
            part.transformers = [
                (
                    name,
                    step,
                    columns if _is_generic(columns) else _column_list(owner, columns, names, sees_table),
                )
                for name, step, columns in part.transformers
            ]
        for name, value in part.get_params(deep=False).items():
            subject = f"{owner}'s {name}"
            if name in _LISTING_OPTIONS and np.ndim(value) == 1:
                options[prefix + name] = _column_list(subject, value, names, sees_table)
            elif name in _PER_COLUMN_OPTIONS and value is not None:
                if values := _column_values(subject, value, names, sees_table):
                    options[prefix + name] = values
            elif name in _GROUPING_OPTIONS and value not in (None, "pairwise", "no_interactions"):
                raise ValueError(f"{subject} cannot be narrowed to a subset. Leave it out while selecting.")
    return options


def _column_values(owner: str, values: Any, names: pd.Series, sees_table: bool) -> ColumnValues | None:
    """Read a dict by name or position, or a value for each column, which may be written as in "(1,0,-1)"."""
    if isinstance(values, Mapping):
        keys = _column_list(owner, list(values), names, sees_table)
        return ColumnValues(dict(zip(keys.labels, values.values(), strict=True)), keys, dict)
    if (kind := type(values)) is str:
        try:
            values = ast.literal_eval(values)
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"{owner} must be a list or a dict, to be narrowed to a subset.") from error
    if len(values := np.ravel(values).tolist()) == len(names):
        if not sees_table:
            raise ValueError(
                f"{owner} goes by positions in an earlier step's output, which vary by subset. "
                "Give the model the table directly, or leave the option out while selecting."
            )
        return ColumnValues(dict(zip(names, values, strict=True)), None, kind)
    if sees_table:
        raise ValueError(f"{owner} has {len(values)} values, but the table has {len(names)} columns.")
    # The values are for an earlier step's output of fixed width, such as principal components.
    return None


def _is_generic(columns: Any) -> bool:
    """Whether a choice of columns works on any subset as it is."""
    return callable(columns) or (isinstance(columns, slice) and columns == slice(None))


def _column_list(owner: str, columns: Any, names: pd.Series, sees_table: bool) -> ColumnList:
    """Read a list of columns, given as names, positions, a slice of either, or a boolean mask.

    Args:
        owner: What holds the list, for an error to name.
        names: The name by which the model knows each column, indexed by the column's label.
        sees_table: Whether the owner is given the table itself, and not an earlier step's output.
    """
    is_slice = isinstance(columns, slice)
    keys = [columns.start, columns.stop] if is_slice else np.ravel(columns).tolist()
    by_position = bool(keys) and not any(isinstance(key, str) for key in keys)
    problem = f"{owner} lists columns by their positions in an earlier step's output, which vary by subset"
    if sees_table or not by_position:
        try:
            listed = (names.iloc if by_position else names.loc)[columns if is_slice else keys]
            return ColumnList(tuple(dict.fromkeys(listed)), by_position, np.isscalar(columns))
        except LookupError as error:
            problem = f"{owner} lists columns that the table lacks ({error})"
    raise ValueError(f"{problem}. List the table's own names, or pick columns with make_column_selector.")
