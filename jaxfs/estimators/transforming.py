"""Takes the selected columns out of a table, without changing a value."""

from abc import abstractmethod
from collections.abc import Hashable
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.data.schema import as_frame
from jaxfs.data.sparse_columns import are_sparse, densified, to_matrix
from jaxfs.estimators.classifier import TableInputMixin

_LARGE = 2.0**53  # From this size on, float64 cannot hold every integer.


class ColumnSelector(TableInputMixin, SelectorMixin, BaseEstimator):
    """A transformer that keeps the columns in ``support_``, which a subclass's ``fit`` sets."""

    support_: Bool[np.ndarray, " features"]

    def transform(self, X: Any) -> Any:
        """Keep the selected columns, with their values unchanged.

        Args:
            X: A table with the same columns as in ``fit``, in the same order.

        Returns:
            An array, or a DataFrame after ``set_output(transform="pandas")``. The array's dtype is ``object`` if
            no numeric dtype holds every value exactly, as with very large integers beside floats. For a sparse
            matrix, or a DataFrame whose columns are all sparse, the array is sparse too, in CSR format.
        """
        check_is_fitted(self)
        if not (isinstance(X, list | tuple | np.ma.MaskedArray) or hasattr(X, "columns")):
            return super().transform(X)
        # scikit-learn would first give all the columns one dtype, which can change a mixed table's values.
        frame, features = as_frame(X, keep_sparse=True), np.flatnonzero(self.support_)
        validate_data(self, frame if hasattr(X, "columns") else X, skip_check_array=True, reset=False)
        check_labels(X, self._fitted_labels())
        output = output_format(self)
        if output == "polars" and hasattr(X, "to_pandas"):
            return X[:, features.tolist()]
        kept = with_exact_dtypes(frame.iloc[:, features], X)
        if output != "default":
            return kept if output == "pandas" else densified(kept)
        if are_sparse(frame).all():
            return to_matrix(kept).tocsr() if len(features) else sparse.csr_array(kept.shape)
        return as_array(densified(kept))

    def get_feature_names_out(self, input_features: Any = None) -> Shaped[np.ndarray, " selected"]:
        """Get the labels of the selected columns.

        Args:
            input_features: Names for all the columns, as in scikit-learn. By default they are those from ``fit``.

        Returns:
            The labels, in the table's order. A label that is not text, such as a number, keeps its type, unless
            the output is set to Polars, which allows only text.
        """
        names, labels = super().get_feature_names_out(input_features), self._fitted_labels()
        if labels is None or input_features is not None:
            return names
        kept = pd.Index(list(compress(labels, self.support_)), tupleize_cols=False)
        return (kept.map(str) if output_format(self) == "polars" else kept).to_numpy()

    @abstractmethod
    def _fitted_labels(self) -> tuple[Hashable, ...] | None:
        """The labels of the columns in ``fit``, or ``None`` if they were all text."""

    def _get_support_mask(self) -> Bool[np.ndarray, " features"]:
        check_is_fitted(self)
        return self.support_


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
    return pd.DataFrame(columns, table.index)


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
