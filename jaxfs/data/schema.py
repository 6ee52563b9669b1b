"""Turns any table into one float64 matrix, with nominal values as codes and missing values as NaN."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from pandas.api import types
from scipy import sparse
from sklearn.utils import check_array

from jaxfs.data.limits import check_levels

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATE_OBJECTS = {"date", "datetime", "datetime64", "period"}
_DURATION_OBJECTS = {"timedelta", "timedelta64"}


def as_frame(X: Any) -> pd.DataFrame:
    """View a pandas or Polars frame, an array or a sparse matrix as a DataFrame."""
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)  # keeps numbers beside text as numbers
        elif np.ma.isMaskedArray(X):
            X = pd.DataFrame(X).to_numpy()  # masked cells become missing
        elif getattr(getattr(X, "dtype", None), "name", "") == "bfloat16":
            X = X.astype(np.float32)
        X = check_array(X, dtype=None, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)
        X = X.toarray() if sparse.issparse(X) else X
        X = pd.DataFrame(X, columns=[f"x{index}" for index in range(X.shape[1])], copy=False)
    if X.shape[0] == 0:
        raise ValueError("X has no rows.")
    if X.shape[1] == 0:
        raise ValueError("X has no columns.")
    return X


@dataclass(frozen=True)
class Schema:
    """The name of each column, and the levels of each nominal one (``None`` for a numeric one).

    Dates and durations are numeric, in seconds, and are marked in ``timed``.
    """

    names: tuple[str, ...]
    levels: tuple[pd.Index | None, ...]
    timed: tuple[bool, ...]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Read the kinds off the dtypes: categories, text and booleans are nominal."""
        names = frame.columns.tolist()
        levels: list[pd.Index | None] = [None] * len(names)
        timed = [False] * len(names)
        for index in np.flatnonzero(~_plain_columns(frame)).tolist():
            column = frame.iloc[:, index]
            levels[index], timed[index] = (found := _levels(column)), _is_timed(column)
            if found is not None:
                check_levels(names[index], len(found))
        return cls(tuple(map(str, names)), tuple(levels), tuple(timed))

    @property
    def n_levels(self) -> Int[np.ndarray, " features"]:
        """How many levels each column declares; 0 marks a numeric column."""
        return self._n_levels.copy()

    @cached_property
    def _n_levels(self) -> Int[np.ndarray, " features"]:
        return np.array([0 if levels is None else max(len(levels), 1) for levels in self.levels])

    def take(self, features: Int[np.ndarray, " taken"]) -> Self:
        columns = self.names, self.levels, self.timed
        return type(self)(*(tuple(each[feature] for feature in features) for each in columns))  # type: ignore[arg-type]

    def encode(self, frame: pd.DataFrame) -> Float[np.ndarray, "rows features"]:
        """Encode a frame of these columns. A level that the schema lacks gets the code ``n_levels``."""
        plain = _plain_columns(frame) & (self.n_levels == 0) & ~np.array(self.timed)
        if plain.all():
            values = frame.to_numpy(np.float64)
        else:
            values = np.empty(frame.shape)
            values[:, plain] = frame.iloc[:, plain].to_numpy(np.float64)
            for index in np.flatnonzero(~plain).tolist():
                column, levels = frame.iloc[:, index], self.levels[index]
                if (was := self.timed[index]) != _is_timed(column) and column.notna().any():
                    raise ValueError(
                        f"Column {self.names[index]!r} must {'' if was else 'not '}hold dates or durations, "
                        "as in fit."
                    )
                values[:, index] = _numbers(column) if levels is None else _codes(column, levels)
        if (infinite := np.isinf(values)).any():
            row, index = np.argwhere(infinite)[0]
            raise ValueError(
                f"Column {self.names[index]!r} holds infinity (row {row}, counting from 0). "
                "Replace it with a number or a missing value."
            )
        return values


def _plain_columns(frame: pd.DataFrame) -> Bool[np.ndarray, " features"]:
    """Those that hold NumPy's own numbers, and so need no look at their cells."""
    return np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes.tolist()])


def _is_timed(column: pd.Series) -> bool:
    return column.dtype.kind in "mM" or types.infer_dtype(column) in _DATE_OBJECTS | _DURATION_OBJECTS


def _levels(column: pd.Series) -> pd.Index | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.categories
    if column.dtype.kind in "iufc" or types.infer_dtype(column) in _NUMBER_OBJECTS or _is_timed(column):
        return None
    if column.dtype == object and types.infer_dtype(column).startswith("mixed"):
        known = column.dropna()
        words = known[known.map(lambda cell: isinstance(cell, str))]
        if 0 < len(words) < len(known) / 2:
            raise ValueError(
                f"Column {column.name!r} mixes numbers with text such as {words.iloc[0]!r}. Replace the text "
                "with a missing value, or make the column categorical."
            )
    return pd.Index(sorted(_hashable(column).dropna().unique(), key=str))


def _hashable(column: pd.Series) -> pd.Series:
    if column.dtype != object or types.infer_dtype(column) == "string":
        return column
    return column.map(lambda cell: cell if types.is_hashable(cell) else str(cell))


def _codes(column: pd.Series, levels: pd.Index) -> Float[np.ndarray, " rows"]:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories is levels:
        return np.where(column.array.codes < 0, np.nan, column.array.codes)
    codes = levels.astype(object).get_indexer(_hashable(column).astype(object))
    if (
        (codes < 0).all()
        and column.notna().any()
        and len(levels)
        and (
            types.is_numeric_dtype(levels)
            != (types.infer_dtype(column.astype(object)) in _NUMBER_OBJECTS | {"boolean"})
        )
    ):
        raise ValueError(
            f"Column {column.name!r} held values such as {levels.tolist()[0]!r} in fit, and now holds another "
            f"type, such as {column.dropna().tolist()[0]!r}."
        )
    return np.where(column.isna(), np.nan, np.where(codes < 0, max(len(levels), 1), codes))


def _numbers(column: pd.Series) -> Float[np.ndarray, " rows"]:
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r} holds complex numbers.")
    if types.infer_dtype(column) == "period":
        column = pd.Series(pd.PeriodIndex(column).to_timestamp())
    if column.dtype.kind == "M" or types.infer_dtype(column) in _DATE_OBJECTS:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if _is_timed(column):
        column = pd.to_timedelta(column).dt.total_seconds()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} must hold numbers, as it did in fit: {error}") from error
