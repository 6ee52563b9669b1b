"""Builds a tree for each mask, and predicts with it. This is the entry point to C4.5's compiled code.

The algorithm is release 8 of C4.5 (Quinlan, 1993), with the rules of Weka's J48. The compiled code neither
recurses nor allocates. It traverses trees by their parent links, in the arrays of a ``Workspace``. If those turn
out too small, it raises, and the mask is tried again in larger ones.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.jit import compiled_loop
from jaxfs._utils.threads import run_ranges
from jaxfs.evaluators.c45.growing import collapse, grow
from jaxfs.evaluators.c45.layout import VISIT, Rules, TrainingSet, Tree, Workspace, WorkspaceFullError
from jaxfs.evaluators.c45.predicting import predict
from jaxfs.evaluators.c45.pruning import prune

# Compiled code cannot be interrupted, so a call gets about a second's worth of masks x features x rows.
_CELLS_PER_CALL = 2**24


def masked_predictions(
    train: TrainingSet,
    rules: Rules,
    masks: Bool[np.ndarray, "masks features"],
    queries: Float[np.ndarray, "queries features"],
    n_classes: int,
    n_threads: int,
    keep_probabilities: bool,
) -> tuple[Int[np.ndarray, "masks queries"], Float[np.ndarray, "masks queries_or_1 classes"]]:
    """Each query's likeliest class under the tree of each mask, and its class probabilities if they are kept."""
    masks, queries = np.require(masks, bool, ["C", "W"]), np.require(queries, np.float64, ["C", "W"])
    winners = np.empty((len(masks), len(queries)), np.int32)
    probabilities = np.empty((len(masks), len(queries) if keep_probabilities else 1, n_classes))

    def work(start: int, stop: int) -> None:
        _build(train, rules, masks[start:stop], queries, winners[start:stop], probabilities[start:stop])

    # Long ranges of masks are best, because the trees of one range share the splits that they have scored.
    grain = min(len(masks) // n_threads, max(8, _CELLS_PER_CALL // train.columns.size))
    run_ranges(work, len(masks), n_threads, max(1, grain))
    return winners, probabilities


def fit_tree(train: TrainingSet, rules: Rules, n_classes: int) -> Tree:
    """The tree on all features, without the nodes that pruning cut off."""
    mask, no_queries = np.ones((1, len(train.columns)), bool), np.empty((0, len(train.columns)))
    nodes, class_weights = _build(
        train, rules, mask, no_queries, np.empty((1, 0), np.int32), np.empty((1, 0, n_classes))
    )
    kept = [0]
    for index in kept:
        first_child = nodes["first_child"][index]
        kept.extend(range(first_child, first_child + nodes["n_children"][index]))
    nodes = nodes[kept]
    nodes["first_child"] = 1 + np.cumsum(nodes["n_children"]) - nodes["n_children"]
    nodes["parent"][1:] = np.repeat(np.arange(len(nodes)), nodes["n_children"])
    return Tree(nodes, class_weights[kept])


def tree_predictions(
    tree: Tree, queries: Float[np.ndarray, "queries features"], keep_probabilities: bool
) -> tuple[Int[np.ndarray, " queries"], Float[np.ndarray, "queries_or_1 classes"]]:
    """Each query's likeliest class under a fitted tree, and its class probabilities if they are kept."""
    winners, visits = np.empty(len(queries), np.int32), np.empty(len(tree.nodes), VISIT)
    probabilities = np.empty((len(queries) if keep_probabilities else 1, tree.class_weights.shape[1]))
    # joblib may load the tree read-only, and Numba would compile anew for that.
    tree = Tree(*(np.require(array, requirements=["C", "W"]) for array in tree))
    predict(tree, np.require(queries, np.float64, ["C", "W"]), visits, winners, probabilities)
    return winners, probabilities


def _build(
    train: TrainingSet,
    rules: Rules,
    masks: Bool[np.ndarray, "masks features"],
    queries: Float[np.ndarray, "queries features"],
    winners: Int[np.ndarray, "masks queries"],
    probabilities: Float[np.ndarray, "masks queries_or_1 classes"],
) -> Tree:
    """Fill in the predictions, in a workspace that grows as needed, and return the last mask's tree."""
    capacity, n_done = 2, np.zeros(1, np.int64)
    while True:
        work = Workspace.of(train, probabilities.shape[2], len(masks), capacity)
        try:
            _build_in(work, train, rules, masks, queries, winners, probabilities, n_done)
        except WorkspaceFullError:
            capacity *= 4
        else:
            return work.tree


@compiled_loop
def _build_in(
    work: Workspace,
    train: TrainingSet,
    rules: Rules,
    masks: Bool[np.ndarray, "masks features"],
    queries: Float[np.ndarray, "queries features"],
    winners: Int[np.ndarray, "masks queries"],
    probabilities: Float[np.ndarray, "masks queries_or_1 classes"],
    n_done: np.ndarray,
) -> None:
    for index in range(n_done[0], len(masks)):
        n_chosen, has_missing = 0, np.bool_(False)
        for feature in range(masks.shape[1]):
            if masks[index, feature]:
                work.features[n_chosen] = feature
                n_chosen += 1
                has_missing |= train.n_known[feature] < len(train.entries)
        collapse(work.tree, grow(train, work, work.features[:n_chosen], rules.min_leaf_weight))
        if rules.prune:
            prune(train, work, rules, has_missing)
        predict(work.tree, queries, work.visits, winners[index], probabilities[index])
        n_done[0] += 1
