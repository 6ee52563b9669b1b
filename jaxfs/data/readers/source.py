"""Opens a file, gzipped or not, as bytes or as text."""

import gzip
import io
from pathlib import Path
from typing import IO, cast

import charset_normalizer

_BLOCK_BYTES = 2**16
# Among all the encodings that Python knows, a short file often fits an obscure one best.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def detect_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        # Later blocks of plain ASCII tell nothing, and would double the time that a large file takes.
        first = stream.read(_BLOCK_BYTES)
        rest = [block for block in iter(lambda: stream.read(_BLOCK_BYTES), b"") if not block.isascii()]
    match = charset_normalizer.from_bytes(b"".join([first, *rest]), cp_isolation=_ENCODINGS).best()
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
