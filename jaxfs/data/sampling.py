"""Takes fewer rows of a tall table, without losing its rare classes or its extreme numbers."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset

_MIN_PER_CLASS = 2  # Each row needs a neighbour of its own class.


def sample_by_class(dataset: Dataset, max_rows: int, rng: np.random.Generator) -> Float[np.ndarray, " rows"]:
    """Sample about ``max_rows`` rows, and return new weights that are zero for all the other rows.

    Each stratum, which is a class or a quantile of a numeric target, keeps its total weight.

    Strata get equal numbers of rows as far as they have them. Within a stratum, rows are drawn by priority
    sampling (Duffield, Lund and Thorup, 2007), so that a row that sways the score is not left out by bad luck.
    """
    weights, strata = dataset.weights.copy(), dataset.target.strata()
    counts = np.bincount(strata[weights > 0])
    if counts.sum() <= max_rows:
        return weights
    ascending = np.sort(counts)
    shares = (max_rows - (np.cumsum(ascending) - ascending)) // np.arange(len(counts), 0, -1)
    quota = max(_MIN_PER_CLASS, shares[np.argmax(ascending > shares)])
    influence = _influence(dataset)
    priorities = weights * influence / (1 - rng.random(len(weights)))
    for label in np.flatnonzero(counts > quota):
        rows = np.flatnonzero(strata == label)
        threshold = np.partition(priorities[rows], -quota - 1)[-quota - 1]
        drawn = np.where(
            priorities[rows] > threshold, np.maximum(weights[rows], threshold / influence[rows]), 0
        )
        # An extreme number that was sure to be drawn stands only for itself, so the others make up the total.
        is_sure = (influence[rows] > 1) & (drawn == weights[rows])
        if drawn[~is_sure].any():
            rows, drawn = rows[~is_sure], drawn[~is_sure]
        weights[rows] = drawn * weights[rows].sum() / drawn.sum()
    return weights


def _influence(dataset: Dataset) -> Float[np.ndarray, " rows"]:
    """How much each row can sway a score, for its weight. A few extreme numbers can make up most of a variance."""
    influence = np.ones(dataset.n_rows)
    if dataset.is_regression:
        rows = np.flatnonzero(dataset.weights)
        influence[rows] = np.maximum(np.square(dataset.target.take(rows).matrix()[:, 0]), 1)
    return influence


def reweighted(dataset: Dataset, weights: Float[np.ndarray, " rows"]) -> Dataset:
    """Give the rows new weights, and drop those whose weight is zero."""
    dataset = replace(dataset, weights=weights)
    return dataset if weights.all() else dataset.take(np.flatnonzero(weights))
