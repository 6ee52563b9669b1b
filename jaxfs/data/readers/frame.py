"""Reads a file of any format into a DataFrame."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from jaxfs.data.readers.columns import Contents
from jaxfs.data.readers.errors import errors_naming
from jaxfs.data.readers.formats import TextFormat, find_format
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.source import open_bytes


def read_frame(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read every row and column of a file, as numbers, categories and dates.

    Unlike ``read_table``, it needs no target, sets no column aside, keeps dates as dates and gives no warning.

    Args:
        path: A file in any format that ``read_table`` reads.
        **options: How to read the file. ``ReadOptions`` describes each option.

    Returns:
        The table. Its nominal columns are categorical.

    Raises:
        ValueError: The file is malformed or ambiguous. The message says where, and what to do.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from jaxfs.data.readers import read_frame
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "fruit.csv")
        ...     _ = path.write_text("mass;colour\\n1,5;red\\n2,25;green\\n")
        ...     frame = read_frame(path)
        >>> frame.to_dict("list")
        {'mass': [1.5, 2.25], 'colour': ['red', 'green']}
    """
    return read_contents(Path(path), ReadOptions(**options), []).frame


def read_contents(path: Path, options: ReadOptions, notices: list[str]) -> Contents:
    """Read a file, adding to ``notices`` whatever was assumed or skipped."""
    with errors_naming(path):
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
