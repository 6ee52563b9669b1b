"""Scores each column on its own."""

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
    """One score a column, higher being better. It can serve as the ``score_func`` of ``SelectKBest``.

    Args:
        X: A table that may hold numeric, nominal and missing values.
        y: Each row's class.
        measure: ``"info_gain"``, ``"gain_ratio"``, ``"symmetrical_uncertainty"``, ``"chi_squared"``,
            ``"t_test"``, ``"distance"`` or ``"relieff"``, or a ``Ranking``. The first four bin numeric columns
            by the class, and score 0 where no cut is worth making.
        groups: Each row's group, from which ``"relieff"`` takes no neighbour. The other measures ignore it.
        sample_weight: How many rows each row counts as.
        n_jobs: The number of threads; ``None`` is every core.

    Example:
        >>> score_features([["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"]], [0, 0, 1, 1])
        array([1., 0.])
    """
    return get_ranking(measure, MEASURES)(Dataset.of(X, y, groups, sample_weight), count_threads(n_jobs))
