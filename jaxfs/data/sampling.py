"""Takes fewer rows of a tall table, without losing its rare classes."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset

_MIN_PER_CLASS = 2  # Each row needs a neighbour of its own class.


def sample_by_class(dataset: Dataset, max_rows: int, rng: np.random.Generator) -> Float[np.ndarray, " rows"]:
    """Sample about ``max_rows`` rows, and return new weights that are zero for all the other rows.

    Each class keeps its total weight.

    Classes get equal numbers of rows as far as they have them. Within a class, rows are drawn by priority
    sampling (Duffield, Lund and Thorup, 2007), so that a heavy row is not left out by bad luck.
    """
    weights, strata = dataset.weights.copy(), dataset.target.strata()
    counts = np.bincount(strata[weights > 0])
    if counts.sum() <= max_rows:
        return weights
    ascending = np.sort(counts)
    shares = (max_rows - (np.cumsum(ascending) - ascending)) // np.arange(len(counts), 0, -1)
    quota = max(_MIN_PER_CLASS, shares[np.argmax(ascending > shares)])
    priorities = weights / (1 - rng.random(len(weights)))
    for label in np.flatnonzero(counts > quota):
        rows = np.flatnonzero(strata == label)
        threshold = np.partition(priorities[rows], -quota - 1)[-quota - 1]
        drawn = np.where(priorities[rows] > threshold, np.maximum(weights[rows], threshold), 0)
        weights[rows] = drawn * weights[rows].sum() / drawn.sum()
    return weights


def reweighted(dataset: Dataset, weights: Float[np.ndarray, " rows"]) -> Dataset:
    """Give the rows new weights, and drop those whose weight is zero."""
    dataset = replace(dataset, weights=weights)
    return dataset if weights.all() else dataset.take(np.flatnonzero(weights))
