"""Reads a file of any format into a DataFrame."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from jaxfs._utils.text import listed
from jaxfs.data.readers.arff import read_arff
from jaxfs.data.readers.columns import Contents, type_columns
from jaxfs.data.readers.damage import explained
from jaxfs.data.readers.delimited import read_delimited
from jaxfs.data.readers.formats import find_format
from jaxfs.data.readers.libsvm import LABEL, read_libsvm
from jaxfs.data.readers.matlab import read_matlab
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.parquet import read_parquet
from jaxfs.data.readers.source import open_bytes, open_text
from jaxfs.data.readers.stata import read_stata
from jaxfs.data.readers.workbook import read_workbook


def read_frame(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read every row and column of a file, as numbers, categories and dates.

    Args:
        path: A delimited text, ARFF, LIBSVM, Parquet, .xlsx, MATLAB or Stata file, perhaps gzipped.
        **options: The fields of :class:`ReadOptions`.
    """
    return read_contents(Path(path), ReadOptions(**options), []).frame


def read_contents(path: Path, options: ReadOptions, notices: list[str]) -> Contents:
    """Read a file, adding to ``notices`` whatever was assumed or skipped."""
    with explained(path):
        contents = _read(path.expanduser(), options, notices)
        if contents.frame.empty:
            raise ValueError("The file has no rows.")
    return contents


def _read(path: Path, options: ReadOptions, notices: list[str]) -> Contents:
    kind, encoding = find_format(path, options, notices)
    if kind == "text":
        return read_delimited(path, encoding, options, notices)
    if kind == "ARFF":
        with open_text(path, encoding) as text:
            contents = _with_keel_roles(read_arff(text), options, notices)
    else:
        with open_bytes(path) as binary:
            if kind == "Excel":
                return read_workbook(binary, options, notices)
            target = None
            if kind == "MATLAB":
                frame, target = read_matlab(binary, options, notices)
            elif kind == "LIBSVM":
                frame, target = read_libsvm(binary), LABEL
            else:
                frame = (
                    read_stata(binary, options, notices)
                    if kind == "Stata"
                    else read_parquet(binary, options, notices)
                )
        contents = Contents(frame, {}, {}, target=target)
    frame = contents.frame
    # Once a table is turned, its declared types belong to the cases. A MATLAB matrix is turned as it is read.
    if not frame.empty and (kind == "Stata" or (options.transpose and kind != "MATLAB")):
        return type_columns(frame, list(frame.columns), options, notices)
    return contents._replace(frame=_apply_options(frame, options))


def _with_keel_roles(frame: pd.DataFrame, options: ReadOptions, notices: list[str]) -> Contents:
    """KEEL's dialect of ARFF lists the features and the targets."""
    inputs, outputs = frame.attrs.pop("inputs"), frame.attrs.pop("outputs")
    aside = dict.fromkeys(
        frame.columns.difference(inputs) if inputs else (), "the file does not list as an input"
    )
    aside |= dict.fromkeys(outputs, "the file lists as an output")
    if len(outputs) > 1 and options.target is None:
        notices.append(f"Of the outputs {listed(outputs)}, the last is the target. Pass target= for another.")
    return Contents(frame, {}, {}, is_arff=True, target=outputs[-1] if outputs else None, aside=aside)


def _apply_options(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Apply ``missing`` and ``nominal`` to a file that declares its own types."""
    if options.missing:
        codes = pd.to_numeric(pd.Series(options.missing), errors="coerce").dropna()
        for name, column in frame.items():
            if column.dtype == "category":
                frame[name] = column.cat.remove_categories(
                    column.cat.categories.intersection(options.missing)
                )
            elif column.dtype.kind in "iuf":
                frame[name] = column.mask(column.isin(codes))
    for column in options.nominal:
        name = find_column(list(frame.columns), column, "nominal")
        frame[name] = frame[name].astype("category")
    return frame
