"""Opens a file, gzipped or not, as bytes or as text."""

import gzip
import io
from pathlib import Path
from typing import IO, cast

import charset_normalizer


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def detect_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        match = charset_normalizer.from_bytes(stream.read()).best()
    if match is None:
        raise ValueError("This is not a text, Parquet or .xlsx file. If it is text, pass encoding=.")
    return match.encoding


def open_text(path: Path, encoding: str) -> IO[str]:
    """The text after any byte-order mark, with every kind of line end read as a newline."""
    try:
        stream = io.TextIOWrapper(open_bytes(path), encoding)
    except LookupError as error:
        raise ValueError(f"Unknown encoding {encoding!r}: pass one such as 'utf-8' or 'cp1252'.") from error
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    return stream
