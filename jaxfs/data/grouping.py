"""Groups the rows that agree on a subset of features, in time linear in the number of selected values."""

import math
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.jit import allocating, compiled, loop
from jaxfs._utils.scratch import empty
from jaxfs._utils.tiling import tiles

_LARGEST_KEY = 2**62
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # This is the multiplier of Fibonacci hashing.


class CodedColumns(NamedTuple):
    """Columns of whole numbers, each from 0 up to but not including its ``n_codes``."""

    codes: Int[np.ndarray, "features rows"]
    n_codes: Int[np.ndarray, " features"]

    @classmethod
    def of(cls, *parts: Float[np.ndarray, "some_rows features"]) -> Self:
        """Stack the parts' rows, and give equal values equal codes. All missing values share one code."""
        n_rows, n_features = sum(map(len, parts)), parts[0].shape[1]
        codes, n_codes = np.empty((n_features, n_rows), np.int32), np.empty(n_features, np.int64)
        for tile in tiles(n_features, 8 * n_rows):
            columns = np.empty(codes[tile].shape)
            np.concatenate([part.T[tile] for part in parts], axis=1, out=columns)
            # Bit patterns are compared, so NaNs are made alike, and adding zero turns -0.0 into 0.0.
            columns += 0.0
            columns[np.isnan(columns)] = np.nan
            _code_columns(columns.view(np.int64), codes[tile], n_codes[tile])
        return cls(codes, n_codes)


@allocating
def make_slots(n_rows: int) -> Int[np.ndarray, " slots"]:
    """Allocate the hash table of ``renumber``. Its size is a power of two, and at most half of it fills."""
    n_slots = 2
    while n_slots < 2 * n_rows:
        n_slots *= 2
    return empty(n_slots, np.int32)


@loop
def renumber(
    keys: Int[np.ndarray, " rows"], distinct: Int[np.ndarray, " rows"], slots: Int[np.ndarray, " slots"]
) -> int:
    """Write the distinct keys to ``distinct``, replace each key by its index there, and return their number."""
    slots[:] = -1
    shift, n_distinct = np.uint64(64 - round(math.log2(len(slots)))), 0
    for row in range(len(keys)):
        key = keys[row]
        slot = np.int64((np.uint64(key ^ (key >> 32)) * _GOLDEN_RATIO) >> shift)
        while slots[slot] >= 0 and distinct[slots[slot]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], distinct[n_distinct] = n_distinct, key
            n_distinct += 1
        keys[row] = slots[slot]
    return n_distinct


@compiled
def _code_columns(
    columns: Int[np.ndarray, "features rows"],
    codes: Int[np.ndarray, "features rows"],
    n_codes: Int[np.ndarray, " features"],
) -> None:
    n_features, n_rows = columns.shape
    distinct, slots = empty(n_rows, np.int64), make_slots(n_rows)
    for feature in range(n_features):
        keys = columns[feature]
        n_codes[feature] = renumber(keys, distinct, slots)
        for row in range(n_rows):
            codes[feature, row] = keys[row]


@loop
def group_rows(
    columns: CodedColumns,
    mask: Bool[np.ndarray, " features"],
    entries: Int[np.ndarray, " rows"],
    distinct: Int[np.ndarray, " rows"],
    slots: Int[np.ndarray, " slots"],
) -> int:
    """Write a code for each row to ``entries``, which is equal for rows that agree on the mask's features.

    Returns a number that is above every code, and at most the number of rows.
    """
    # A row's values are appended to its key as digits. Keys are renumbered when the next digit would overflow.
    n_rows, n_keys = len(entries), 1
    entries[:] = 0
    for feature in range(len(mask)):
        if not mask[feature]:
            continue
        base, digits = columns.n_codes[feature], columns.codes[feature]
        if n_keys > _LARGEST_KEY // base:
            n_keys = renumber(entries, distinct, slots)
            if n_keys == n_rows:
                break
        for row in range(n_rows):
            entries[row] = entries[row] * base + digits[row]
        n_keys *= base
    return n_keys if n_keys <= n_rows else renumber(entries, distinct, slots)
