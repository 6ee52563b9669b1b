"""Grows a full tree, and collapses the subtrees that correct no training error."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.jit import inlined
from jaxfs.evaluators.c45.layout import (
    MAX_LEVELS_IN_FULL,
    ROOT_SLOT,
    TOLERANCE,
    UNSHARED_SLOT,
    TrainingSet,
    Tree,
    Workspace,
)
from jaxfs.evaluators.c45.routing import DONE, advance, leaf_errors, partition, take_nodes, weigh_classes
from jaxfs.evaluators.c45.splits import score_nominal, score_numeric, threshold_between

_NO_FEATURE = -1
# A gain may fall this far below the mean, and a subtree must correct more than this many errors.
_SLACK = 1e-3
# A feature with this many levels for each training row is nearly an identifier, and its gain is inflated.
_MANY_LEVELS = 0.3
# Only nodes with over this fraction of the rows go into the memo, since trees seldom share a smaller one.
_SHARED_FRACTION = 1 / 32


@inlined
def grow(
    train: TrainingSet, work: Workspace, features: Int[np.ndarray, " chosen"], min_leaf_weight: float
) -> int:
    """Split until no split helps, and return the number of nodes."""
    nodes, class_weights = work.tree
    for row, entry in enumerate(train.entries):
        work.entries[row] = entry
    root = nodes[0]
    root.start, root.stop, root.free, root.slot = 0, len(train.entries), len(train.entries), ROOT_SLOT
    index, work.n_nodes[0] = np.int64(0), 1
    while index != DONE:
        node = nodes[index]
        node.weight = weigh_classes(work.entries, node, class_weights[index])
        node.errors, node.n_children = leaf_errors(class_weights[index]), 0
        if node.errors >= TOLERANCE and node.weight > 2 * min_leaf_weight - TOLERANCE:
            _score_features(train, work, features, node, class_weights[index], min_leaf_weight)
            node.feature = _choose_feature(work.memo[node.slot], train.n_levels, features, root.weight)
            if node.feature != _NO_FEATURE:
                n_levels = train.n_levels[node.feature]
                split, values = work.memo[node.slot, node.feature], train.sorted_columns[node.feature]
                node.threshold = (
                    np.nan
                    if n_levels
                    else threshold_between(values, np.int64(split.low), np.int64(split.high))
                )
                _add_children(work, index, n_levels if n_levels else 2)
                partition(train, work, index)
                _link_to_memo(nodes, work.memo, work.n_slots, index)
        index = advance(nodes, work.entries, np.int64(0), index, node.n_children > 0)
    return work.n_nodes[0]


@inlined
def collapse(tree: Tree, n_nodes: int) -> None:
    """Make a leaf of each subtree that, as grown, has as many training errors as a leaf would."""
    for index in range(n_nodes - 1, -1, -1):  # Children come after their parents.
        node = tree.nodes[index]
        if node.n_children:
            as_leaf, node.errors = node.errors, 0.0
            for child in tree.nodes[node.first_child : node.first_child + node.n_children]:
                node.errors += child.errors
            if node.errors >= as_leaf - _SLACK:
                node.n_children = 0


@inlined
def _score_features(
    train: TrainingSet,
    work: Workspace,
    features: Int[np.ndarray, " chosen"],
    node: Any,
    class_weights: Float[np.ndarray, " classes"],
    min_leaf_weight: float,
) -> None:
    """Score each feature's split into the node's row of the memo, unless an earlier tree has done so."""
    entries, scratch = work.entries[node.start : node.stop], work.scratch
    for feature in features:
        split = work.memo[node.slot, feature]
        if split.is_scored:
            continue
        if train.n_levels[feature]:
            score_nominal(train, scratch, entries, node.weight, feature, min_leaf_weight, split)
        else:
            score_numeric(
                train, scratch, entries, class_weights, node.weight, feature, min_leaf_weight, split
            )
        split.is_scored = node.slot != UNSHARED_SLOT


@inlined
def _choose_feature(
    splits: np.ndarray,
    n_levels: Int[np.ndarray, " features"],
    features: Int[np.ndarray, " chosen"],
    total_weight: float,
) -> int:
    """The feature with the best gain ratio, among those whose gain is at least the mean.

    A tie goes to the first. Features with many levels are left out of the mean, unless there are no others.
    """
    many_levels = _MANY_LEVELS * total_weight - TOLERANCE
    all_have_many = True
    for feature in features:
        all_have_many &= n_levels[feature] >= many_levels
    total_gain, n_gains = 0.0, 0
    for feature in features:
        if splits[feature].gain >= 0 and (all_have_many or n_levels[feature] < many_levels):
            total_gain += splits[feature].gain
            n_gains += 1
    best, best_ratio = _NO_FEATURE, 0.0
    if n_gains:
        for feature in features:
            split = splits[feature]
            if 0 <= split.gain >= total_gain / n_gains - _SLACK and split.ratio > best_ratio + TOLERANCE:
                best, best_ratio = feature, split.ratio
    return best


@inlined
def _add_children(work: Workspace, index: int, n_branches: int) -> None:
    """Give a node all its branches if they are few. Otherwise ``partition`` adds those that it needs."""
    nodes, node = work.tree.nodes, work.tree.nodes[index]
    node.n_children = n_branches if n_branches <= MAX_LEVELS_IN_FULL else 0
    node.first_child = take_nodes(work, node.n_children)
    for branch in range(node.n_children):
        child = nodes[node.first_child + branch]
        child.parent, child.branch = index, branch


@inlined
def _link_to_memo(nodes: np.ndarray, memo: np.ndarray, n_slots: Int[np.ndarray, " 1"], index: int) -> None:
    """Link a node's new children to the memo rows of their paths."""
    node = nodes[index]
    split = memo[node.slot, node.feature]
    is_worth_sharing = (
        node.slot != UNSHARED_SLOT and node.stop - node.start > _SHARED_FRACTION * nodes[0].stop
    )
    if is_worth_sharing and split.first_slot == UNSHARED_SLOT and n_slots[0] + node.n_children <= len(memo):
        split.first_slot = n_slots[0]
        n_slots[0] += node.n_children
    for branch in range(node.n_children):
        child = nodes[node.first_child + branch]
        child.slot = UNSHARED_SLOT if split.first_slot == UNSHARED_SLOT else split.first_slot + branch
