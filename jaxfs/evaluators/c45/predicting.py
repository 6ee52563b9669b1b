"""Class probabilities from a finished tree."""

import math

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxfs._utils.jit import compiled_loop
from jaxfs.evaluators.c45.layout import TOLERANCE, Tree
from jaxfs.evaluators.c45.routing import NO_CHILD, child_for


@compiled_loop
def predict(
    tree: Tree,
    queries: Float[np.ndarray, "queries features"],
    visits: Shaped[np.ndarray, " nodes"],
    winners: Int[np.ndarray, " queries"],
    probabilities: Float[np.ndarray, "queries_or_1 classes"],
) -> None:
    """Write the class frequencies of each query's leaf, and the likeliest class, which is the first on a tie.

    If only the winners are wanted, ``probabilities`` may be one row, which every query overwrites.
    A query with a missing value follows every branch, in proportion to the branches' weights. One whose branch
    had no training rows stops at the node above it.
    """
    nodes = tree.nodes
    for row in range(len(queries)):
        query, result = queries[row], probabilities[min(row, len(probabilities) - 1)]
        for label in range(len(result)):
            result[label] = 0.0
        visits[0].node, visits[0].weight = 0, 1.0
        n_visits = 1
        while n_visits:
            n_visits -= 1
            index, weight = visits[n_visits].node, visits[n_visits].weight
            node = nodes[index]
            while node.n_children and not math.isnan(query[node.feature]):
                child = child_for(nodes, node, query[node.feature])
                if child == NO_CHILD or nodes[child].weight < TOLERANCE:
                    break
                index = child
                node = nodes[index]
            if node.n_children and math.isnan(query[node.feature]):
                for child in range(node.first_child, node.first_child + node.n_children):
                    if nodes[child].weight >= TOLERANCE:
                        visits[n_visits].node = child
                        visits[n_visits].weight = weight * nodes[child].weight / node.weight
                        n_visits += 1
            else:
                for label in range(len(result)):
                    result[label] += weight * (tree.class_weights[index, label] / node.weight)
        winner = 0
        for label in range(1, len(result)):
            winner = label if result[label] > result[winner] else winner
        winners[row] = winner
