"""Sums a node's gradients by bin, and finds the best split in those sums.

A histogram has a slot for each candidate split, which holds the sums of the rows that it would send left. A
feature of ``n`` bins has ``n`` slots for the cuts 1 to ``n`` with missing values on the right. If it has
missing values, ``n`` more follow for the cuts 0 to ``n - 1`` with those on the left.
"""

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt16, UInt32

from jaxfs._utils.jit import inlined, loop
from jaxfs.boosting import rules
from jaxfs.boosting.layout import MAX_SLOTS

_split_gain, _is_allowed = inlined(rules.split_gain), inlined(rules.is_allowed)


@inlined
def pack(word: int, value: int, half: int) -> int:
    """Start a word with its lower half (0), or add its upper half (1)."""
    return word + (np.int64(value) << 32) if half else np.int64(value)  # type: ignore[return-value]


@inlined
def unpack(word: int, half: int) -> np.int32:
    """One half of a sum of words. The rounding returns what a negative lower half borrowed from the upper."""
    return np.int32((word + (half << 31)) >> (half << 5))


@loop
def add_rows(
    histogram: Int64[np.ndarray, " slots"],
    n_slots: int,
    words: Int64[np.ndarray, " rows"],
    rows: UInt32[np.ndarray, " node_rows"],
    slots: UInt16[np.ndarray, "rows subset"],
    first: int,
    last: int,
) -> None:
    """Sum one word of some rows by bin, for the features from ``first`` up to ``last``."""
    for slot in range(n_slots):
        histogram[slot] = 0
    # Unsigned indices spare Numba's test for negative ones, and four rows at once share the cost of the loop.
    start, stop, n_grouped = np.uint64(first), np.uint64(last), len(rows) & -4
    for index in range(0, n_grouped, 4):
        a, b, c, d = rows[index], rows[index + 1], rows[index + 2], rows[index + 3]
        word_a, word_b, word_c, word_d = words[a], words[b], words[c], words[d]
        for position in range(start, stop):
            histogram[slots[a, position]] += word_a
            histogram[slots[b, position]] += word_b
            histogram[slots[c, position]] += word_c
            histogram[slots[d, position]] += word_d
    for index in range(n_grouped, len(rows)):
        a = rows[index]
        for position in range(start, stop):
            histogram[slots[a, position]] += words[a]


@inlined
def accumulate(histogram: Int64[np.ndarray, " slots"], offset: int, n_bins: int, n_slots: int) -> None:
    """Turn one feature's sums by bin into sums by candidate split."""
    total = 0
    for slot in range(np.uint64(offset), np.uint64(offset + n_bins)):
        total += histogram[slot]
        histogram[slot] = total
    for cut in range(1, n_slots - n_bins):
        histogram[offset + n_bins + cut] = histogram[offset + n_bins] + histogram[offset + cut - 1]


@loop
def best_slot(
    histogram: Int64[np.ndarray, "words slots"],
    n_slots: int,
    totals: Int64[np.ndarray, " words"],
    scales: Float32[np.ndarray, " outputs"],
    penalty: np.float32,
    min_leaf_count: np.int32,
    gains: Int32[np.ndarray, " slots"],
) -> tuple[int, int, np.float32]:
    """The greatest gain, the first slot that has it, and the gain's scale. A split that is not allowed gains 0."""
    # A class's gain is at most the total size of its gradients, so small gradients leave room to scale gains up.
    least = scales[0]
    for output in range(len(scales)):
        least = scales[output] if scales[output] < least else least
    gain_scale = least / np.float32(len(scales)) if least > len(scales) else np.float32(1)
    counts, count = histogram[0], np.int32(totals[0])
    for slot in range(n_slots):
        gains[slot] = 0
    for output in range(len(scales)):
        word, half, unit = (output + 1) >> 1, (output + 1) & 1, np.float32(1) / scales[output]
        sums, total = histogram[word], unpack(totals[word], half)
        for slot in range(n_slots):
            left, left_count = unpack(sums[slot], half), np.int32(counts[slot])
            right, right_count = np.int32(total - left), np.int32(count - left_count)
            gain = _split_gain(
                np.float32(left) * unit,
                np.float32(right) * unit,
                np.float32(left_count),
                np.float32(right_count),
                penalty,
            )
            gains[slot] += np.int32(
                gain * gain_scale if _is_allowed(left_count, right_count, min_leaf_count) else np.float32(0)
            )
    best = 0
    for slot in range(n_slots):
        key = gains[slot] * MAX_SLOTS + (MAX_SLOTS - 1 - slot)  # One maximum finds both, and vectorises.
        best = key if key > best else best
    return best // MAX_SLOTS, MAX_SLOTS - 1 - best % MAX_SLOTS, gain_scale
