"""Rankings by how far apart the classes' means lie.

A nominal feature is read as one indicator column for each level, and a numeric feature as a single column.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxfs._utils.tiling import tiles
from jaxfs.data.class_sums import BYTES_PER_CELL, ClassSums, pool, ratio
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import to_unit_range

# This is the smallest squared standard error, as a share of the column's variance. It keeps t finite, and
# free of rounding error, where a column separates two classes that are each constant.
_MIN_ERROR = 1e-18
_BYTES_PER_MOMENT = 160  # The temporary arrays take this much for each class and column.
_BYTES_PER_GAP = 64  # They take this much for each difference between two means.


def t_test(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """Welch's |t| of one class against the rest. A feature scores its largest over all classes and levels."""
    dataset, scores = dataset.counted(), np.zeros(dataset.n_features)
    sums = ClassSums(dataset.labels, dataset.weights)
    for features, moments in _numeric_moments(dataset, sums):
        scores[features] = _largest_t(moments)
    feature_of, weights, known = _level_weights(dataset, sums)
    for tile in tiles(len(feature_of), _BYTES_PER_MOMENT * len(sums.labels)):
        cells, counts = weights[tile].toarray().T, known[feature_of[tile]].toarray().T
        shares = ratio(cells, counts)
        np.maximum.at(scores, feature_of[tile], _largest_t(np.stack([counts, shares, cells * (1 - shares)])))
    return scores


def distance(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The distance between two classes' means in standard deviations, averaged over the pairs of classes."""
    means, totals = ClassMeans(dataset), np.zeros(dataset.n_features)
    for gaps in means.squared_gaps(np.arange(dataset.n_features)):
        totals = add_in_order(totals, np.sqrt(gaps))
    return totals / max(means.n_pairs, 1)


class ClassMeans:
    """Each class's mean of each column, as a sparse matrix.

    If a feature is missing in all the rows of a class, that class takes the overall mean.

    Attributes:
        n_pairs: The number of pairs of classes that have rows.
    """

    def __init__(self, dataset: Dataset) -> None:
        dataset = dataset.counted()
        sums = ClassSums(dataset.labels, dataset.weights)
        feature_of, means, self._variances = _level_means(dataset, sums)
        all_features, all_means = [feature_of], [means]
        for features, moments in _numeric_moments(dataset, sums):
            count, mean, squares = pool(moments)
            self._variances[features] = ratio(squares, count)
            all_features.append(features)
            all_means.append(sparse.csr_array(np.where(moments[0] > 0, moments[1] - mean, 0).T))
        self._feature_of, self._means = np.concatenate(all_features), sparse.vstack(all_means, format="csr")
        self._pair_edges = np.append(0, np.arange(len(sums.labels) - 1, 0, -1).cumsum())
        self.n_pairs = int(self._pair_edges[-1])

    def squared_gaps(
        self, features: Int[np.ndarray, " chosen"]
    ) -> Iterator[Float[np.ndarray, "chosen pairs"]]:
        """Yield the squared distances between class means, divided by each feature's variance.

        ``features`` must be in ascending order. Each array covers the next tile of the pairs of classes.
        """
        columns = np.flatnonzero(np.isin(self._feature_of, features))
        means = self._means[columns].T.tocsr()
        positions = np.searchsorted(features, self._feature_of[columns])
        sum_by_feature = sparse.csr_array(
            (np.ones(len(positions)), positions, np.arange(len(positions) + 1)),
            (len(positions), len(features)),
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
    """Add each row's terms to its total from left to right, and overwrite ``terms``.

    A fixed order makes the sum the same however the terms are split into tiles.
    """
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
    """For each level that occurs, its feature and its weight in each class; then each feature's class weights."""
    n_levels = dataset.schema.n_levels
    weights = sums.level_weights(dataset.values, n_levels)
    occurs = np.flatnonzero(np.diff(weights.indptr))
    feature_of, weights = np.repeat(np.arange(dataset.n_features), n_levels)[occurs], weights[occurs]
    sum_by_feature = sparse.csr_array(
        (np.ones(len(feature_of)), (feature_of, np.arange(len(feature_of)))),
        (dataset.n_features, len(feature_of)),
    )
    return feature_of, weights, sum_by_feature @ weights


def _level_means(
    dataset: Dataset, sums: ClassSums
) -> tuple[Int[np.ndarray, " levels"], sparse.csr_array, Float[np.ndarray, " features"]]:
    """Each level's feature and its share of each class, and the summed variance of each feature's levels."""
    feature_of, weights, known = _level_weights(dataset, sums)
    overall = weights.sum(axis=1) / known.sum(axis=1)[feature_of]
    cells, counts = weights.tocoo(), known.toarray()
    cells.data = cells.data / counts[feature_of[cells.row], cells.col]
    never_known = sparse.csr_array((counts == 0) & counts.any(axis=1, keepdims=True))[feature_of]
    means = sparse.csr_array(cells + never_known * overall[:, None])
    variances = np.bincount(feature_of, overall * (1 - overall), dataset.n_features).astype(float)
    return feature_of, means, variances


def _largest_t(moments: Float[np.ndarray, "3 classes columns"]) -> Float[np.ndarray, " columns"]:
    (counts, means, squares), (count, _, all_squares) = moments, pool(moments)
    rest_counts, rest_means, rest_squares = _pool_the_rest(moments)
    error = ratio(squares, counts * (counts - 1)) + ratio(rest_squares, rest_counts * (rest_counts - 1))
    t = ratio(np.abs(means - rest_means), np.sqrt(np.maximum(error, _MIN_ERROR * ratio(all_squares, count))))
    return (t * ((counts > 1) & (rest_counts > 1))).max(axis=0)


def _pool_the_rest(
    moments: Float[np.ndarray, "3 classes columns"],
) -> Float[np.ndarray, "3 classes columns"]:
    """For each class, the moments of all the others, in time linear in the classes.

    Sums are centred on the heaviest class's mean. That class is among the others for every class but itself,
    so little precision is lost to cancellation. Its own result is computed directly.
    """
    counts, means, squares = moments
    heaviest, columns = counts.argmax(axis=0), np.arange(counts.shape[1])
    centre = means[heaviest, columns]
    terms = np.stack([counts, counts * (means - centre), squares + counts * (means - centre) ** 2])
    rest = np.zeros_like(terms)
    rest[:, 1:] += terms[:, :-1].cumsum(axis=1)
    rest[:, :-1] += terms[:, :0:-1].cumsum(axis=1)[:, ::-1]
    shift = ratio(rest[1], rest[0])
    rest[2] = np.maximum(rest[2] - shift * rest[1], 0)
    rest[1] = centre + shift
    rest[:, heaviest, columns] = pool(moments * (np.arange(len(counts))[:, None] != heaviest))
    return rest
