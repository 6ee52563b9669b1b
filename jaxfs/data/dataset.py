"""A checked, encoded classification table: what every evaluator is given."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from pandas.api.types import infer_dtype
from sklearn.utils import column_or_1d

from jaxfs.data.limits import check_classes, check_table
from jaxfs.data.schema import Schema, as_frame

_MANY_CLASSES = 20


@dataclass(frozen=True)
class Dataset:
    """Rows with their classes, weights and groups.

    Attributes:
        values: Numbers as given, nominal values as codes, and NaN where a value is missing.
        labels: Each row's index into ``classes``.
        classes: In the order that settles tied votes: as a categorical target declares them (some may
            never occur), and otherwise sorted.
        weights: Ones unless the user gave weights. A weight of 2 counts as the row written twice.
        groups: Codes of the groups that no fold or neighbour may cross.
        frame: The table with its own dtypes, for models that encode it themselves.
        related: The groups, joined wherever screening found rows of one observation in several.
    """

    schema: Schema
    values: Float[np.ndarray, "rows features"]
    labels: Int[np.ndarray, " rows"]
    classes: Shaped[np.ndarray, " classes"]
    weights: Float[np.ndarray, " rows"]
    groups: Int[np.ndarray, " rows"] | None
    frame: pd.DataFrame
    related: Int[np.ndarray, " rows"] | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        excluded: Callable[[pd.Index], Container[int]] | None = None,
    ) -> Self:
        """Check and encode a user's arguments.

        Args:
            excluded: Given the column labels, it returns the positions of the columns that are no features.
        """
        check_table(X)
        frame = as_frame(X)
        labels, classes = _encode_target(y, len(frame))
        check_classes(_target_name(y), len(classes))
        schema = Schema.of(frame, excluded(frame.columns) if excluded else ())
        frame = schema.retype(frame)
        values = schema.encode(frame)
        weights = _check_weights(sample_weight, len(frame))
        if len(present := np.unique(labels[weights > 0])) < 2:
            raise ValueError(
                f"{_target_name(y)} has only one class ({classes.tolist()[present[0]]!r}): "
                "there is nothing to tell apart."
            )
        if groups is not None:
            groups = pd.factorize(one_per_row("groups", groups, len(frame)), sort=True)[0]
        return cls(schema, values, labels, classes, weights, groups, frame)

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def blocks(self) -> Int[np.ndarray, " rows"] | None:
        """Codes of the sets of rows that no fold or neighbour may cross, or ``None`` if each row is its own."""
        return self.groups if self.related is None else self.related

    @property
    def targets(self) -> Shaped[np.ndarray, " rows"]:
        """Each row's class for scikit-learn, or its label where that could not read it, as with intervals."""
        is_readable = self.classes.dtype.kind in "biuUS" or infer_dtype(self.classes) == "string"
        return self.classes[self.labels] if is_readable else self.labels

    @property
    def class_weights(self) -> Float[np.ndarray, " classes"]:
        """The total weight of each class."""
        return np.bincount(self.labels, self.weights, self.n_classes)

    def counted(self) -> Self:
        """The rows that have weight, with weights that can be read as counts.

        Weights whose mean is below 1 are scaled up to it. Ones that sum to 1 would otherwise make the table a
        single row, in which no split or difference is significant.
        """
        dataset = self if self.weights.all() else self.take(np.flatnonzero(self.weights))
        mean = dataset.weights.mean()
        return dataset if mean >= 1 else replace(dataset, weights=dataset.weights / mean)

    def take(self, rows: Int[np.ndarray, " taken"]) -> Self:
        """The given rows, under the same schema and classes."""
        return type(self)(
            self.schema,
            self.values[rows],
            self.labels[rows],
            self.classes,
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.frame.iloc[rows],
            None if self.related is None else self.related[rows],
        )

    def take_columns(self, features: Int[np.ndarray, " taken"]) -> Self:
        """The given columns of all rows."""
        return replace(
            self,
            schema=self.schema.take(features),
            values=self.values[:, features],
            frame=self.frame.iloc[:, features],
        )


def _target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return f"The target {name!r}" if name else "The target y"


def _as_array(column: Any) -> Shaped[np.ndarray, "..."]:
    array = np.asarray(column)
    # NumPy would turn a NaN in a list of words into the word "nan".
    if array.dtype.kind == "U" and pd.isna(cells := np.asarray(column, dtype=object)).any():
        return cells
    return array


def one_per_row(name: str, column: Any, n_rows: int) -> Shaped[np.ndarray, " rows"]:
    array = _as_array(column)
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


def _encode_target(y: Any, n_rows: int) -> tuple[Int[np.ndarray, " rows"], Shaped[np.ndarray, " classes"]]:
    if y is None:
        raise ValueError("jaxfs requires y to be passed, but the target y is None.")
    name = _target_name(y)
    array = _as_array(y)
    array = one_per_row(name, column_or_1d(array, warn=True) if array.shape[1:] == (1,) else array, n_rows)
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        declared = pd.Categorical(y)
        return declared.codes.astype(np.int32), np.asarray(declared.categories)
    if array.dtype == object:
        if infer_dtype(array) in ("mixed", "mixed-integer"):
            raise ValueError(f"Unknown label type: {name} mixes text and numbers. Convert it to one kind.")
        array = pd.Series(array).infer_objects().to_numpy()
    if array.dtype.kind == "f" and not (np.isfinite(array).all() and (array == np.round(array)).all()):
        raise ValueError(
            f"Unknown label type: continuous. {name} holds fractions or infinity, and jaxfs selects features "
            "for classification. Choose a column of classes, or bin this one. If these are codes of classes, "
            "make the column categorical, or name it in --nominal."
        )
    classes, labels = np.unique(array, return_inverse=True)
    if array.dtype.kind in "iuf" and len(classes) > max(_MANY_CLASSES, n_rows / 2):
        raise ValueError(
            f"Unknown label type: continuous. {name} has {len(classes):,} different numbers in {n_rows:,} rows, "
            "and jaxfs selects features for classification. Bin it, or make it categorical if they are classes."
        )
    return labels.astype(np.int32), classes


def _check_weights(sample_weight: Any, n_rows: int) -> Float[np.ndarray, " rows"]:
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
