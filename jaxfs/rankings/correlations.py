"""Linear association, of each feature with the target and of features with each other.

A missing number takes its column's mean. In a nominal feature, missing is a level of its own. Classes and
nominal features are both read as indicators, so one formula gives Pearson's r, the correlation ratio and
Cramér's V.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg, sparse

from jaxfs._utils.jit import compiled_loop
from jaxfs._utils.threads import run_ranges, serial_blas
from jaxfs._utils.tiling import tiles
from jaxfs.data.class_sums import BYTES_PER_CELL, ratio
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import to_unit_range

_ROUNDING = 1e-15  # A smaller share of the variance than this is rounding error.
_CELLS_PER_PIECE = 1_000_000  # Less work than this is not worth a thread.


def correlation(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The absolute correlation with the target. A nominal feature's is corrected for its number of levels."""
    return _Fits.of(dataset.counted()).correlation


def f_test(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The F statistic of the linear model on each feature alone."""
    return _Fits.of(dataset.counted()).f_statistic


class Correlations:
    """Holds one standardised column for each feature, and correlates them on demand.

    A nominal feature's column gives each level the number that correlates best with the target. For a numeric
    target or two classes, that is the level's mean target.

    Attributes:
        fits: How well each feature alone explains the target.
        with_outputs: Each column's signed correlation with the numeric target, or with each class's indicator.
        varies: Whether each column is not constant.
    """

    def __init__(self, dataset: Dataset, n_threads: int) -> None:
        dataset = dataset.counted()
        self.fits, self._n_threads, target = _Fits.of(dataset), n_threads, _Outputs.of(dataset)
        self._columns = np.zeros((dataset.n_features, dataset.n_rows))
        self.with_outputs = np.zeros((dataset.n_features, len(target.means)))
        for features in _in_tiles(np.arange(dataset.n_features), dataset.n_rows):
            values = dataset.values[:, features]
            with serial_blas():
                for position in np.flatnonzero(dataset.schema.n_levels[features]):
                    values[:, position] = target.level_scores(values[:, position])
            columns = _standardised(values, target.shares)
            self.with_outputs[features] = target.covariances(columns) / np.sqrt(1 - target.means**2)
            self._columns[features] = columns * np.sqrt(target.shares)
        self.varies = self._columns.any(axis=1)

    def between(
        self, firsts: Int[np.ndarray, " pairs"], seconds: Int[np.ndarray, " pairs"]
    ) -> Float[np.ndarray, " pairs"]:
        """The signed correlation of the given pairs of features. It is 0 if either is constant."""
        products = np.empty(len(firsts))

        def work(start: int, stop: int) -> None:
            _dot_products(self._columns, firsts[start:stop], seconds[start:stop], products[start:stop])

        run_ranges(work, len(firsts), self._n_threads, 1 + _CELLS_PER_PIECE // self._columns.shape[1])
        return products


class _Outputs(NamedTuple):
    """The target as columns of mean square 1: a standardised number, or a scaled indicator of each class.

    Attributes:
        shares: Each row's share of the total weight.
        weighted: The columns times ``shares``. It has one entry in each row, however many classes there are.
    """

    shares: Float[np.ndarray, " rows"]
    weighted: sparse.csr_array
    means: Float[np.ndarray, " outputs"]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        shares = dataset.weights / dataset.weights.sum()
        if dataset.is_regression:
            outputs = np.zeros(dataset.n_rows, np.intp)
            values, means = _standardised(dataset.target.numbers()[:, None], shares)[0], np.zeros(1)
        else:
            outputs = np.unique(dataset.labels, return_inverse=True)[1]
            means = np.sqrt(np.bincount(outputs, shares))
            values = 1 / means[outputs]
        return cls(shares, sparse.csr_array((shares * values, outputs, np.arange(len(shares) + 1))), means)

    def covariances(
        self, columns: Float[np.ndarray, "features rows"]
    ) -> Float[np.ndarray, "features outputs"]:
        """The covariances with centred columns. A sparse product's sums do not depend on the other columns."""
        return np.ascontiguousarray((self.weighted.T @ columns.T).T)

    def by_level(
        self, codes: Float[np.ndarray, " rows"]
    ) -> tuple[Int[np.ndarray, " rows"], Float[np.ndarray, " levels"], sparse.csr_array]:
        """Each row's level, the root of each level's share, and the outputs' products with its scaled indicator."""
        levels = np.nan_to_num(codes, nan=-1).astype(np.intp) + 1
        levels = (np.cumsum(np.bincount(levels) > 0) - 1)[levels]
        roots = np.sqrt(np.bincount(levels, self.shares))
        return (
            levels,
            roots,
            sparse.csr_array((self.weighted.data / roots[levels], (levels, self.weighted.indices))),
        )

    def level_scores(self, codes: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """Replace each level by its score on the first canonical variate with the target."""
        levels, roots, products = self.by_level(codes)
        if len(roots) <= 2:
            return levels.astype(float)
        direction, last = np.ones(1), len(self.means) - 1
        if last:
            scatter = (products.T @ products).toarray() - np.outer(self.means, self.means)
            direction = linalg.eigh(scatter, subset_by_index=(last, last))[1][:, 0]
        return (products @ direction / roots)[levels]


class _Fits(NamedTuple):
    """The linear model on each feature alone.

    Attributes:
        explained: The mean squared canonical correlation, which for a numeric target is R2.
        feature_degrees: Each feature's degrees of freedom: 1 for a number, or one fewer than its levels.
        target_degrees: The same for the target.
        n_rows: The total weight.
    """

    explained: Float[np.ndarray, " features"]
    feature_degrees: Int[np.ndarray, " features"]
    target_degrees: int
    n_rows: float

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        target, is_nominal = _Outputs.of(dataset), dataset.schema.n_levels > 0
        traces, degrees = np.zeros(dataset.n_features), np.ones(dataset.n_features, int)
        for features in _in_tiles(np.flatnonzero(~is_nominal), dataset.n_rows):
            columns = _standardised(dataset.values[:, features], target.shares)
            traces[features] = np.square(target.covariances(columns)).sum(axis=1)
        for feature in np.flatnonzero(is_nominal):
            _, roots, products = target.by_level(dataset.values[:, feature])
            if len(roots) > 1:
                traces[feature] = np.square(products.data).sum() - np.square(target.means).sum()
                degrees[feature] = len(roots) - 1
        target_degrees = max(1, len(target.means) - 1)
        explained = np.clip(traces / np.minimum(degrees, target_degrees), 0, 1)
        return cls(explained, degrees, target_degrees, dataset.weights.sum())

    @property
    def correlation(self) -> Float[np.ndarray, " features"]:
        """The root of ``explained``, which is adjusted as R2 is for the degrees that a numeric feature lacks."""
        residual = self._residual_degrees
        adjusted = 1 - ratio((1 - self.explained) * (self.n_rows - 1 - self.target_degrees), residual)
        adjusted = np.where(residual > 0, np.maximum(adjusted, 0), 0)
        return np.sqrt(np.where(self.feature_degrees > self.target_degrees, adjusted, self.explained))

    @property
    def shrinkage(self) -> Float[np.ndarray, " features"]:
        """The share of each feature's plain correlation that the adjustment leaves."""
        is_adjusted = self.feature_degrees > self.target_degrees
        return np.where(is_adjusted, ratio(self.correlation, np.sqrt(self.explained)), 1)

    @property
    def f_statistic(self) -> Float[np.ndarray, " features"]:
        """The usual F. For a nominal feature and over two classes, it is the approximate F of Pillai's trace."""
        odds = self.explained / np.maximum(1 - self.explained, _ROUNDING)
        return odds * self._residual_degrees / np.maximum(self.feature_degrees, self.target_degrees)

    @property
    def _residual_degrees(self) -> Float[np.ndarray, " features"]:
        return np.maximum(self.n_rows - 1 - np.maximum(self.feature_degrees, self.target_degrees), 0)


def _in_tiles(features: Int[np.ndarray, " features"], n_rows: int) -> Iterator[Int[np.ndarray, " tile"]]:
    return (features[tile] for tile in tiles(len(features), BYTES_PER_CELL * n_rows))


def _standardised(
    values: Float[np.ndarray, "rows features"], shares: Float[np.ndarray, " rows"]
) -> Float[np.ndarray, "features rows"]:
    """Give each column a weighted mean of 0 and variance of 1. Missing values and constant columns become 0."""
    # Each column is made contiguous, so that it is summed in the same order in any tile.
    columns = np.ascontiguousarray(to_unit_range(values).T)
    missing = np.isnan(columns)
    columns[missing] = 0
    columns -= ratio((columns * shares).sum(axis=1), (~missing * shares).sum(axis=1))[:, None]
    columns[missing] = 0
    return ratio(columns, np.sqrt((np.square(columns) * shares).sum(axis=1))[:, None])


@compiled_loop
def _dot_products(
    columns: Float[np.ndarray, "features rows"],
    firsts: Int[np.ndarray, " pairs"],
    seconds: Int[np.ndarray, " pairs"],
    products: Float[np.ndarray, " pairs"],
) -> None:
    n_rows = columns.shape[1]
    for pair in range(len(firsts)):
        first, second = columns[firsts[pair]], columns[seconds[pair]]
        # Four sums keep the processor busy, and their order is still fixed.
        a = b = c = d = 0.0
        for row in range(0, n_rows - 3, 4):
            a += first[row] * second[row]
            b += first[row + 1] * second[row + 1]
            c += first[row + 2] * second[row + 2]
            d += first[row + 3] * second[row + 3]
        for row in range(n_rows - n_rows % 4, n_rows):
            a += first[row] * second[row]
        products[pair] = (a + b) + (c + d)
