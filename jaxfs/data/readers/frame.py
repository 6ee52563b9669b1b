"""Tells the formats apart by their content, and reads any of them into a DataFrame."""

import gzip
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from jaxfs.data.readers.arff import is_arff, read_arff
from jaxfs.data.readers.delimited import read_delimited
from jaxfs.data.readers.names import find_column
from jaxfs.data.readers.options import ReadOptions
from jaxfs.data.readers.source import detect_encoding, open_bytes, open_text
from jaxfs.data.readers.workbook import read_workbook


class Contents(NamedTuple):
    frame: pd.DataFrame
    is_arff: bool = False


def read_frame(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read every row and column of a file, as numbers, categories and dates.

    Args:
        path: A delimited text, ARFF, Parquet or .xlsx file, perhaps gzipped.
        **options: The fields of :class:`ReadOptions`.
    """
    return read_contents(Path(path), ReadOptions(**options), []).frame


def read_contents(path: Path, options: ReadOptions, notices: list[str]) -> Contents:
    """Read a file, adding to ``notices`` whatever was assumed or skipped."""
    try:
        contents = _read(path.expanduser(), options, notices)
        if contents.frame.empty:
            raise ValueError("The file has no rows.")
    except UnicodeError as error:
        raise ValueError(
            f"{path.name}: The text does not fit its encoding. Pass another encoding=."
        ) from error
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path.name}: The file is damaged or cut short ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error
    return contents


def _read(path: Path, options: ReadOptions, notices: list[str]) -> Contents:
    with open_bytes(path) as binary:
        signature = binary.read(4)
        binary.seek(0)
        if signature == b"PK\x03\x04":
            return Contents(read_workbook(binary, options, notices))
        if signature == b"\xd0\xcf\x11\xe0":
            raise ValueError("This is an old or password-protected workbook. Save it as .xlsx or CSV.")
        if signature == b"PAR1" and not binary.read(5)[4:].decode("latin-1").isprintable():
            return Contents(_apply_options(_read_parquet(binary), options))
    encoding = options.encoding or detect_encoding(path)
    if not options.encoding and not encoding.startswith(("ascii", "utf")):
        notices.append(f"Guessed that the text is in {encoding}. If letters look wrong, pass encoding=.")
    with open_text(path, encoding) as text:
        declared = is_arff(text)
    if not declared:
        return Contents(read_delimited(path, encoding, options, notices))
    with open_text(path, encoding) as text:
        return Contents(_apply_options(read_arff(text), options), is_arff=True)


def _read_parquet(stream: IO[bytes]) -> pd.DataFrame:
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
