"""Multiplies masks by a matrix of evidence, for models in which each feature adds a term of its own.

The matrix has a row of terms for each feature, such as log-odds in naive Bayes, and a last row that every sum
includes. Only the rows that a mask selects are read, and the winning class is found while the sums are still in
the cache. That beats BLAS's dense product, which also multiplies by the zeros and writes every sum to memory.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.jit import compiled, compiled_loop, loop
from jaxfs._utils.scratch import empty
from jaxfs.evaluators.flips import list_flips


class Selections(NamedTuple):
    """Masks as lists of rows: mask ``i`` selects ``rows[edges[i] : edges[i + 1]]``."""

    rows: Int[np.ndarray, " selected"]
    edges: Int[np.ndarray, " masks+1"]

    @classmethod
    def of(cls, masks: Bool[np.ndarray, "masks features"]) -> Self:
        mask_indices, rows = list_flips(masks, np.zeros(masks.shape[1], bool))
        return cls(
            rows.view(np.uint32), np.searchsorted(mask_indices, np.arange(len(masks) + 1, dtype=np.int32))
        )

    def sums(
        self, masks: slice, evidence: Float[np.ndarray, "features+1 columns"]
    ) -> Float[np.ndarray, "masks columns"]:
        """For each mask in a slice, add up the rows that it selects and the last row."""
        sums = np.empty((masks.stop - masks.start, evidence.shape[1]))
        _sum_evidence(self._replace(edges=self.edges[masks.start :]), evidence, sums)
        return sums


@compiled_loop
def _sum_evidence(
    selections: Selections,
    evidence: Float[np.ndarray, "features+1 columns"],
    sums: Float[np.ndarray, "masks columns"],
) -> None:
    for index in range(len(sums)):
        _sum_rows(
            evidence, selections.rows, selections.edges[index], selections.edges[index + 1], sums[index]
        )


@compiled
def best_classes(
    selections: Selections,
    evidence: Float[np.ndarray, "features+1 rivals*queries"],
    margins: Float[np.ndarray, " masks"],
    labels: Int[np.ndarray, " rivals+1"],
    predictions: Int[np.ndarray, "masks all_queries"],
    start: int,
    stop: int,
) -> None:
    """Write the likeliest label of the queries from ``start`` to ``stop``, under each mask.

    The evidence is for each later label (a rival) against the first. A label must beat the best earlier one by
    more than the mask's margin, so a tie goes to the earlier label.
    """
    n_queries = stop - start
    sums, best = empty(evidence.shape[1], np.float64), empty(n_queries, np.float64)
    for index in range(len(predictions)):
        _sum_rows(evidence, selections.rows, selections.edges[index], selections.edges[index + 1], sums)
        winners, label, margin = predictions[index, start:stop], labels[0], margins[index]
        for query in range(n_queries):
            best[query], winners[query] = margin, label
        for rival in range(len(labels) - 1):
            label, others = labels[rival + 1], sums[rival * n_queries : (rival + 1) * n_queries]
            for query in range(n_queries):
                other, leader, winner = others[query], best[query], winners[query]
                best[query] = other + margin if other > leader else leader
                winners[query] = label if other > leader else winner


@loop
def _sum_rows(
    evidence: Float[np.ndarray, "features+1 columns"],
    rows: Int[np.ndarray, " selected"],
    start: int,
    stop: int,
    sums: Float[np.ndarray, " columns"],
) -> None:
    last = evidence[len(evidence) - 1]
    for column in range(len(sums)):
        sums[column] = last[column]
    # Adding four rows in each pass saves loads and stores of the sums.
    while start + 4 <= stop:
        first, second = evidence[rows[start]], evidence[rows[start + 1]]
        third, fourth = evidence[rows[start + 2]], evidence[rows[start + 3]]
        for column in range(len(sums)):
            sums[column] += (first[column] + second[column]) + (third[column] + fourth[column])
        start += 4
    for position in range(start, stop):
        row = evidence[rows[position]]
        for column in range(len(sums)):
            sums[column] += row[column]
