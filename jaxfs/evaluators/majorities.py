"""Finds the majority class among rows that are equal under a mask, for decision tables and consistency.

Rows that are equal on the selected features form an entry, as in a decision table. An entry's rows of one class
form a cell. Only the cells that occur are stored, so memory does not grow with the number of classes. The cells
of an entry form a linked list, from its last class to its first.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from jaxfs._utils.jit import allocating, compiled, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs.data.grouping import CodedColumns, group_rows, make_slots

_NONE = -1
# With so few classes, comparing them all is quicker than a branch that the processor cannot predict.
_FEW_CLASSES = 3
ROWS_PER_PIECE = 20_000  # Less work than this is not worth giving to a thread.

# These are the columns of ``entry_fields``. The majority cell is the heaviest, or the first of those that tie.
_LAST_CELL, _MAJORITY_CELL, _MAJORITY_WEIGHT = range(3)
# These are the columns of ``cell_fields``.
_ENTRY, _LABEL, _WEIGHT, _PREVIOUS_CELL = range(4)


class Voters(NamedTuple):
    """The classes and weights of the rows that vote.

    Attributes:
        weights: The weights as whole numbers, so that their sums are exact.
        by_class: The indices of the rows, sorted by class.
        class_edges: Where each class starts in ``by_class``, and where the last one ends.
    """

    labels: Int[np.ndarray, " rows"]
    weights: Int[np.ndarray, " rows"]
    by_class: Int[np.ndarray, " rows"]
    class_edges: Int[np.ndarray, " classes+1"]

    @classmethod
    def of(cls, labels: Int[np.ndarray, " rows"], weights: Int[np.ndarray, " rows"]) -> Self:
        by_class = np.argsort(labels, kind="stable").astype(np.uint32)
        return cls(labels, weights, by_class, np.cumsum(np.bincount(labels + 1)))


@compiled
def majority_weights(
    columns: CodedColumns,
    voters: Voters,
    masks: Bool[np.ndarray, "masks features"],
    totals: Int[np.ndarray, " masks"],
) -> None:
    """Write, for each mask, the weight of the rows that have their entry's majority class."""
    n_rows = len(voters.labels)
    entries, distinct, slots = empty(n_rows, np.int64), empty(n_rows, np.int64), make_slots(n_rows)
    entry_fields, cell_fields, cells = _allocate(n_rows)
    for index in range(len(masks)):
        n_entries = group_rows(columns, masks[index], entries, distinct, slots)
        _tally(entries, voters, entry_fields[:n_entries], cell_fields, cells)
        total = 0
        for entry in range(n_entries):
            total += entry_fields[entry, _MAJORITY_WEIGHT]
        totals[index] = total


@compiled
def match_votes(
    columns: CodedColumns,
    voters: Voters,
    block_edges: Int[np.ndarray, " edges"],
    masks: Bool[np.ndarray, "masks features"],
    winners: Int[np.ndarray, "masks queries"],
    votes: Int[np.ndarray, "masks queries_or_none classes"],
) -> None:
    """Write the votes of the rows that match each query, or of all rows if none does, and the winning class.

    The queries are the rows from ``block_edges[0]`` on. The rows between two edges form a block, and do not vote
    on each other or on themselves. ``votes`` must be all zeros. If only the winners are wanted, its axis of
    queries may be empty.
    """
    labels, weights, first_query = voters.labels, voters.weights, block_edges[0]
    n_rows = len(labels)
    entries, distinct, slots = empty(n_rows, np.int64), empty(n_rows, np.int64), make_slots(n_rows)
    entry_fields, cell_fields, cells = _allocate(n_rows)
    overall = empty(votes.shape[2], np.int32)
    overall[:] = 0
    for row in range(n_rows):
        overall[labels[row]] += weights[row]
    commonest = _argmax(overall)
    most = overall[commonest]
    for index in range(len(masks)):
        n_entries = group_rows(columns, masks[index], entries, distinct, slots)
        _tally(entries, voters, entry_fields[:n_entries], cell_fields, cells)
        for block in range(len(block_edges) - 1):
            start, stop = block_edges[block], block_edges[block + 1]
            for row in range(start, stop):
                cell_fields[cells[row], _WEIGHT] -= weights[row]
                overall[labels[row]] -= weights[row]
            # A majority class that lost no weight with the block is still the majority.
            default = commonest if overall[commonest] == most else _argmax(overall)
            for row in range(start, stop):
                entry, query = np.uint64(entries[row]), row - first_query
                majority = np.uint32(entry_fields[entry, _MAJORITY_CELL])
                winner, weight = cell_fields[majority, _LABEL], cell_fields[majority, _WEIGHT]
                if len(overall) <= _FEW_CLASSES or weight < entry_fields[entry, _MAJORITY_WEIGHT]:
                    winner, weight = _heaviest(cell_fields, entry_fields[entry, _LAST_CELL])
                winners[index, query] = winner if weight else default
                if votes.shape[1] and weight:
                    cell = entry_fields[entry, _LAST_CELL]
                    while cell != _NONE:
                        votes[index, query, cell_fields[cell, _LABEL]] = cell_fields[cell, _WEIGHT]
                        cell = cell_fields[cell, _PREVIOUS_CELL]
                elif votes.shape[1]:
                    for label in range(len(overall)):
                        votes[index, query, label] = overall[label]
            for row in range(start, stop):
                cell_fields[cells[row], _WEIGHT] += weights[row]
                overall[labels[row]] += weights[row]


@loop
def _argmax(weights: Int[np.ndarray, " classes"]) -> int:
    winner = 0
    for label in range(len(weights)):
        winner = label if weights[label] > weights[winner] else winner
    return winner


@allocating
def _allocate(
    n_rows: int,
) -> tuple[Int[np.ndarray, "entries 3"], Int[np.ndarray, "cells 4"], Int[np.ndarray, " rows"]]:
    return empty((n_rows, 3), np.int32), empty((n_rows, 4), np.int32), empty(n_rows, np.uint32)


@loop
def _tally(
    entries: Int[np.ndarray, " rows"],
    voters: Voters,
    entry_fields: Int[np.ndarray, "entries 3"],
    cell_fields: Int[np.ndarray, "cells 4"],
    cells: Int[np.ndarray, " rows"],
) -> None:
    """Write each row's cell, and fill in the fields of the cells and entries."""
    for each in range(len(entry_fields)):
        entry_fields[each, _LAST_CELL], entry_fields[each, _MAJORITY_WEIGHT] = _NONE, 0
    n_cells = 0
    for label in range(len(voters.class_edges) - 1):
        first_of_class = n_cells
        for row in voters.by_class[voters.class_edges[label] : voters.class_edges[label + 1]]:
            entry = np.uint64(entries[row])
            if entry_fields[entry, _LAST_CELL] < first_of_class:
                cell_fields[n_cells, _ENTRY], cell_fields[n_cells, _LABEL] = entry, label
                cell_fields[n_cells, _WEIGHT], cell_fields[n_cells, _PREVIOUS_CELL] = (
                    0,
                    entry_fields[entry, _LAST_CELL],
                )
                entry_fields[entry, _LAST_CELL] = n_cells
                n_cells += 1
            cells[row] = own = np.uint32(entry_fields[entry, _LAST_CELL])
            cell_fields[own, _WEIGHT] += voters.weights[row]
    for cell in range(n_cells - 1, -1, -1):
        entry, weight = np.uint64(cell_fields[cell, _ENTRY]), cell_fields[cell, _WEIGHT]
        majority, majority_weight = entry_fields[entry, _MAJORITY_CELL], entry_fields[entry, _MAJORITY_WEIGHT]
        entry_fields[entry, _MAJORITY_CELL], entry_fields[entry, _MAJORITY_WEIGHT] = (
            cell if weight >= majority_weight else majority,
            max(weight, majority_weight),
        )


@inlined
def _heaviest(cell_fields: Int[np.ndarray, "cells 4"], cell: int) -> tuple[int, int]:
    """The heaviest class and its weight, in the list that starts at a cell. A tie goes to the first class."""
    winner, most = 0, 0
    while cell != _NONE:
        own = np.uint32(cell)
        label, weight, cell = (
            cell_fields[own, _LABEL],
            cell_fields[own, _WEIGHT],
            cell_fields[own, _PREVIOUS_CELL],
        )
        winner, most = label if weight >= most else winner, max(weight, most)
    return winner, most
