"""Groups rows that are equal under a mask, in time linear in the selected cells."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numba import njit

_LARGEST_KEY = 2**62
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


class CodedColumns(NamedTuple):
    """Columns of whole numbers, each from 0 up to but not including its ``n_codes``."""

    codes: Int[np.ndarray, "features rows"]
    n_codes: Int[np.ndarray, " features"]

    @classmethod
    def of(cls, values: Float[np.ndarray, "rows features"]) -> Self:
        """Give equal values equal codes. Missing equals missing."""
        return cls(*_code_columns(np.ascontiguousarray(values.T, np.float64)))


@njit(nogil=True, cache=True)
def make_slots(n_rows: int) -> Int[np.ndarray, " slots"]:
    """Room for the hash table of ``renumber``: a power of two, at most half of which fills."""
    n_slots = 2
    while n_slots < 2 * n_rows:
        n_slots *= 2
    return np.empty(n_slots, np.int32)


@njit(nogil=True, cache=True)
def renumber(
    keys: Int[np.ndarray, " rows"], distinct: Int[np.ndarray, " rows"], slots: Int[np.ndarray, " slots"]
) -> int:
    """Replace each key by its place in ``distinct``, which is filled on the way. Returns how many differ."""
    slots[:] = -1
    shift, n_distinct = np.uint64(64 - round(np.log2(len(slots)))), 0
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


@njit(nogil=True, cache=True)
def _code_columns(
    columns: Float[np.ndarray, "features rows"],
) -> tuple[Int[np.ndarray, "features rows"], Int[np.ndarray, " features"]]:
    n_features, n_rows = columns.shape
    codes, n_codes = np.empty(columns.shape, np.int32), np.empty(n_features, np.int64)
    distinct, slots = np.empty(n_rows, np.int64), make_slots(n_rows)
    for feature in range(n_features):
        # Bit patterns are compared, so NaNs are made alike, and adding zero turns -0.0 into 0.0.
        keys = np.where(np.isnan(columns[feature]), np.nan, columns[feature] + 0.0).view(np.int64)
        n_codes[feature] = renumber(keys, distinct, slots)
        for row in range(n_rows):
            codes[feature, row] = keys[row]
    return codes, n_codes


@njit(nogil=True, cache=True)
def _group_rows(
    columns: CodedColumns,
    mask: Bool[np.ndarray, " features"],
    entries: Int[np.ndarray, " rows"],
    distinct: Int[np.ndarray, " rows"],
    slots: Int[np.ndarray, " slots"],
) -> int:
    """Write each row's entry, and return a bound on the entries that is at most the number of rows.

    Codes are appended to a key as digits, and keys are renumbered only when the next digit would overflow.
    """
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


@njit(nogil=True, cache=True)
def _tally(
    entries: Int[np.ndarray, " rows"],
    labels: Int[np.ndarray, " rows"],
    weights: Int[np.ndarray, " rows"],
    table: Int[np.ndarray, "entries classes"],
) -> None:
    table[:] = 0
    for row in range(len(entries)):
        table[entries[row], labels[row]] += weights[row]


@njit(nogil=True, cache=True)
def _majority(table: Int[np.ndarray, "entries classes"], entry: int) -> int:
    best = 0
    for label in range(1, table.shape[1]):
        if table[entry, label] > table[entry, best]:
            best = label
    return best


@njit(nogil=True, cache=True)
def majority_weights(
    columns: CodedColumns,
    labels: Int[np.ndarray, " rows"],
    weights: Int[np.ndarray, " rows"],
    masks: Bool[np.ndarray, "masks features"],
    totals: Int[np.ndarray, " masks"],
) -> None:
    """Write, for each mask, the weight of the rows that have their entry's majority class."""
    n_rows = len(labels)
    entries, distinct, slots = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64), make_slots(n_rows)
    table = np.empty((n_rows, labels.max() + 1), np.int32)
    for index in range(len(masks)):
        n_entries = _group_rows(columns, masks[index], entries, distinct, slots)
        _tally(entries, labels, weights, table[:n_entries])
        total = 0
        for entry in range(n_entries):
            total += table[entry, _majority(table, entry)]
        totals[index] = total


@njit(nogil=True, cache=True)
def match_votes(
    columns: CodedColumns,
    labels: Int[np.ndarray, " rows"],
    weights: Int[np.ndarray, " rows"],
    block_edges: Int[np.ndarray, " edges"],
    masks: Bool[np.ndarray, "masks features"],
    winners: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries_or_none classes"],
) -> None:
    """Write the votes of the rows that match each query, or of all rows if none does, and the winning class.

    The queries are the rows from ``block_edges[0]`` on. A block lies between two edges, and has no vote on
    its own rows. ``votes`` may have no queries, if only the winners are wanted.
    """
    n_rows, first_query = len(labels), block_edges[0]
    entries, distinct, slots = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64), make_slots(n_rows)
    table, overall = np.empty((n_rows + 1, votes.shape[2]), np.int32), n_rows
    _tally(np.zeros(n_rows, np.int64), labels, weights, table[overall:])
    for index in range(len(masks)):
        n_entries = _group_rows(columns, masks[index], entries, distinct, slots)
        _tally(entries, labels, weights, table[:n_entries])
        for block in range(len(block_edges) - 1):
            start, stop = block_edges[block], block_edges[block + 1]
            for row in range(start, stop):
                table[entries[row], labels[row]] -= weights[row]
                table[overall, labels[row]] -= weights[row]
            for row in range(start, stop):
                entry = entries[row]
                winner = _majority(table, entry)
                if table[entry, winner] == 0:
                    entry, winner = overall, _majority(table, overall)
                winners[index, row - first_query] = winner
                if votes.shape[1]:
                    for label in range(table.shape[1]):
                        votes[index, row - first_query, label] = table[entry, label]
            for row in range(start, stop):
                table[entries[row], labels[row]] += weights[row]
                table[overall, labels[row]] += weights[row]
