"""Opens a file, gzipped or not, as bytes or as text."""

import gzip
import io
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, cast

import charset_normalizer

from jaxfs.data.readers.text_size import within_limits

_CHUNK_BYTES = 2**16
_MAX_HELD_CHUNKS = 1_000  # No more are held in memory until the file is known to be within the limits.
# Only common encodings are tried, since a short file often fits an obscure one best.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]
UTF_8 = "ascii", "utf_8"
_MAX_CHAOS = 0.2  # This is charset-normalizer's default threshold.


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def read_chunks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as stream:
        yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")


def check_text(path: Path) -> list[bytes]:
    """Refuse a text whose table is past the limits. Return the first chunks that help to detect its encoding."""
    chunks = within_limits(read_chunks(path))
    informative = list(islice(_informative(chunks), _MAX_HELD_CHUNKS))
    deque(chunks, maxlen=0)
    return informative


def detect_encoding(path: Path) -> str:
    """Check the text's size and detect its encoding, usually in one pass over the file."""
    if len(chunks := check_text(path)) == _MAX_HELD_CHUNKS:
        chunks = list(_informative(read_chunks(path)))
    # Text is hardly ever valid UTF-8 by accident, so UTF-8 wins even if its accents and symbols look messy.
    matches = charset_normalizer.from_bytes(b"".join(chunks), cp_isolation=_ENCODINGS, threshold=1.0)
    likely = (each for each in matches if each.encoding in UTF_8 or each.chaos < _MAX_CHAOS)
    match = min(likely, key=lambda each: each.encoding not in UTF_8, default=None)
    if match is None:
        raise ValueError("This is not text, nor a format that jaxfs knows. If it is text, pass encoding=.")
    return match.encoding


def _informative(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Keep the first chunk and those that are not ASCII.

    The others say nothing about the encoding, and would double the time that a large file takes.
    """
    return (chunk for index, chunk in enumerate(chunks) if index == 0 or not chunk.isascii())


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open the text, skipping any byte-order mark. Every kind of line end is read as a newline."""
    try:
        stream = io.TextIOWrapper(open_bytes(path), encoding)
    except LookupError as error:
        raise ValueError(f"Unknown encoding {encoding!r}: pass one such as 'utf-8' or 'cp1252'.") from error
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    return stream
