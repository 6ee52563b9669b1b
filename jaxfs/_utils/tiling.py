"""Splits work on the host into slices that fit the memory budget or the processor's cache."""

from collections.abc import Iterator

from jaxfs._utils.memory import host_budget

# These are shares of the budget. An objective has one cache and one batch, but may have a tile on each thread.
CACHE = 1 / 2  # A cache holds results from one call to the next.
BATCH = 1 / 4  # A batch holds the arrays of all the masks that are scored together.
TILE = 1 / 32  # A tile holds the temporary arrays of one step.

_CELLS_PER_PIECE = 2**17


def how_many_fit(bytes_each: int, share: float = TILE) -> int:
    """How many items fit in a share of the budget. It is at least 1, even if one item exceeds the share."""
    return max(1, int(share * host_budget()) // max(1, int(bytes_each)))


def cache_holds(n_bytes: int) -> bool:
    return n_bytes <= CACHE * host_budget()


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most ``size`` that cover ``count``."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def tiles(count: int, bytes_each: int) -> Iterator[slice]:
    """Slices that cover ``count`` items, each within a tile's share of the budget."""
    return slices(count, how_many_fit(bytes_each))


def in_pieces(count: int, cells_each: int, min_size: int = 1) -> Iterator[slice]:
    """Slices of rows or columns that each fit in the processor's cache. The budget does not affect them."""
    return slices(count, max(min_size, _CELLS_PER_PIECE // max(1, cells_each)))
