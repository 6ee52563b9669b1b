"""The Euclidean distance filter."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.arrays import pad_to
from jaxfs._utils.tiling import cache_holds, how_many_fit, slices
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.linear_votes import Selections
from jaxfs.rankings.class_means import ClassMeans, add_in_order

# Terms are scaled to whole numbers whose sums have about this many bits, so that float64 adds them exactly.
_SUM_BITS = 47


class Distance(Evaluator):
    """A filter that scores a subset by how far apart the means of the classes lie.

    Each feature is standardised, and a nominal one is read as an indicator for each level. The score is the
    Euclidean distance between two classes' means, averaged over all pairs of classes. Adding a feature never
    lowers it, so use it with ``max_features`` or a size penalty.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> selector = jaxfs.FeatureSelector("forward", jaxfs.Distance(), max_features=2)
        >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True).tolist()
        [2, 3]
    """

    monotone: ClassVar[bool] = True
    default_cv: ClassVar[str | None] = None

    def bind(self, task: Task) -> Objective:
        return _DistanceObjective(task.dataset)


class _DistanceObjective(Objective):
    """Adds up terms, each of which is the squared gap between two classes' means on one feature.

    All terms are kept if the memory budget holds them. Otherwise each batch computes those that it uses.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._means, features = ClassMeans(dataset), np.arange(dataset.n_features)
        self._max_cells = how_many_fit(2 * 8)
        # A cumulative sum always adds in the same order, so the scale does not depend on the tiles.
        largest = max(gaps.cumsum(axis=0)[-1].max() for gaps in self._means.squared_gaps(features))
        self._scale = 2.0**_SUM_BITS / max(largest, 1)
        fits = cache_holds(8 * (dataset.n_features + 1) * self._means.n_pairs)
        self._kept = list(self._terms(features)) if fits else []

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        totals = np.zeros(len(masks))
        for batch in slices(len(masks), 1 + self._max_cells // masks.shape[1]):
            if self._kept:
                self._add_distances(totals[batch], masks[batch], self._kept)
            else:
                used = np.flatnonzero(masks[batch].any(axis=0))
                self._add_distances(totals[batch], masks[batch, used], self._terms(used))
        return totals / self._means.n_pairs

    def _terms(self, features: Int[np.ndarray, " chosen"]) -> Iterator[Float[np.ndarray, "chosen+1 pairs"]]:
        """Yield the terms for one tile of class pairs at a time, with the last row of zeros that sums start from."""
        for gaps in self._means.squared_gaps(features):
            yield pad_to(np.rint(gaps * self._scale), len(features) + 1)

    def _add_distances(
        self,
        totals: Float[np.ndarray, " masks"],
        masks: Bool[np.ndarray, "masks chosen"],
        tiles_of_terms: Iterable[Float[np.ndarray, "chosen+1 pairs"]],
    ) -> None:
        """Add each pair's distance to the totals.

        The pairs are always added in the same order. Rounding then cannot make a score depend on its batch, or
        make it fall when a feature is added.
        """
        selections = Selections.of(masks)
        for terms in tiles_of_terms:
            for tile in slices(len(masks), 1 + self._max_cells // terms.shape[1]):
                sums = selections.sums(tile, terms)
                sums /= self._scale
                totals[tile] = add_in_order(totals[tile], np.sqrt(sums, out=sums))
