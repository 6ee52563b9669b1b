"""The majority class of the rows that are equal under a mask, in memory that is free of the class count.

Equal rows make an entry, and an entry's rows of one class make a cell. Only the cells that occur are held, and
an entry's cells are linked from its last class to its first.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from jaxfs._utils.jit import allocating, compiled, inlined, loop
from jaxfs._utils.scratch import empty
from jaxfs.data.grouping import CodedColumns, group_rows, make_slots

_NONE = -1
_FEW_CLASSES = 3  # comparing these is quicker than a branch that cannot be foreseen
ROWS_PER_PIECE = 20_000  # less work than this is not worth handing to a thread

# Of an entry: its last cell, its first heaviest cell, and that one's weight.
_LAST, _LEADER, _LEAD = range(3)
# Of a cell: its entry, class and weight, and the entry's cell before it.
_ENTRY, _LABEL, _WEIGHT, _BEFORE = range(4)


class Voters(NamedTuple):
    """Each row's class and whole weight, and the rows in order of class, with each class's bounds there."""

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
    of_entry, of_cell, cells = _make_room(n_rows)
    for index in range(len(masks)):
        n_entries = group_rows(columns, masks[index], entries, distinct, slots)
        _tally(entries, voters, of_entry[:n_entries], of_cell, cells)
        total = 0
        for entry in range(n_entries):
            total += of_entry[entry, _LEAD]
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

    The queries are the rows from ``block_edges[0]`` on. A block lies between two edges, and has no vote on
    its own rows. ``votes`` comes as zeros, and may have no queries if only the winners are wanted.
    """
    labels, weights, first_query = voters.labels, voters.weights, block_edges[0]
    n_rows = len(labels)
    entries, distinct, slots = empty(n_rows, np.int64), empty(n_rows, np.int64), make_slots(n_rows)
    of_entry, of_cell, cells = _make_room(n_rows)
    overall = empty(votes.shape[2], np.int32)
    overall[:] = 0
    for row in range(n_rows):
        overall[labels[row]] += weights[row]
    commonest = _first_greatest(overall)
    most = overall[commonest]
    for index in range(len(masks)):
        n_entries = group_rows(columns, masks[index], entries, distinct, slots)
        _tally(entries, voters, of_entry[:n_entries], of_cell, cells)
        for block in range(len(block_edges) - 1):
            start, stop = block_edges[block], block_edges[block + 1]
            for row in range(start, stop):
                of_cell[cells[row], _WEIGHT] -= weights[row]
                overall[labels[row]] -= weights[row]
            # A leader that has lost no weight to the block still leads.
            default = commonest if overall[commonest] == most else _first_greatest(overall)
            for row in range(start, stop):
                entry, query = np.uint64(entries[row]), row - first_query
                leader = np.uint32(of_entry[entry, _LEADER])
                winner, weight = of_cell[leader, _LABEL], of_cell[leader, _WEIGHT]
                if len(overall) <= _FEW_CLASSES or weight < of_entry[entry, _LEAD]:
                    winner, weight = _heaviest(of_cell, of_entry[entry, _LAST])
                winners[index, query] = winner if weight else default
                if votes.shape[1] and weight:
                    cell = of_entry[entry, _LAST]
                    while cell != _NONE:
                        votes[index, query, of_cell[cell, _LABEL]] = of_cell[cell, _WEIGHT]
                        cell = of_cell[cell, _BEFORE]
                elif votes.shape[1]:
                    for label in range(len(overall)):
                        votes[index, query, label] = overall[label]
            for row in range(start, stop):
                of_cell[cells[row], _WEIGHT] += weights[row]
                overall[labels[row]] += weights[row]


@loop
def _first_greatest(weights: Int[np.ndarray, " classes"]) -> int:
    winner = 0
    for label in range(len(weights)):
        winner = label if weights[label] > weights[winner] else winner
    return winner


@allocating
def _make_room(
    n_rows: int,
) -> tuple[Int[np.ndarray, "entries 3"], Int[np.ndarray, "cells 4"], Int[np.ndarray, " rows"]]:
    return empty((n_rows, 3), np.int32), empty((n_rows, 4), np.int32), empty(n_rows, np.uint32)


@loop
def _tally(
    entries: Int[np.ndarray, " rows"],
    voters: Voters,
    of_entry: Int[np.ndarray, "entries 3"],
    of_cell: Int[np.ndarray, "cells 4"],
    cells: Int[np.ndarray, " rows"],
) -> None:
    """Write each row's cell, and the facts of the cells and entries."""
    for each in range(len(of_entry)):
        of_entry[each, _LAST], of_entry[each, _LEAD] = _NONE, 0
    n_cells = 0
    for label in range(len(voters.class_edges) - 1):
        first_of_class = n_cells
        for row in voters.by_class[voters.class_edges[label] : voters.class_edges[label + 1]]:
            entry = np.uint64(entries[row])
            if of_entry[entry, _LAST] < first_of_class:
                of_cell[n_cells, _ENTRY], of_cell[n_cells, _LABEL] = entry, label
                of_cell[n_cells, _WEIGHT], of_cell[n_cells, _BEFORE] = 0, of_entry[entry, _LAST]
                of_entry[entry, _LAST] = n_cells
                n_cells += 1
            cells[row] = own = np.uint32(of_entry[entry, _LAST])
            of_cell[own, _WEIGHT] += voters.weights[row]
    for cell in range(n_cells - 1, -1, -1):
        entry, weight = np.uint64(of_cell[cell, _ENTRY]), of_cell[cell, _WEIGHT]
        leader, lead = of_entry[entry, _LEADER], of_entry[entry, _LEAD]
        of_entry[entry, _LEADER], of_entry[entry, _LEAD] = (
            cell if weight >= lead else leader,
            max(weight, lead),
        )


@inlined
def _heaviest(of_cell: Int[np.ndarray, "cells 4"], cell: int) -> tuple[int, int]:
    """The first heaviest class, and its weight, among a cell and those before it."""
    winner, most = 0, 0
    while cell != _NONE:
        own = np.uint32(cell)
        label, weight, cell = of_cell[own, _LABEL], of_cell[own, _WEIGHT], of_cell[own, _BEFORE]
        winner, most = label if weight >= most else winner, max(weight, most)
    return winner, most
