"""Symmetrical uncertainty of pairs of plain columns, whose tables are counted 64 rows at a time."""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, UInt64
from numba import uint64

from jaxfs._utils.jit import compiled_loop, inlined
from jaxfs._utils.scratch import intrinsic
from jaxfs._utils.threads import run_ranges
from jaxfs.data.grouping import CodedColumns

_MAX_VALUES = 8  # with more, going through the rows is as quick
_WORDS_PER_PIECE = 100_000  # less work than this is not worth handing to a thread
_WORDS_PER_PAIR = 16  # the work that a pair costs beside its counting


class BitColumns(NamedTuple):
    """A set of rows for each value of each plain column: one with few values, none missing, and equal weights.

    Attributes:
        edges: Column ``i`` has the sets from edge ``i`` up to edge ``i + 1``.
        column_bits: The entropy of each column, times the number of rows.
    """

    is_plain: Bool[np.ndarray, " features"]
    edges: Int[np.ndarray, " features+1"]
    sets: UInt64[np.ndarray, "values words"]
    column_bits: Float[np.ndarray, " features"]
    x_log_x: Float[np.ndarray, " rows+1"]

    @classmethod
    def of(cls, columns: CodedColumns, weights: Float[np.ndarray, " rows"]) -> Self:
        n_values, counts = columns.n_codes - 1, np.arange(len(weights) + 1)  # the last code means missing
        is_plain = (n_values <= _MAX_VALUES) & (columns.codes.max(axis=1) < n_values) & (np.ptp(weights) == 0)
        edges = np.append(0, np.cumsum(n_values * is_plain))
        sets = np.zeros((edges[-1], -(-len(weights) // 64)), np.uint64)
        packed = cls(is_plain, edges, sets, np.zeros(len(is_plain)), counts * np.log2(np.maximum(counts, 1)))
        _pack(columns.codes, packed)
        return packed

    def uncertainties(
        self, firsts: Int[np.ndarray, " pairs"], seconds: Int[np.ndarray, " pairs"], n_threads: int
    ) -> Float[np.ndarray, " pairs"]:
        """NaN for a pair with a column that is not plain."""
        result = np.empty(len(firsts))

        def work(start: int, stop: int) -> None:
            _cross(self, firsts[start:stop], seconds[start:stop], result[start:stop])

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
    is_plain, edges, sets, column_bits, x_log_x = packed
    for feature in range(len(codes)):
        if is_plain[feature]:
            for row, code in enumerate(codes[feature]):
                sets[edges[feature] + code, row >> 6] |= uint64(1) << uint64(row & 63)
            column_bits[feature] = x_log_x[-1]
            for value in range(edges[feature], edges[feature + 1]):
                column_bits[feature] -= x_log_x[_shared_rows(sets, value, value)]


@compiled_loop
def _cross(
    packed: BitColumns,
    firsts: Int[np.ndarray, " pairs"],
    seconds: Int[np.ndarray, " pairs"],
    uncertainties: Float[np.ndarray, " pairs"],
) -> None:
    is_plain, edges, sets, column_bits, x_log_x = packed
    for pair in range(len(firsts)):
        first, second = firsts[pair], seconds[pair]
        if not (is_plain[first] and is_plain[second]):
            uncertainties[pair] = np.nan
            continue
        apart, together = column_bits[first] + column_bits[second], x_log_x[-1]
        for i in range(edges[first], edges[first + 1]):
            for j in range(edges[second], edges[second + 1]):
                together -= x_log_x[_shared_rows(sets, i, j)]
        uncertainties[pair] = min(max(2 * (apart - together) / apart, 0.0), 1.0) if apart > 0 else 0.0
