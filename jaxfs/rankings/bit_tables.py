"""The symmetrical uncertainty of pairs of columns, with their contingency tables counted 64 rows at a time.

CFS on a wide table spends most of its time on pairs of features, and discretised features have few values.
Holding the rows of each value as a bit set makes a table's cell one AND and one bit count for each 64 rows,
which is much faster than ``contingency.py``. That module handles the columns that cannot be packed.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, UInt64
from numba import uint64

from jaxfs._utils.jit import compiled_loop, inlined
from jaxfs._utils.scratch import intrinsic
from jaxfs._utils.threads import run_ranges
from jaxfs.data.grouping import CodedColumns

_MAX_VALUES = 8  # With more values than this, a pass over the rows is as fast.
_WORDS_PER_PIECE = 100_000  # Less work than this is not worth a thread.
_WORDS_PER_PAIR = 16  # A pair's fixed overhead costs as much as counting this many words.


class BitColumns(NamedTuple):
    """The rows that have each value of each column, as bit sets.

    Attributes:
        is_packed: Whether a column has bit sets. It needs few values, none missing, and rows of equal weight.
        edges: Column ``i`` has ``sets[edges[i]:edges[i + 1]]``.
        sets: One bit for each row, set if the row has the value.
        entropies: The entropy of each column, times the number of rows.
        x_log_x: ``n * log2(n)`` for every possible count ``n``.
    """

    is_packed: Bool[np.ndarray, " features"]
    edges: Int[np.ndarray, " features+1"]
    sets: UInt64[np.ndarray, "values words"]
    entropies: Float[np.ndarray, " features"]
    x_log_x: Float[np.ndarray, " rows+1"]

    @classmethod
    def of(cls, columns: CodedColumns, weights: Float[np.ndarray, " rows"]) -> Self:
        n_values, counts = columns.n_codes - 1, np.arange(len(weights) + 1)  # The last code means missing.
        is_complete = columns.codes.max(axis=1) < n_values
        is_packed = (n_values <= _MAX_VALUES) & is_complete & (np.ptp(weights) == 0)
        edges = np.append(0, np.cumsum(n_values * is_packed))
        sets = np.zeros((edges[-1], -(-len(weights) // 64)), np.uint64)
        packed = cls(
            is_packed, edges, sets, np.zeros(len(is_packed)), counts * np.log2(np.maximum(counts, 1))
        )
        _pack(columns.codes, packed)
        return packed

    def uncertainties(
        self, firsts: Int[np.ndarray, " pairs"], seconds: Int[np.ndarray, " pairs"], n_threads: int
    ) -> Float[np.ndarray, " pairs"]:
        """The symmetrical uncertainty of each pair, or NaN if either of its columns is not packed."""
        result = np.empty(len(firsts))

        def work(start: int, stop: int) -> None:
            _pair_uncertainties(self, firsts[start:stop], seconds[start:stop], result[start:stop])

        run_ranges(
            work, len(firsts), n_threads, 1 + _WORDS_PER_PIECE // (_WORDS_PER_PAIR + self.sets.shape[1])
        )
        return result


def _type_count_bits(typing_context: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_count_bits = intrinsic(_type_count_bits)


@inlined
def _shared_rows(sets: UInt64[np.ndarray, "values words"], first: int, second: int) -> np.uint64:
    count = uint64(0)
    for word in range(sets.shape[1]):
        count += _count_bits(sets[uint64(first), word] & sets[uint64(second), word])
    return count


@compiled_loop
def _pack(codes: Int[np.ndarray, "features rows"], packed: BitColumns) -> None:
    is_packed, edges, sets, entropies, x_log_x = packed
    for feature in range(len(codes)):
        if is_packed[feature]:
            for row, code in enumerate(codes[feature]):
                sets[edges[feature] + code, row >> 6] |= uint64(1) << uint64(row & 63)
            entropies[feature] = x_log_x[-1]
            for value in range(edges[feature], edges[feature + 1]):
                entropies[feature] -= x_log_x[_shared_rows(sets, value, value)]


@compiled_loop
def _pair_uncertainties(
    packed: BitColumns,
    firsts: Int[np.ndarray, " pairs"],
    seconds: Int[np.ndarray, " pairs"],
    uncertainties: Float[np.ndarray, " pairs"],
) -> None:
    is_packed, edges, sets, entropies, x_log_x = packed
    for pair in range(len(firsts)):
        first, second = firsts[pair], seconds[pair]
        if not (is_packed[first] and is_packed[second]):
            uncertainties[pair] = np.nan
            continue
        separate, joint = entropies[first] + entropies[second], x_log_x[-1]
        for i in range(edges[first], edges[first + 1]):
            for j in range(edges[second], edges[second + 1]):
                joint -= x_log_x[_shared_rows(sets, i, j)]
        uncertainties[pair] = min(max(2 * (separate - joint) / separate, 0.0), 1.0) if separate > 0 else 0.0
