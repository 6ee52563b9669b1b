"""Applies the options to a file that stores its columns' types, which therefore need no guessing."""

import pandas as pd

from jaxfs.data.readers.columns import Contents, type_columns
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.sparse_columns import densified, is_sparse_dtype


def keep_types(contents: Contents, options: ReadOptions, notices: list[str]) -> Contents:
    """Apply the options ``missing``, ``nominal`` and ``transpose``, and otherwise keep each column's type."""
    frame = contents.frame
    if options.transpose and not frame.empty:
        # The stored types are those of the samples, so the features' types must be inferred after all.
        return type_columns(frame, list(frame.columns), options, notices)
    if options.missing:
        codes = missing_codes(options)
        for name, column in frame.items():
            if column.dtype == "category":
                frame[name] = column.cat.remove_categories(
                    column.cat.categories.intersection(options.missing)
                )
            elif column.dtype.kind in "iuf" and not is_sparse_dtype(
                column.dtype
            ):  # See ``nonzeros.frame_of``.
                frame[name] = column.mask(column.isin(codes))
    for column in options.nominal:
        name = find_column(list(frame.columns), column, "nominal")
        frame[name] = densified(frame[[name]])[name].astype("category")
    return contents


def missing_codes(options: ReadOptions) -> list[float]:
    """The numbers that the user says are missing values."""
    return pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna().tolist()
