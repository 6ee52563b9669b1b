"""Minimum redundancy, maximum relevance (Ding and Peng, 2005), in its form with an F statistic over a correlation."""

import numpy as np
from jaxtyping import Float

from jaxfs.data.dataset import Dataset
from jaxfs.rankings.correlations import Correlations

_MAX_STEPS = 256  # Each step reads the whole table.
_MIN_CORRELATION = 1e-3  # This keeps the quotient finite.
_TIE = (
    1e-9  # Quotients this close, relatively, are tied, so that a column's unit cannot decide between copies.
)


def mrmr(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """One over the step at which each feature is picked, or 0 if it has no relevance.

    Each step picks the feature with the highest F statistic, divided by its mean absolute correlation with those
    picked before. After the last step, the others follow in the order of that quotient.
    """
    correlations = Correlations(dataset, n_threads)
    relevance, redundancy = correlations.fits.f_statistic, np.zeros(dataset.n_features)
    waiting, quotients = np.flatnonzero(relevance > 0), relevance
    picked: list[int] = []
    while len(waiting) and len(picked) < _MAX_STEPS:
        best = np.argmax(quotients[waiting] >= quotients[waiting].max() * (1 - _TIE))
        picked.append(waiting[best])
        waiting = np.delete(waiting, best)
        with_best = correlations.between(np.full(len(waiting), picked[-1]), waiting)
        redundancy[waiting] += np.maximum(np.abs(with_best), _MIN_CORRELATION)
        quotients = relevance / np.maximum(redundancy, _MIN_CORRELATION)
    order = [*picked, *waiting[np.argsort(-quotients[waiting], kind="stable")]]
    scores = np.zeros(dataset.n_features)
    scores[order] = 1 / np.arange(1, len(order) + 1)
    return scores
