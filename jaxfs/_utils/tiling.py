"""Cuts work on the host to size: for the memory budget, or for the processor's cache."""

from collections.abc import Iterator

from jaxfs._utils.memory import host_budget

# Shares of the budget. An objective has one cache and one batch at a time, but may have a tile on each thread.
CACHE = 1 / 2  # work that is kept from one call to the next
BATCH = 1 / 4  # what is held for all the masks that are scored together
TILE = 1 / 32  # the temporary arrays of one step

_CELLS_PER_PIECE = 2**17


def how_many_fit(bytes_each: int, share: float = TILE) -> int:
    """The number of items in a share of the budget. It is at least 1, because the work must go on."""
    return max(1, int(share * host_budget()) // max(1, int(bytes_each)))


def cache_holds(n_bytes: int) -> bool:
    return n_bytes <= CACHE * host_budget()


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most ``size`` that cover ``count``."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def tiles(count: int, bytes_each: int) -> Iterator[slice]:
    """Slices that cover ``count`` items, each within a tile's share of the budget."""
    return slices(count, how_many_fit(bytes_each))


def in_pieces(count: int, cells_each: int, fewest: int = 1) -> Iterator[slice]:
    """Slices of so few rows or columns that a pass over one stays in the processor's cache, whatever the budget."""
    return slices(count, max(fewest, _CELLS_PER_PIECE // max(1, cells_each)))
