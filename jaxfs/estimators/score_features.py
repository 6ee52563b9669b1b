"""Gives each feature a score, without searching for a subset."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxfs._utils.threads import count_threads
from jaxfs.data.dataset import Dataset
from jaxfs.rankings.base import Ranking
from jaxfs.rankings.registry import MEASURES, get_ranking


def score_features(
    X: Any,
    y: Any,
    measure: str | Ranking = "info_gain",
    *,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Float[np.ndarray, " features"]:
    """Give each feature a score, where higher is better. It can be the ``score_func`` of ``SelectKBest``.

    Args:
        X: A table that may hold numeric, nominal and missing values.
        y: Each row's class.
        measure: A ``Ranking``, or one of these names. The first four discretise numeric features by the method
            of Fayyad and Irani, and score 0 if it makes no cut.

            - ``"info_gain"``: the mutual information of the feature and the class, in bits.
            - ``"gain_ratio"``: the information gain divided by the feature's entropy.
            - ``"symmetrical_uncertainty"``: the information gain divided by the mean of the two entropies.
            - ``"chi_squared"``: Pearson's statistic for the table of the feature and the class.
            - ``"t_test"``: the largest absolute value of Welch's t, for one class against the rest.
            - ``"distance"``: the mean distance between two classes' means, in standard deviations.
            - ``"relieff"``: ReliefF with ten neighbours. It alone finds features that matter only together.
        groups: Each row's group. ``"relieff"`` takes no neighbour from a row's own group, and the other named
            rankings ignore groups.
        sample_weight: Each row's weight. A weight of 2 counts as the row written twice.
        n_jobs: The number of threads. ``None`` uses every core.

    Returns:
        A score for each column of ``X``, in the order of the columns.

    Example:
        >>> jaxfs.score_features([["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"]], [0, 0, 1, 1])
        array([1., 0.])

    References:
        Fayyad and Irani, "Multi-Interval Discretization of Continuous-Valued Attributes for Classification
        Learning", IJCAI, 1993.

        Kononenko, "Estimating Attributes: Analysis and Extensions of RELIEF", ECML, 1994.
    """
    return get_ranking(measure, MEASURES)(Dataset.of(X, y, groups, sample_weight), count_threads(n_jobs))
