"""The contract of a ranking."""

from typing import Protocol

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset


class Ranking(Protocol):
    """A function that gives each feature a score, by which a search orders them. Higher is better.

    Pass one as the ``measure`` of ``Ranker``, ``SeededCHC``, ``GeneticHybrid`` or ``score_features``. Under
    ``assess`` it is called anew in each fold, and sees only that fold's training rows.

    Example:
        >>> def variance(dataset, n_threads):
        ...     return dataset.values.var(axis=0)
        >>> from sklearn.datasets import load_iris
        >>> selector = jaxfs.FeatureSelector(jaxfs.Ranker(measure=variance, size=2))
        >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
        array([0, 2])
    """

    def __call__(self, dataset: Dataset, n_threads: int, /) -> Float[np.ndarray, " features"]:
        """Score every feature.

        Args:
            dataset: The rows to learn from. Its arrays must not be changed.
            n_threads: How many threads the ranking may use.

        Returns:
            A score for each feature. A search ranks a feature that scores NaN last.
        """
        ...
