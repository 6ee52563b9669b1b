"""Measures of how far apart the classes' means lie. A nominal column is read as an indicator a level."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxfs._utils.tiling import tiles
from jaxfs.data.class_sums import BYTES_PER_CELL, ClassSums, pool, ratio
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import to_unit_range

# The least squared standard error, as a share of the column's variance. It keeps t finite, and free of
# rounding error, where a column separates two classes that are each constant.
_MIN_ERROR = 1e-18
_BYTES_PER_MOMENT = 160  # of the temporary arrays for one class and indicator
_BYTES_PER_GAP = 64  # likewise, for one difference of two means


def t_test(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """Welch's |t| of one class against the rest, for the class, and the level, where it is largest."""
    dataset, scores = dataset.counted(), np.zeros(dataset.n_features)
    sums = ClassSums(dataset.labels, dataset.weights)
    for features, moments in _numeric_moments(dataset, sums):
        scores[features] = _largest_t(moments)
    owners, weights, known = _level_weights(dataset, sums)
    for tile in tiles(len(owners), _BYTES_PER_MOMENT * len(sums.labels)):
        cells, counts = weights[tile].toarray().T, known[owners[tile]].toarray().T
        shares = ratio(cells, counts)
        np.maximum.at(scores, owners[tile], _largest_t(np.stack([counts, shares, cells * (1 - shares)])))
    return scores


def distance(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The distance between two classes' means in standard deviations, averaged over the pairs of classes."""
    means, totals = ClassMeans(dataset), np.zeros(dataset.n_features)
    for gaps in means.squared_gaps(np.arange(dataset.n_features)):
        totals = add_in_order(totals, np.sqrt(gaps))
    return totals / max(means.n_pairs, 1)


class ClassMeans:
    """Each class's mean of each indicator, held sparse. A class that never has a feature takes the overall mean.

    Attributes:
        n_pairs: The number of pairs of classes that have rows.
    """

    def __init__(self, dataset: Dataset) -> None:
        dataset = dataset.counted()
        sums = ClassSums(dataset.labels, dataset.weights)
        owners, means, self._variances = _level_means(dataset, sums)
        all_owners, all_means = [owners], [means]
        for features, moments in _numeric_moments(dataset, sums):
            count, mean, squares = pool(moments)
            self._variances[features] = ratio(squares, count)
            all_owners.append(features)
            all_means.append(sparse.csr_array(np.where(moments[0] > 0, moments[1] - mean, 0).T))
        self._owners, self._means = np.concatenate(all_owners), sparse.vstack(all_means, format="csr")
        self._pair_edges = np.append(0, np.arange(len(sums.labels) - 1, 0, -1).cumsum())
        self.n_pairs = int(self._pair_edges[-1])

    def squared_gaps(
        self, features: Int[np.ndarray, " chosen"]
    ) -> Iterator[Float[np.ndarray, "chosen pairs"]]:
        """The squared distances between class means over each feature's variance, for rising features, in tiles."""
        indicators = np.flatnonzero(np.isin(self._owners, features))
        means, places = self._means[indicators].T.tocsr(), np.searchsorted(features, self._owners[indicators])
        sum_by_feature = sparse.csr_array(
            (np.ones(len(places)), places, np.arange(len(places) + 1)), (len(places), len(features))
        )
        bytes_per_pair = _BYTES_PER_GAP * (1 + len(features) + np.diff(means.indptr).max())
        for tile in tiles(self.n_pairs, bytes_per_pair):
            pairs = np.arange(tile.start, tile.stop)
            firsts = np.searchsorted(self._pair_edges, pairs, side="right") - 1
            seconds = firsts + 1 + pairs - self._pair_edges[firsts]
            gaps = (means[firsts] - means[seconds]).power(2) @ sum_by_feature
            yield ratio(gaps.toarray().T, self._variances[features, None])


def add_in_order(
    totals: Float[np.ndarray, " rows"], terms: Float[np.ndarray, "rows columns"]
) -> Float[np.ndarray, " rows"]:
    """Go on with each row's running sum, which has one order wherever the tiles end. Overwrites the terms."""
    terms[:, 0] += totals
    return terms.cumsum(axis=1, out=terms)[:, -1].copy()


def _numeric_moments(
    dataset: Dataset, sums: ClassSums
) -> Iterator[tuple[Int[np.ndarray, " features"], Float[np.ndarray, "3 classes features"]]]:
    numeric = np.flatnonzero(dataset.schema.n_levels == 0)
    for tile in tiles(len(numeric), BYTES_PER_CELL * dataset.n_rows + _BYTES_PER_MOMENT * len(sums.labels)):
        yield numeric[tile], sums.moments(to_unit_range(dataset.values[:, numeric[tile]]))


def _level_weights(
    dataset: Dataset, sums: ClassSums
) -> tuple[Int[np.ndarray, " levels"], sparse.csr_array, sparse.csr_array]:
    """The feature of each level that occurs, the level's weight in each class, and each feature's."""
    n_levels = dataset.schema.n_levels
    weights = sums.level_weights(dataset.values, n_levels)
    occurs = np.flatnonzero(np.diff(weights.indptr))
    owners, weights = np.repeat(np.arange(dataset.n_features), n_levels)[occurs], weights[occurs]
    sum_by_feature = sparse.csr_array(
        (np.ones(len(owners)), (owners, np.arange(len(owners)))), (dataset.n_features, len(owners))
    )
    return owners, weights, sum_by_feature @ weights


def _level_means(
    dataset: Dataset, sums: ClassSums
) -> tuple[Int[np.ndarray, " levels"], sparse.csr_array, Float[np.ndarray, " features"]]:
    """Each level's feature and its share of each class, and the summed variance of each feature's levels."""
    owners, weights, known = _level_weights(dataset, sums)
    overall, cells, counts = weights.sum(axis=1) / known.sum(axis=1)[owners], weights.tocoo(), known.toarray()
    cells.data = cells.data / counts[owners[cells.row], cells.col]
    never_known = sparse.csr_array((counts == 0) & counts.any(axis=1, keepdims=True))[owners]
    means = sparse.csr_array(cells + never_known * overall[:, None])
    return owners, means, np.bincount(owners, overall * (1 - overall), dataset.n_features).astype(float)


def _largest_t(moments: Float[np.ndarray, "3 classes indicators"]) -> Float[np.ndarray, " indicators"]:
    (counts, means, squares), (count, _, all_squares) = moments, pool(moments)
    rest_counts, rest_means, rest_squares = _pool_the_rest(moments)
    error = ratio(squares, counts * (counts - 1)) + ratio(rest_squares, rest_counts * (rest_counts - 1))
    t = ratio(np.abs(means - rest_means), np.sqrt(np.maximum(error, _MIN_ERROR * ratio(all_squares, count))))
    return (t * ((counts > 1) & (rest_counts > 1))).max(axis=0)


def _pool_the_rest(
    moments: Float[np.ndarray, "3 classes indicators"],
) -> Float[np.ndarray, "3 classes indicators"]:
    """For each class, the moments of all the others, in time linear in the classes.

    Sums are taken about the heaviest class's mean. It is part of every rest but its own, so little cancels.
    """
    counts, means, squares = moments
    heaviest, indicators = counts.argmax(axis=0), np.arange(counts.shape[1])
    centre = means[heaviest, indicators]
    terms = np.stack([counts, counts * (means - centre), squares + counts * (means - centre) ** 2])
    rest = np.zeros_like(terms)
    rest[:, 1:] += terms[:, :-1].cumsum(axis=1)
    rest[:, :-1] += terms[:, :0:-1].cumsum(axis=1)[:, ::-1]
    shift = ratio(rest[1], rest[0])
    rest[2] = np.maximum(rest[2] - shift * rest[1], 0)
    rest[1] = centre + shift
    rest[:, heaviest, indicators] = pool(moments * (np.arange(len(counts))[:, None] != heaviest))
    return rest
