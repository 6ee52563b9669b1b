"""Estimates the size of the table in a text file as its bytes go by, whatever its dialect."""

from collections.abc import Iterable, Iterator

import numpy as np

from jaxfs.data.limits import BYTES_PER_CELL, MAX_FEATURES, check_file

_SEPARATORS = b",\t;|"
_LONGEST_LINE = MAX_FEATURES * BYTES_PER_CELL


def within_limits(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Pass on the blocks, and raise as soon as those so far hold a table that is past the limits."""
    n_bytes = n_lines = n_separators = line_bytes = line_separators = 0
    for block in blocks:
        n_ends, n_own = _count(block, b"\n\r"), _count_separators(block)
        n_bytes, n_lines, n_separators = n_bytes + len(block), n_lines + n_ends, n_separators + n_own
        line_bytes, line_separators = (0, 0) if n_ends else (line_bytes + len(block), line_separators + n_own)
        check_file(n_lines + 1, round(n_separators / (n_lines + 1)) + 1, n_bytes)
        check_file(1, line_separators)
        if line_bytes > _LONGEST_LINE:
            raise ValueError(
                f"Line {n_lines + 1:,} is over {_LONGEST_LINE:,} bytes long, so this is no table."
            )
        yield block


def _count(block: bytes, characters: bytes) -> int:
    """How often the commonest of these characters occurs."""
    codes = np.frombuffer(block, np.uint8)
    return max((int(np.count_nonzero(codes == each)) for each in characters if each in block), default=0)


def _count_separators(block: bytes) -> int:
    """Runs of spaces count only if the usual separators are too few to be in every line."""
    n_separators = _count(block, _SEPARATORS)
    if 2 * n_separators > _count(block, b"\n\r") or b" " not in block:
        return n_separators
    is_space = np.frombuffer(block, np.uint8) == ord(" ")
    return int(np.count_nonzero(is_space[1:] & ~is_space[:-1]))
