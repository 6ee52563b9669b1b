"""Reads a file of any format into a DataFrame."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.errors import explained
from jaxfs.data.readers.formats import TextFormat, find_format
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.source import open_bytes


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
    file_format, encoding = find_format(path, options, notices)
    if isinstance(file_format, TextFormat):
        return file_format.read(path, encoding, options, notices)
    with open_bytes(path) as stream:
        return file_format.read(stream, options, notices)
