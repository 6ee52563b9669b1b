"""Statistics of the contingency tables of pairs of coded columns, whose last code means missing.

A row with one missing value is spread over that column's values, in proportion to their known weights. A row
with both missing is spread over the known cells likewise. Memory is linear in the number of rows, however many
levels the columns have.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import allocating, compiled, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs._utils.threads import run_ranges
from jaxfs.data.grouping import CodedColumns, make_slots, renumber

_ROWS_PER_PIECE = 200_000  # Less work than this is not worth a thread.
_ROUNDING = 1e-13  # Information of fewer bits than this is rounding error.


class TableStatistics(NamedTuple):
    """The statistics of each pair of columns. The entropies and the mutual information are in bits."""

    first_entropy: Float[np.ndarray, " pairs"]
    second_entropy: Float[np.ndarray, " pairs"]
    information: Float[np.ndarray, " pairs"]
    chi_squared: Float[np.ndarray, " pairs"]

    @property
    def gain_ratio(self) -> Float[np.ndarray, " pairs"]:
        return self._information_over(self.first_entropy)

    @property
    def symmetrical_uncertainty(self) -> Float[np.ndarray, " pairs"]:
        return self._information_over((self.first_entropy + self.second_entropy) / 2)

    def _information_over(self, entropy: Float[np.ndarray, " pairs"]) -> Float[np.ndarray, " pairs"]:
        return np.minimum(self.information / np.where(self.information > 0, entropy, 1), 1)


def table_statistics(
    columns: CodedColumns,
    weights: Float[np.ndarray, " rows"],
    firsts: Int[np.ndarray, " pairs"],
    seconds: Int[np.ndarray, " pairs"],
    n_threads: int,
) -> TableStatistics:
    """The statistics of the contingency table of columns ``firsts[i]`` and ``seconds[i]``, for each ``i``."""
    statistics = np.zeros((len(firsts), len(TableStatistics._fields)))
    max_codes = int(columns.n_codes.max())

    def work(start: int, stop: int) -> None:
        _cross_tabulate(
            columns, max_codes, weights, firsts[start:stop], seconds[start:stop], statistics[start:stop]
        )

    run_ranges(work, len(firsts), n_threads, 1 + _ROWS_PER_PIECE // len(weights))
    return TableStatistics(*statistics.T)


# A table's margin holds four numbers for each value of its column:
# - _PAIRED is the weight of the value's rows in which the other column is known.
# - _ALONE is the weight of its rows in which the other column is missing.
# - _SHARE is the value's share of all the rows in which its own column is known.
# - _TOTAL is its weight after the rows with missing values have been spread.
_PAIRED, _ALONE, _SHARE, _TOTAL = range(4)


@compiled
def _cross_tabulate(
    columns: CodedColumns,
    max_codes: int,
    weights: Float[np.ndarray, " rows"],
    firsts: Int[np.ndarray, " pairs"],
    seconds: Int[np.ndarray, " pairs"],
    statistics: Float[np.ndarray, "pairs 4"],
) -> None:
    n_rows = len(weights)
    cell_of_row, slots = empty(n_rows, np.int64), make_slots(n_rows)
    cells, counts = empty(2 * n_rows, np.int64), empty(2 * n_rows, np.float64)
    first_margins, second_margins = empty((max_codes, 4), np.float64), empty((max_codes, 4), np.float64)
    for pair in range(len(firsts)):
        first, second = columns.codes[firsts[pair]], columns.codes[seconds[pair]]
        height, width = columns.n_codes[firsts[pair]], columns.n_codes[seconds[pair]]
        for row in range(n_rows):
            cell_of_row[row] = first[row] * width + second[row]
        n_cells = height * width
        if n_cells > len(cells):  # The table is mostly empty, so keep only the cells that occur.
            n_cells = renumber(cell_of_row, cells, slots)
        else:
            for cell in range(n_cells):
                cells[cell] = cell
        counts[:n_cells] = 0
        for row in range(n_rows):
            counts[cell_of_row[row]] += weights[row]
        _summarise(
            cells[:n_cells],
            counts,
            first_margins[: height - 1],
            second_margins[: width - 1],
            statistics[pair],
        )


@allocating
def _summarise(
    cells: Int[np.ndarray, " cells"],
    counts: Float[np.ndarray, " capacity"],
    first: Float[np.ndarray, "first_values 4"],
    second: Float[np.ndarray, "second_values 4"],
    statistics: Float[np.ndarray, " 4"],
) -> None:
    """Write the statistics of one table, given the flat indices of its ``cells`` and their ``counts``.

    ``first`` and ``second`` are scratch space for the two margins.
    """
    first[:] = 0
    second[:] = 0
    paired = first_alone = second_alone = neither = 0.0
    for index in range(len(cells)):
        count = counts[index]
        if count == 0:
            continue
        i, j = divmod(cells[index], len(second) + 1)
        if i < len(first) and j < len(second):
            first[i, _PAIRED] += count
            second[j, _PAIRED] += count
            paired += count
        elif i < len(first):
            first[i, _ALONE] += count
            first_alone += count
        elif j < len(second):
            second[j, _ALONE] += count
            second_alone += count
        else:
            neither += count
    if paired == 0:  # The columns are never known together, so all statistics stay 0.
        return
    growth, total = 1 + neither / paired, paired + first_alone + second_alone + neither
    statistics[0] = _finish_margin(first, paired + first_alone, second_alone, growth, total)
    statistics[1] = _finish_margin(second, paired + second_alone, first_alone, growth, total)

    # Each cell is first counted with only the weight spread into it, and the cells that occur are then corrected.
    information = squares = 0.0
    if first_alone + second_alone > 0:
        information, squares = _spread_terms(first, second, total)
    for index in range(len(cells)):
        if counts[index] == 0:
            continue
        i, j = divmod(cells[index], len(second) + 1)
        if i < len(first) and j < len(second):
            before = _cell_terms(first, second, i, j, 0.0, total)
            terms = _cell_terms(first, second, i, j, counts[index] * growth, total)
            information, squares = information + terms[0] - before[0], squares + terms[1] - before[1]
    if information > _ROUNDING * total:
        statistics[2], statistics[3] = information / total, max(squares - total, 0.0)


@inlined
def _finish_margin(
    margin: Float[np.ndarray, "values 4"], known: float, to_spread: float, growth: float, total: float
) -> float:
    """Fill in each value's share and total, and return the column's entropy."""
    entropy = 0.0
    for value in range(len(margin)):
        paired, alone = margin[value, _PAIRED], margin[value, _ALONE]
        margin[value, _SHARE] = (paired + alone) / known
        margin[value, _TOTAL] = weight = paired * growth + alone + margin[value, _SHARE] * to_spread
        if weight > 0:
            entropy -= weight / total * math.log2(weight / total)
    return entropy


@allocating
def _spread_terms(
    first: Float[np.ndarray, "first_values 4"], second: Float[np.ndarray, "second_values 4"], total: float
) -> tuple[float, float]:
    """The sums of ``_cell_terms`` over all cells, if each held only the weight that is spread into it.

    Columns may have many levels, so this visits only the cells that receive weight from both margins.
    """
    from_first, from_second = _one_sided_terms(first, second, total), _one_sided_terms(second, first, total)
    information, squares = from_first[0] + from_second[0], from_first[1] + from_second[1]
    seconds_alone, n_alone = empty(len(second), np.int64), 0
    for j in range(len(second)):
        seconds_alone[n_alone] = j
        n_alone += second[j, _ALONE] > 0
    for i in range(len(first)):
        if first[i, _ALONE] > 0:
            for j in seconds_alone[:n_alone]:
                terms = _cell_terms(first, second, i, j, 0.0, total)
                information, squares = information + terms[0], squares + terms[1]
    return information, squares


@loop
def _one_sided_terms(
    own: Float[np.ndarray, "own_values 4"], other: Float[np.ndarray, "other_values 4"], total: float
) -> tuple[float, float]:
    """The sums of ``_cell_terms`` over the cells that receive only rows in which the other column is missing.

    In those cells both O and O / E are a product of one factor from each margin, so no cell need be visited.
    """
    shares = share_logs = share_ratios = 0.0
    for value in range(len(other)):
        share = other[value, _SHARE]
        if share > 0 and other[value, _ALONE] == 0:
            ratio = share * (total / other[value, _TOTAL])
            shares += share
            share_logs += share * math.log2(ratio)
            share_ratios += share * ratio
    information = squares = 0.0
    for value in range(len(own)):
        alone = own[value, _ALONE]
        if alone > 0:
            ratio = alone / own[value, _TOTAL]
            information += alone * (shares * math.log2(ratio) + share_logs)
            squares += alone * ratio * share_ratios
    return information, squares


@inlined
def _cell_terms(
    first: Float[np.ndarray, "first_values 4"],
    second: Float[np.ndarray, "second_values 4"],
    i: int,
    j: int,
    paired: float,
    total: float,
) -> tuple[float, float]:
    """O log2(O / E) and O^2 / E, where O and E are a cell's observed and expected weights."""
    observed = paired + first[i, _SHARE] * second[j, _ALONE] + second[j, _SHARE] * first[i, _ALONE]
    if observed == 0:
        return 0.0, 0.0
    ratio = observed / first[i, _TOTAL] * (total / second[j, _TOTAL])
    return observed * math.log2(ratio), observed * ratio
