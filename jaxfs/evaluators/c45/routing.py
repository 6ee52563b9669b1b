"""Sends training rows down a tree, and traverses it without a stack."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped, UInt64
from numba import uint64

from jaxfs._utils.jit import inlined, loop
from jaxfs.evaluators.c45.layout import (
    MAX_LEVELS_IN_FULL,
    TOLERANCE,
    TrainingSet,
    Workspace,
    WorkspaceFullError,
)
from jaxfs.evaluators.c45.splits import trailing_zeros

DONE = NO_CHILD = -1


@inlined
def child_for(nodes: Shaped[np.ndarray, " nodes"], node: Any, value: float) -> int:
    """The child that a known value leads to, or ``NO_CHILD``."""
    if not math.isnan(node.threshold):
        return node.first_child + int(value > node.threshold)
    level = int(value)
    low, high = node.first_child, node.first_child + min(level, node.n_children - 1)
    # The first guess is right if every level has a branch. Otherwise a binary search follows.
    while low < high and nodes[high].branch != level:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if nodes[middle].branch < level else (low, middle)
    return high if nodes[high].branch == level else NO_CHILD


@inlined
def take_nodes(work: Workspace, count: int) -> int:
    """Reserve ``count`` adjacent nodes, and return the index of the first."""
    work.n_nodes[0] += count
    if work.n_nodes[0] > len(work.tree.nodes):
        raise WorkspaceFullError
    return work.n_nodes[0] - count


@loop
def partition(train: TrainingSet, work: Workspace, index: int) -> None:
    """Sort a node's entries by branch, with missing values last, and set each child's range and share."""
    nodes, entries, spare, node = work.tree.nodes, work.entries, work.scratch.entries, work.tree.nodes[index]
    column = train.columns[node.feature]
    if train.n_levels[node.feature] > MAX_LEVELS_IN_FULL:
        _branch_for_new_levels(column, work, index)
    children = nodes[node.first_child : node.first_child + node.n_children]
    own = entries[node.start : node.stop]
    for child in children:
        child.known_stop, child.share = 0, 0.0
    for position, entry in enumerate(own):
        spare[position] = entry
        if not math.isnan(column[entry.row]):
            child = nodes[child_for(nodes, node, column[entry.row])]
            child.known_stop += 1
            child.share += entry.weight

    known_weight, end = 0.0, node.start
    for child in children:
        known_weight += child.share
        child.known_start = end
        end += child.known_stop
        child.known_stop = child.known_start
    for child in children:
        child.share = child.share / known_weight if known_weight > 0 else 1 / len(children)

    node.missing_start = end
    for entry in spare[: len(own)]:
        if math.isnan(column[entry.row]):
            entries[end] = entry
            end += 1
        else:
            child = nodes[child_for(nodes, node, column[entry.row])]
            entries[child.known_stop] = entry
            child.known_stop += 1


@loop
def _branch_for_new_levels(column: Float[np.ndarray, " rows"], work: Workspace, index: int) -> None:
    """Add an empty leaf for each level that has entries at the node but no branch.

    Siblings must be adjacent, so the existing children move to new nodes too.
    """
    (nodes, class_weights), bits, node = work.tree, work.scratch.level_bits, work.tree.nodes[index]
    old, old_stop, n_levels = node.first_child, node.first_child + node.n_children, 0
    for child in nodes[old:old_stop]:
        n_levels += _set_bit(bits, child.branch)
    for entry in work.entries[node.start : node.stop]:
        if not math.isnan(column[entry.row]):
            n_levels += _set_bit(bits, int(column[entry.row]))
    if n_levels > node.n_children:
        node.first_child, node.n_children = take_nodes(work, n_levels), n_levels
    new = node.first_child
    for word in range(len(bits)):
        while bits[word]:
            level = 64 * word + np.int64(trailing_zeros(bits[word]))
            bits[word] &= bits[word] - uint64(1)
            child, is_old = nodes[new], old < old_stop and nodes[old].branch == level
            if is_old:
                nodes[new] = nodes[old]
            else:
                child.parent, child.branch, child.n_children = index, level, 0
                child.weight = child.errors = 0.0
            for label in range(class_weights.shape[1]):
                class_weights[new, label] = class_weights[old, label] if is_old else 0.0
            for grandchild in range(child.first_child, child.first_child + child.n_children):
                nodes[grandchild].parent = new
            old, new = old + is_old, new + 1


@inlined
def _set_bit(bits: UInt64[np.ndarray, " words"], position: int) -> bool:
    """Set a bit, and return whether it was clear before."""
    before = bits[position >> 6]
    bits[position >> 6] = before | uint64(1) << uint64(position & 63)
    return bits[position >> 6] != before


@inlined
def receive_rows(entries: Shaped[np.ndarray, " entries"], parent: Any, child: Any) -> None:
    """Give a child of a partitioned node its entries. They are copied only if some values are missing."""
    if parent.missing_start == parent.stop or child.share <= TOLERANCE:
        child.start, child.stop, child.free = child.known_start, child.known_stop, parent.free
        return
    child.start = child.stop = parent.free
    append_rows(entries, child, child.known_start, child.known_stop, 1.0)
    append_rows(entries, child, parent.missing_start, parent.stop, child.share)


@inlined
def append_rows(
    entries: Shaped[np.ndarray, " entries"], node: Any, start: int, stop: int, share: float
) -> None:
    """Append entries to a node, with their weights times ``share``. The node's entries must be the last in use."""
    if node.stop + stop - start > len(entries):
        raise WorkspaceFullError
    for position in range(start, stop):
        entries[node.stop] = entries[position]
        entries[node.stop].weight *= share
        node.stop += 1
    node.free = node.stop


@inlined
def weigh_classes(
    entries: Shaped[np.ndarray, " entries"], node: Any, class_weights: Float[np.ndarray, " classes"]
) -> float:
    """Fill in the weight of each class among a node's entries, and return the total."""
    for label in range(len(class_weights)):
        class_weights[label] = 0.0
    for entry in entries[node.start : node.stop]:
        class_weights[entry.label] += entry.weight
    total = 0.0
    for weight in class_weights:
        total += weight
    return total


@inlined
def leaf_errors(class_weights: Float[np.ndarray, " classes"]) -> float:
    """The weight outside the heaviest class."""
    total = heaviest = 0.0
    for weight in class_weights:
        total += weight
        heaviest = weight if weight > heaviest else heaviest
    return total - heaviest


@inlined
def is_last_child(nodes: Shaped[np.ndarray, " nodes"], index: int) -> bool:
    parent = nodes[nodes[index].parent]
    return index == parent.first_child + parent.n_children - 1


@inlined
def advance(
    nodes: Shaped[np.ndarray, " nodes"],
    entries: Shaped[np.ndarray, " entries"],
    root: int,
    index: int,
    descend: bool,
) -> int:
    """Move to the next node under ``root``, depth first, and give it its rows. At the end, return ``DONE``."""
    if descend:
        index = nodes[index].first_child
    else:
        while index != root and is_last_child(nodes, index):
            index = nodes[index].parent
        if index == root:
            return DONE
        index += 1
    receive_rows(entries, nodes[nodes[index].parent], nodes[index])
    return index
