"""Turns any table into one float64 matrix, with nominal values as codes and missing values as NaN."""

from collections.abc import Container, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from pandas.api import types
from scipy import sparse
from sklearn.utils import check_array

from jaxfs.data.dates import as_timestamps
from jaxfs.data.limits import check_levels
from jaxfs.data.notation import DateNotation, NumberNotation, find_notation
from jaxfs.data.sparse_columns import densified, with_values
from jaxfs.data.sparse_table import SparseTable, numbered_labels

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATE_OBJECTS = {"date", "datetime", "datetime64", "period"}
_DURATION_OBJECTS = {"timedelta", "timedelta64"}
_TEXT_OBJECTS = {"string", "mixed", "mixed-integer"}


def as_frame(X: Any, keep_sparse: bool = False) -> pd.DataFrame:
    """View a pandas or Polars frame, an array or a sparse matrix as a DataFrame.

    Args:
        keep_sparse: Whether a frame's sparse columns stay sparse.
    """
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif isinstance(X, SparseTable):
        X = X.to_frame()
    if not isinstance(X, pd.DataFrame):
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)  # Without dtype=object, numbers beside text would become text.
        elif np.ma.isMaskedArray(X):
            X = pd.DataFrame(X).to_numpy()  # Masked cells become missing.
        elif getattr(getattr(X, "dtype", None), "name", "") == "bfloat16":
            X = X.astype(np.float32)
        X = check_array(X, dtype=None, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)
        X = X.toarray() if sparse.issparse(X) else X
        X = pd.DataFrame(X, columns=numbered_labels(X.shape[1]), copy=False)
    elif not keep_sparse:
        X = densified(X)
    if X.shape[0] == 0:
        raise ValueError("X has no rows.")
    if X.shape[1] == 0:
        raise ValueError("X has no columns.")
    return X


def check_finite(values: Float[np.ndarray, "rows features"] | sparse.csc_array, names: Sequence[str]) -> None:
    infinite = (
        np.isinf(values) if isinstance(values, np.ndarray) else with_values(values, np.isinf(values.data))
    )
    if infinite.sum():
        rows, features = infinite.nonzero()
        raise ValueError(
            f"Column {names[features[0]]!r} holds infinity (row {rows[0]}, counting from 0). "
            "Replace it with a number or a missing value."
        )


@dataclass(frozen=True)
class Order:
    """The categories of an ordered column, from the lowest to the highest."""

    categories: pd.Index

    def ranks(self, column: pd.Series) -> Float[np.ndarray, " rows"]:
        codes = _codes(column, self.categories)
        return np.where(codes < len(self.categories), codes, np.nan)


Conversion = NumberNotation | DateNotation | Order


@dataclass(frozen=True)
class Schema:
    """The name of each column, and the levels of each nominal one (``None`` for a numeric one).

    Attributes:
        timed: Whether each column holds dates or durations. These are numeric, in seconds.
        conversions: What turns each column into numbers: the notation of its text, the order of its
            categories, or ``None``. It is empty if no column needs any.
        notices: What was assumed about the columns of text.
    """

    names: tuple[str, ...]
    levels: tuple[pd.Index | None, ...]
    timed: tuple[bool, ...]
    conversions: tuple[Conversion | None, ...] = ()
    notices: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, excluded: Container[int] = ()) -> Self:
        """Infer the schema of a table.

        Unordered categories, booleans, and text that is neither numbers nor dates are nominal.

        Args:
            excluded: The positions of the columns that are not features. Ambiguous text in them is nominal,
                instead of raising an error.
        """
        names = frame.columns.tolist()
        levels: list[pd.Index | None] = [None] * len(names)
        conversions: list[Conversion | None] = [None] * len(names)
        timed = [False] * len(names)
        notices: list[str] = []
        for index in np.flatnonzero(~_plain_columns(frame)).tolist():
            column = frame.iloc[:, index]
            with suppress(ValueError) if index in excluded else nullcontext():
                conversions[index] = _find_conversion(column, [] if index in excluded else notices)
            conversion = conversions[index]
            timed[index] = isinstance(conversion, DateNotation) or _is_timed(column)
            if conversion is None and (found := _levels(column)) is not None:
                check_levels(names[index], len(found))
                levels[index] = found
        needed = tuple(conversions) if any(conversions) else ()
        return cls(tuple(map(str, names)), tuple(levels), tuple(timed), needed, tuple(notices))

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> Self:
        """The schema of columns that hold plain numbers."""
        return cls(tuple(names), (None,) * len(names), (False,) * len(names))

    @property
    def n_levels(self) -> Int[np.ndarray, " features"]:
        """How many levels each column declares; 0 marks a numeric column."""
        return self._n_levels.copy()

    @cached_property
    def _n_levels(self) -> Int[np.ndarray, " features"]:
        return np.array([0 if levels is None else max(len(levels), 1) for levels in self.levels])

    def take(self, features: Int[np.ndarray, " taken"]) -> Self:
        columns = self.names, self.levels, self.timed, self.conversions
        return type(self)(*(each and tuple(each[feature] for feature in features) for each in columns))  # type: ignore[arg-type]

    def beside(self, numeric: Self) -> Self:
        """These columns, followed by others that hold plain numbers."""
        conversions = self.conversions and self.conversions + (None,) * len(numeric.names)
        return type(self)(
            self.names + numeric.names, self.levels + numeric.levels, self.timed + numeric.timed, conversions
        )

    def without_unused_levels(
        self, frame: pd.DataFrame, values: Float[np.ndarray, "rows features"]
    ) -> tuple[Self, Float[np.ndarray, "rows features"]]:
        """Drop the levels that these rows lack, and return the new schema and ``values``, renumbered in place.

        A categorical column keeps all the levels that it declares.
        """
        levels, dtypes = list(self.levels), frame.dtypes.tolist()
        for index, own in enumerate(self.levels):
            if own is not None and not isinstance(dtypes[index], pd.CategoricalDtype):
                known = ~np.isnan(values[:, index])
                used, values[known, index] = np.unique(values[known, index], return_inverse=True)
                levels[index] = own[used.astype(int)]
        return replace(self, levels=tuple(levels)), values

    def retype(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Convert the frame for other libraries' models: parse numbers and dates in text, and replace ``pd.NA``."""
        retyped = frame
        nullable = np.array([_is_nullable(dtype) for dtype in frame.dtypes.tolist()])
        for index in np.flatnonzero(nullable | (~_plain_columns(frame) & (self.n_levels == 0))).tolist():
            column = frame.iloc[:, index]
            if (plain := _with_numpy_dtype(self._read_text(column, index))) is not column:
                retyped = frame.copy(deep=False) if retyped is frame else retyped
                retyped.isetitem(index, plain.array)
        return retyped

    def encode(self, frame: pd.DataFrame) -> Float[np.ndarray, "rows features"]:
        """Encode a frame of these columns.

        A level that the schema lacks gets the code ``n_levels``. In an ordered column it has no rank, and is NaN.
        """
        plain = _plain_columns(frame) & (self.n_levels == 0) & ~np.array(self.timed)
        plain[[index for index, each in enumerate(self.conversions) if isinstance(each, Order)]] = False
        if plain.all():
            values = frame.to_numpy(np.float64)
        else:
            values = np.empty(frame.shape)
            values[:, plain] = frame.iloc[:, plain].to_numpy(np.float64)
            for index in np.flatnonzero(~plain).tolist():
                values[:, index] = self._encode_column(frame.iloc[:, index], index)
        check_finite(values, self.names)
        return values

    def _encode_column(self, column: pd.Series, index: int) -> Float[np.ndarray, " rows"]:
        if isinstance(order := self._conversion(index), Order):
            return order.ranks(column)
        column, levels = self._read_text(column, index), self.levels[index]
        if (was := self.timed[index]) != _is_timed(column) and column.notna().any():
            raise ValueError(
                f"Column {self.names[index]!r} must {'' if was else 'not '}hold dates or durations, as in fit."
            )
        return _numbers(column) if levels is None else _codes(column, levels)

    def _read_text(self, column: pd.Series, index: int) -> pd.Series:
        """Parse a column of text, if the schema has numbers or dates at this index."""
        notation = self._conversion(index) or (DateNotation() if self.timed[index] else NumberNotation())
        if self.levels[index] is not None or isinstance(notation, Order) or not _is_text(column):
            return column
        return notation.read(_hashable(column))

    def _conversion(self, index: int) -> Conversion | None:
        return self.conversions[index] if self.conversions else None


def _plain_columns(frame: pd.DataFrame) -> Bool[np.ndarray, " features"]:
    """Which columns have a numeric NumPy dtype, so that their cells need no inspection."""
    return np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes.tolist()])


def _is_nullable(dtype: Any) -> bool:
    return getattr(dtype, "na_value", None) is pd.NA


def _is_timed(column: pd.Series) -> bool:
    return column.dtype.kind in "mM" or types.infer_dtype(column) in _DATE_OBJECTS | _DURATION_OBJECTS


def _is_text(column: pd.Series) -> bool:
    """Whether the cells are strings, of any dtype, or objects of several types."""
    return types.infer_dtype(column) in _TEXT_OBJECTS


def _find_conversion(column: pd.Series, notices: list[str]) -> Conversion | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Order(column.dtype.categories) if column.dtype.ordered else None
    return find_notation(_hashable(column), notices) if _is_text(column) else None


def _with_numpy_dtype(column: pd.Series) -> pd.Series:
    """Give numbers a NumPy dtype, an integer one if that loses nothing. In other columns, ``pd.NA`` becomes NaN."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or _is_timed(column):
        return column
    if dtype.kind in "iuf" or types.infer_dtype(column) in _NUMBER_OBJECTS:
        values = _numbers(column)
        is_whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
        return pd.Series(values.astype(np.int64) if is_whole else values)
    if not _is_nullable(dtype):
        return column
    cells = column.to_numpy(object, na_value=np.nan)
    return pd.Series(cells, dtype=bool if dtype.kind == "b" and not column.hasnans else object)


def _levels(column: pd.Series) -> pd.Index | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.categories
    if column.dtype.kind in "iufc" or types.infer_dtype(column) in _NUMBER_OBJECTS or _is_timed(column):
        return None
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
    if column.dtype.kind != "M" and types.infer_dtype(column) in _DATE_OBJECTS:
        column = pd.Series(as_timestamps(column))
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if _is_timed(column):
        column = pd.to_timedelta(column).dt.total_seconds()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} must hold numbers, as it did in fit: {error}") from error
