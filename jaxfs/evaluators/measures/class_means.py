"""Measures of how far apart the classes' means lie. A nominal column is read as an indicator a level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.measures.preparation import to_unit_range

_CELLS_PER_BLOCK = 2**20
# The least squared standard error, as a share of the column's variance. It keeps t finite, and free of
# rounding error, where a column separates two classes that are each constant.
_LEAST_ERROR = 1e-18


class _Moments(NamedTuple):
    """Of the known values of each class. A class with none has the overall mean."""

    counts: Float[np.ndarray, "classes features 1"]
    means: Float[np.ndarray, "classes features indicators"]  # less the overall mean
    squares: Float[np.ndarray, "classes features indicators"]  # summed squared deviations within the class

    @property
    def variances(self) -> Float[np.ndarray, "features indicators"]:
        """Of all classes together."""
        return _ratio((self.squares + self.counts * self.means**2).sum(axis=0), self.counts.sum(axis=0))


def t_test(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """Welch's |t| of one class against the rest, for the class, and the level, where it is largest."""
    scores = np.zeros(dataset.n_features)
    for features, moments in _class_moments(dataset):
        (counts, means, squares), least_error = moments, _LEAST_ERROR * moments.variances
        for label in range(len(counts)):
            rest = np.arange(len(counts)) != label
            rest_count = counts[rest].sum(axis=0)
            rest_mean = _ratio((counts * means)[rest].sum(axis=0), rest_count)
            rest_squares = (squares + counts * (means - rest_mean) ** 2)[rest].sum(axis=0)
            error = _ratio(squares[label], counts[label] * (counts[label] - 1))
            error += _ratio(rest_squares, rest_count * (rest_count - 1))
            t = _ratio(np.abs(means[label] - rest_mean), np.sqrt(np.maximum(error, least_error)))
            has_variances = (counts[label] > 1) & (rest_count > 1)
            scores[features] = np.maximum(scores[features], (t * has_variances).max(axis=1))
    return scores


def distance(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The distance between two classes' means in standard deviations, averaged over the pairs of classes."""
    scores = np.zeros(dataset.n_features)
    for features, gaps in squared_gaps(dataset):
        scores[features] = np.sqrt(gaps).mean(axis=1)
    return scores


def squared_gaps(
    dataset: Dataset,
) -> Iterator[tuple[Int[np.ndarray, " features"], Float[np.ndarray, "features class_pairs"]]]:
    """The squared distances between class means over each feature's variance, in blocks of features."""
    for features, moments in _class_moments(dataset):
        means = moments.means
        gaps = [((means[label + 1 :] - means[label]) ** 2).sum(axis=2) for label in range(len(means))]
        yield features, _ratio(np.concatenate(gaps), moments.variances.sum(axis=1)).T


def _class_moments(dataset: Dataset) -> Iterator[tuple[Int[np.ndarray, " features"], _Moments]]:
    """Blocks of numeric columns, then each nominal column. Classes without rows are left out."""
    dataset, n_levels = dataset.counted(), dataset.schema.n_levels
    present, labels = np.unique(dataset.labels, return_inverse=True)
    n_classes = len(present)
    sum_by_class = sparse.csr_array((dataset.weights, (labels, np.arange(dataset.n_rows))))
    numeric, block_size = (
        np.flatnonzero(n_levels == 0),
        1 + _CELLS_PER_BLOCK // max(dataset.n_rows, n_classes**2),
    )
    for start in range(0, len(numeric), block_size):
        features = numeric[start : start + block_size]
        values = to_unit_range(dataset.values.take(features, axis=1))
        known = ~np.isnan(values)
        counts = sum_by_class @ known
        means = _ratio(sum_by_class @ np.where(known, values, 0), counts)
        squares = sum_by_class @ np.where(known, values - means[labels], 0) ** 2
        yield features, _centre(counts[..., None], means[..., None], squares[..., None])
    for feature in np.flatnonzero(n_levels):
        known = ~np.isnan(dataset.values[:, feature])
        cells = labels[known] * n_levels[feature] + dataset.values[known, feature].astype(int)
        table = np.bincount(cells, dataset.weights[known], n_classes * n_levels[feature]).reshape(
            n_classes, 1, -1
        )
        counts = table.sum(axis=2, keepdims=True)
        shares = _ratio(table, counts)
        yield np.array([feature]), _centre(counts, shares, table * (1 - shares))


def _centre(
    counts: Float[np.ndarray, "classes features 1"],
    means: Float[np.ndarray, "classes features indicators"],
    squares: Float[np.ndarray, "classes features indicators"],
) -> _Moments:
    overall = _ratio((counts * means).sum(axis=0), counts.sum(axis=0))
    return _Moments(counts, np.where(counts > 0, means - overall, 0), squares)


def _ratio(above: Float[np.ndarray, "..."], below: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    """0 where the divisor is not above 0."""
    return above / np.where(below > 0, below, np.inf)
