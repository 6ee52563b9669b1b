"""Error-based pruning, with subtree raising."""

import math

import numpy as np

from jaxfs._utils.jit import inlined, loop
from jaxfs.evaluators.c45.layout import TOLERANCE, Rules, TrainingSet, Workspace
from jaxfs.evaluators.c45.routing import (
    DONE,
    advance,
    append_rows,
    is_last_child,
    leaf_errors,
    partition,
    receive_rows,
    weigh_classes,
)

_MARGIN = 0.1 + TOLERANCE  # A simpler tree is preferred unless it adds this many estimated errors.


@inlined
def prune(train: TrainingSet, work: Workspace, rules: Rules, has_missing: bool) -> None:
    """Simplify each node after its children. A raised subtree takes the node's rows and is pruned anew."""
    nodes, class_weights = work.tree
    index, is_new = np.int64(0), True
    while True:
        node = nodes[index]
        if is_new:
            node.weight = weigh_classes(work.entries, node, class_weights[index])
            if node.n_children:
                partition(train, work, index)
                index = node.first_child
                receive_rows(work.entries, node, nodes[index])
                continue
            node.errors = _estimate_errors(rules, node.weight, leaf_errors(class_weights[index]))
        elif _simplify(train, work, rules, has_missing, index):
            is_new = True
            continue
        if index == 0:
            return
        is_new = not is_last_child(nodes, index)
        index = index + 1 if is_new else node.parent
        if is_new:
            receive_rows(work.entries, nodes[node.parent], nodes[index])


@inlined
def _simplify(train: TrainingSet, work: Workspace, rules: Rules, has_missing: bool, index: int) -> bool:
    """Keep a node, make it a leaf, or put its heaviest child in its place. Return whether a child was raised."""
    nodes, node = work.tree.nodes, work.tree.nodes[index]
    as_subtree, heaviest = 0.0, node.first_child
    for child in range(node.first_child, node.first_child + node.n_children):
        as_subtree += nodes[child].errors
        if nodes[child].weight > nodes[heaviest].weight - TOLERANCE:
            heaviest = child
    as_leaf = _estimate_errors(rules, node.weight, leaf_errors(work.tree.class_weights[index]))
    as_raised = math.inf
    if rules.raise_subtrees and nodes[heaviest].n_children:
        as_raised = _estimate_raised(train, work, rules, has_missing, heaviest)

    if as_leaf < as_subtree + _MARGIN and as_leaf < as_raised + _MARGIN:
        node.n_children, node.errors = 0, as_leaf
        return False
    if as_raised >= as_subtree + _MARGIN:
        node.errors = as_subtree
        return False
    raised = nodes[heaviest]
    node.feature, node.threshold = raised.feature, raised.threshold
    node.first_child, node.n_children = raised.first_child, raised.n_children
    for child in range(node.first_child, node.first_child + node.n_children):
        nodes[child].parent = index
    return True


@inlined
def _estimate_raised(
    train: TrainingSet, work: Workspace, rules: Rules, has_missing: bool, root: int
) -> float:
    """A subtree's estimated errors if it were given all of its parent's rows.

    Without missing values its own rows would stay where they are, so only its siblings' rows are sent down.
    """
    nodes, entries, class_weights = work.tree.nodes, work.entries, work.scratch.per_class[0]
    top, parent = nodes[root], nodes[nodes[root].parent]
    top.start = top.stop = parent.free
    append_rows(entries, top, parent.start, top.known_start, 1.0)
    append_rows(entries, top, top.known_start if has_missing else top.known_stop, parent.stop, 1.0)
    index, errors = root, 0.0
    while index != DONE:
        node = nodes[index]
        descend = node.n_children > 0 and node.stop > node.start
        if descend:
            partition(train, work, index)
        elif node.stop > node.start:
            weight = weigh_classes(entries, node, class_weights)
            if not has_missing:
                weight += node.weight
                for label in range(len(class_weights)):
                    class_weights[label] += work.tree.class_weights[index, label]
            errors += _estimate_errors(rules, weight, leaf_errors(class_weights))
        elif not has_missing:
            errors += node.errors
        index = advance(nodes, entries, root, index, descend)
    return errors


@loop
def _estimate_errors(rules: Rules, weight: float, errors: float) -> float:
    """The upper confidence limit of a leaf's errors.

    It is the exact binomial limit for no errors, a normal approximation from one error up, and linear between.
    """
    if weight < TOLERANCE:
        return 0.0
    if errors >= 1:
        return _normal_limit(rules.deviate, weight, errors)
    if_none = weight * (1 - rules.confidence ** (1 / weight))
    if_one = _normal_limit(rules.deviate, weight, 1.0) if weight > 1 else 1.0
    return if_none + errors * (if_one - if_none)


@inlined
def _normal_limit(deviate: float, weight: float, errors: float) -> float:
    """The upper end of Wilson's score interval, with a continuity correction."""
    if errors + 0.5 >= weight:
        return weight
    rate, square = (errors + 0.5) / weight, deviate * deviate / weight
    spread = math.sqrt(square * (rate * (1 - rate) + square / 4))
    return weight * (rate + square / 2 + spread) / (1 + square)
