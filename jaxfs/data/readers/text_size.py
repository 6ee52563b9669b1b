"""Estimates the size of the table in a text file while its bytes are read, whatever its dialect."""

from collections.abc import Iterable, Iterator

import numpy as np

from jaxfs.data.limits import BYTES_PER_CELL, MAX_FEATURES, check_file

_SEPARATORS = b",\t;|"
_MAX_LINE_BYTES = MAX_FEATURES * BYTES_PER_CELL


def within_limits(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks unchanged, and raise an error as soon as the table read so far is past the limits."""
    n_bytes = n_lines = n_separators = line_bytes = line_separators = 0
    for chunk in chunks:
        n_ends, n_own = _count(chunk, b"\n\r"), _count_separators(chunk)
        n_bytes, n_lines, n_separators = n_bytes + len(chunk), n_lines + n_ends, n_separators + n_own
        line_bytes, line_separators = (0, 0) if n_ends else (line_bytes + len(chunk), line_separators + n_own)
        check_file(n_lines + 1, round(n_separators / (n_lines + 1)) + 1, n_bytes)
        check_file(1, line_separators)
        if line_bytes > _MAX_LINE_BYTES:
            raise ValueError(
                f"Line {n_lines + 1:,} is over {_MAX_LINE_BYTES:,} bytes long, so this is no table."
            )
        yield chunk


def _count(chunk: bytes, characters: bytes) -> int:
    """How often the commonest of these characters occurs."""
    codes = np.frombuffer(chunk, np.uint8)
    return max((int(np.count_nonzero(codes == each)) for each in characters if each in chunk), default=0)


def _count_separators(chunk: bytes) -> int:
    """Count the separators. Runs of spaces count only if most lines can have no other separator."""
    n_separators = _count(chunk, _SEPARATORS)
    if 2 * n_separators > _count(chunk, b"\n\r") or b" " not in chunk:
        return n_separators
    is_space = np.frombuffer(chunk, np.uint8) == ord(" ")
    return int(np.count_nonzero(is_space[1:] & ~is_space[:-1]))
