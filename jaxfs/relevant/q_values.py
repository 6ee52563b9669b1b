"""Estimates the false discovery rate of each list of best clusters, by counting the decoys that score as well."""

import numpy as np
from jaxtyping import Float, Int

_TAIL_PER_ROUND = 2  # A score's scale is set by this many of the best decoys for each round.


def on_common_scale(
    scores: Float[np.ndarray, "rounds clusters_and_decoys"],
) -> tuple[Float[np.ndarray, " clusters"], Float[np.ndarray, "rounds clusters"]]:
    """Scale one kind of score so that the decoys' tail falls as ``exp(-x)``, and kinds can be compared.

    Returns:
        The score that each cluster reaches in most rounds, and the score of every decoy. A score of 0 is no
        evidence, and becomes minus infinity.
    """
    own, decoys = np.hsplit(scores, 2)
    n_tail = min(_TAIL_PER_ROUND * len(decoys), decoys.size // 2)
    start, *tail = np.partition(decoys.ravel(), -n_tail - 1)[-n_tail - 1 :].astype(float)
    scale = max(np.mean(tail) - start, 1e-9)
    typical = np.quantile(own, 0.5, axis=0, method="lower")
    typical, decoys = (np.where(each > 0, (each - start) / scale, -np.inf) for each in (typical, decoys))
    return typical, decoys


def q_values(
    scores: Float[np.ndarray, " clusters"],
    decoy_scores: Float[np.ndarray, "rounds clusters"],
    sizes: Int[np.ndarray, " clusters"],
) -> Float[np.ndarray, " clusters"]:
    """The least estimated false discovery rate of any list of best clusters that holds each cluster.

    The rate is estimated both for clusters and for columns, and the worse is taken. Otherwise one large true cluster
    would excuse many false ones, or one large false cluster would count for little. One cluster is added to the
    decoys, as in a permutation test, since a null cluster is itself one of the draws.
    """
    order, decoy_order = np.argsort(-scores, kind="stable"), np.argsort(-decoy_scores, axis=None)
    falling, listed_sizes = -scores[order], sizes[order]
    last = np.searchsorted(falling, falling, "right") - 1  # A list holds all of a tie.
    n_decoys = np.searchsorted(-decoy_scores.ravel()[decoy_order], falling, "right")
    decoy_columns = np.append(0, np.cumsum(sizes[decoy_order % len(sizes)]))[n_decoys]
    by_cluster = (1 + n_decoys) / (1 + last)
    by_column = (np.maximum.accumulate(listed_sizes)[last] + decoy_columns) / np.cumsum(listed_sizes)[last]
    rates = np.minimum(np.maximum(by_cluster, by_column) / len(decoy_scores), 1)
    found = np.empty(len(scores))
    found[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return found
