"""Tells the formats apart by their content, and reads any of them into a DataFrame."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, Literal

import pandas as pd

from jaxfs.data.readers.arff import is_arff, read_arff
from jaxfs.data.readers.columns import Contents, type_columns
from jaxfs.data.readers.delimited import read_delimited
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.source import detect_encoding, open_bytes, open_text
from jaxfs.data.readers.workbook import read_workbook
from jaxfs.text import printable

Format = Literal["text", "ARFF", "Parquet", "Excel"]


def read_frame(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read every row and column of a file, as numbers, categories and dates.

    Args:
        path: A delimited text, ARFF, Parquet or .xlsx file, perhaps gzipped.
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


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever a bad file raises into a ``ValueError`` that names it."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path.name}: The text does not fit its encoding. Pass another encoding=."
        ) from error
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path.name}: The file is damaged or cut short ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error


@contextmanager
def parquet_damage() -> Iterator[None]:
    """What Arrow raises depends on which byte is wrong, and is often an ``OSError`` that names no file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = printable(str(error).strip().partition("\n")[0].rpartition("'<Buffer>': ")[2])
        raise ValueError(
            f"The file is damaged, or is Parquet of a kind that cannot be read ({reason})."
        ) from error


def find_format(path: Path, options: ReadOptions, notices: list[str]) -> tuple[Format, str]:
    """The format, and its encoding if it has one."""
    with open_bytes(path) as binary:
        start = binary.read(5)
    if start[:4] == b"PK\x03\x04":
        return "Excel", ""
    if start[:4] == b"\xd0\xcf\x11\xe0":
        raise ValueError("This is an old or password-protected workbook. Save it as .xlsx or CSV.")
    if start[:4] == b"PAR1" and not start[4:].decode("latin-1").isprintable():
        return "Parquet", ""
    encoding = options.encoding or detect_encoding(path)
    if not options.encoding and not encoding.startswith(("ascii", "utf")):
        notices.append(f"Guessed that the text is in {encoding}. If letters look wrong, pass encoding=.")
    with open_text(path, encoding) as text:
        return "ARFF" if is_arff(text) else "text", encoding


def _read(path: Path, options: ReadOptions, notices: list[str]) -> Contents:
    kind, encoding = find_format(path, options, notices)
    if kind == "text":
        return read_delimited(path, encoding, options, notices)
    if kind == "ARFF":
        with open_text(path, encoding) as text:
            frame = read_arff(text)
    else:
        with open_bytes(path) as binary:
            if kind == "Excel":
                return read_workbook(binary, options, notices)
            frame = _read_parquet(binary)
    if options.transpose:  # the declared types belong to the cases, and say nothing of the features
        return type_columns(frame, list(frame.columns), options, notices)
    return Contents(_apply_options(frame, options), {}, {}, is_arff=kind == "ARFF")


def _read_parquet(stream: IO[bytes]) -> pd.DataFrame:
    with parquet_damage():
        frame = pd.read_parquet(stream)
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "decimal":
            frame[name] = column.astype(float)
        elif pd.api.types.infer_dtype(column) == "date":
            frame[name] = pd.to_datetime(column)
        elif column.dtype.kind in "Ob" and column.dtype != "category":
            frame[name] = column.map(str, na_action="ignore").astype("category")
    return frame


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
