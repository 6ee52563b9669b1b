"""Sends training rows down a tree, and walks it without a stack."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jaxfs.kernels.c45.layout import TOLERANCE, OutOfRoomError, internal

DONE = -1


@internal
def branch_of(threshold: float, value: float) -> int:
    """The branch that a known value takes."""
    return int(value) if math.isnan(threshold) else int(value > threshold)


@internal
def partition(
    columns: Float[np.ndarray, "features rows"],
    nodes: Shaped[np.ndarray, " nodes"],
    entries: Shaped[np.ndarray, " entries"],
    spare: Shaped[np.ndarray, " rows"],
    node: Any,
) -> None:
    """Order a node's entries by branch, with those that miss its feature last, and tell the children."""
    column, threshold = columns[node.feature], node.threshold
    children = nodes[node.first_child : node.first_child + node.n_children]
    own = entries[node.start : node.stop]
    for child in children:
        child.known_stop, child.share = 0, 0.0
    for place, entry in enumerate(own):
        spare[place] = entry
        if not math.isnan(column[entry.row]):
            child = children[branch_of(threshold, column[entry.row])]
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
            child = children[branch_of(threshold, column[entry.row])]
            entries[child.known_stop] = entry
            child.known_stop += 1


@internal
def receive_rows(entries: Shaped[np.ndarray, " entries"], parent: Any, child: Any) -> None:
    """Give a child of a partitioned node its entries. They are copied only if missing rows join them."""
    if parent.missing_start == parent.stop or child.share <= TOLERANCE:
        child.start, child.stop, child.free = child.known_start, child.known_stop, parent.free
        return
    child.start = child.stop = parent.free
    append_rows(entries, child, child.known_start, child.known_stop, 1.0)
    append_rows(entries, child, parent.missing_start, parent.stop, child.share)


@internal
def append_rows(
    entries: Shaped[np.ndarray, " entries"], node: Any, start: int, stop: int, share: float
) -> None:
    """Add a share of some entries to a node whose own are the last in use."""
    if node.stop + stop - start > len(entries):
        raise OutOfRoomError
    for place in range(start, stop):
        entries[node.stop] = entries[place]
        entries[node.stop].weight *= share
        node.stop += 1
    node.free = node.stop


@internal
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


@internal
def leaf_errors(class_weights: Float[np.ndarray, " classes"]) -> float:
    """The weight outside the heaviest class."""
    total = heaviest = 0.0
    for weight in class_weights:
        total += weight
        heaviest = weight if weight > heaviest else heaviest
    return total - heaviest


@internal
def is_last_child(nodes: Shaped[np.ndarray, " nodes"], index: int) -> bool:
    parent = nodes[nodes[index].parent]
    return index == parent.first_child + parent.n_children - 1


@internal
def advance(
    nodes: Shaped[np.ndarray, " nodes"],
    entries: Shaped[np.ndarray, " entries"],
    root: int,
    index: int,
    descend: bool,
) -> int:
    """Move to the next node under ``root``, depth first, and give it its rows. ``DONE`` after the last."""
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
