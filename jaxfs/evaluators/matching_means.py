"""Finds the mean of a numeric target among rows that are equal under a mask, for decision tables.

Rows that are equal on the selected features form an entry. A query must leave its own block out of its entry's
mean. Subtracting the block would lose the other rows' digits beside an outlier, so one pass averages the rows
before the block, and another those after it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.jit import compiled, loop
from jaxfs._utils.scratch import empty
from jaxfs.data.grouping import CodedColumns, group_rows, make_slots
from jaxfs.evaluators.running_means import WEIGHT, RunningMeans, add_to_mean, make_running_means, read_mean


class NumericVoters(NamedTuple):
    """The targets of the rows that vote, and their weights as whole numbers."""

    values: Float[np.ndarray, " rows"]
    weights: Int[np.ndarray, " rows"]


@compiled
def match_means(
    columns: CodedColumns,
    voters: NumericVoters,
    block_edges: Int[np.ndarray, " edges"],
    masks: Bool[np.ndarray, "masks features"],
    predictions: Float[np.ndarray, "masks queries"],
) -> None:
    """Write the weighted mean of the rows that match each query, or of all rows if none does.

    The queries are the rows from ``block_edges[0]`` on. The rows between two edges form a block, and do not vote
    on each other or on themselves.
    """
    n_rows, n_queries = len(voters.values), predictions.shape[1]
    entries, distinct, slots = empty(n_rows, np.int64), empty(n_rows, np.int64), make_slots(n_rows)
    means, weights = make_running_means(n_rows), empty(n_queries, np.float64)
    overall = empty(n_queries, np.float64)
    entries[:] = 0
    _average_other_blocks(entries, voters, block_edges, means[:1], overall, weights)
    for index in range(len(masks)):
        n_entries = group_rows(columns, masks[index], entries, distinct, slots)
        _average_other_blocks(entries, voters, block_edges, means[:n_entries], predictions[index], weights)
        for query in range(n_queries):
            predictions[index, query] = predictions[index, query] if weights[query] else overall[query]


@loop
def _average_other_blocks(
    entries: Int[np.ndarray, " rows"],
    voters: NumericVoters,
    block_edges: Int[np.ndarray, " edges"],
    means: RunningMeans,
    found: Float[np.ndarray, " queries"],
    weights: Float[np.ndarray, " queries"],
) -> None:
    """Write the mean and the total weight of the rows that share each query's entry but not its block."""
    first_query, n_blocks = block_edges[0], len(block_edges) - 1
    means[:] = 0
    for block in range(n_blocks):
        for row in range(block_edges[block - 1] if block else 0, block_edges[block]):
            add_to_mean(means, entries[row], voters.values[row], voters.weights[row])
        for row in range(block_edges[block], block_edges[block + 1]):
            query = row - first_query
            found[query], weights[query] = read_mean(means, entries[row]), means[entries[row], WEIGHT]
    means[:] = 0
    for block in range(n_blocks - 2, -1, -1):
        for row in range(block_edges[block + 1], block_edges[block + 2]):
            add_to_mean(means, entries[row], voters.values[row], voters.weights[row])
        for row in range(block_edges[block], block_edges[block + 1]):
            query, later_weight = row - first_query, means[entries[row], WEIGHT]
            if later_weight:
                later = read_mean(means, entries[row])
                earlier = found[query] if weights[query] else later
                weights[query] += later_weight
                found[query] = earlier + (later - earlier) * (later_weight / weights[query])
