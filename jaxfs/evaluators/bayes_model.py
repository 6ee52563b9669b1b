"""The estimates of Weka's ``NaiveBayes``, and the log-likelihoods that follow from them.

In shapes, ``present`` counts the classes that have training rows, and ``chosen`` the features asked for.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.special import ndtr

from jaxfs._utils.tiling import tiles
from jaxfs.data.class_sums import BYTES_PER_CELL, ClassSums, pool, ratio
from jaxfs.data.dataset import Dataset

_MIN_LIKELIHOOD = 1e-75  # This floor keeps one feature from ruling a class out.
_MIN_DEVIATION = 1 / 6  # It is measured in steps.


@dataclass(frozen=True)
class Levels:
    """The weight of each nominal level in each class. Only the pairs that occur are held.

    Attributes:
        firsts: Where each feature's rows start in ``weights``.
        weights: A row for each level and a column for each class. A feature's last row is for unseen levels.
        totals: The weight of each feature's known values in each class, plus one for each level.
    """

    firsts: Int[np.ndarray, " features"]
    weights: sparse.csr_array
    totals: Float[np.ndarray, "features present"]

    @classmethod
    def of(cls, train: Dataset, sums: ClassSums) -> Self:
        n_levels = train.schema.n_levels
        sizes = n_levels + (n_levels > 0)
        weights, edges = sums.level_weights(train.values, sizes), np.append(0, sizes.cumsum())
        sum_by_feature = sparse.csr_array(
            (np.ones(edges[-1]), np.arange(edges[-1]), edges), (len(sizes), edges[-1])
        )
        return cls(edges[:-1], weights, (sum_by_feature @ weights).toarray() + n_levels[:, None])

    def logs(
        self,
        codes: Float[np.ndarray, "chosen queries"],
        features: Int[np.ndarray, " chosen"],
        left_out: Float[np.ndarray, "present queries"] | float = 0.0,
    ) -> Float[np.ndarray, "chosen present queries"]:
        """The log of each value's smoothed frequency in each class, or 0 if the value is missing.

        Args:
            left_out: The weight to subtract from each class first, if the query is itself a training row.
        """
        is_known = ~np.isnan(codes)
        rows = self.firsts[features, None] + np.where(is_known, codes, 0).astype(np.intp)
        weights = self.weights[rows.ravel()].toarray().reshape(*rows.shape, -1).swapaxes(1, 2)
        shares = ratio(weights - left_out + 1, self.totals[features, :, None] - left_out)
        return np.log(shares, out=np.zeros(shares.shape), where=is_known[:, None])


@dataclass(frozen=True)
class BayesModel:
    """Each feature's distribution in each class that has training rows.

    Attributes:
        labels: The indices of the classes that have training rows.
        steps: The mean gap between a numeric feature's distinct values, to which its values are rounded. It is
            NaN if the feature has fewer than two distinct values.
        means: Each numeric feature's mean in each class, measured in steps.
        deviations: Its standard deviation, also in steps.
        levels: The counts of the nominal features, if there are any.
    """

    n_classes: int
    labels: Int[np.ndarray, " present"]
    log_priors: Float[np.ndarray, " present"]
    is_nominal: Bool[np.ndarray, " features"]
    steps: Float[np.ndarray, " features"]
    means: Float[np.ndarray, "features present"]
    deviations: Float[np.ndarray, "features present"]
    levels: Levels | None

    @classmethod
    def of(cls, train: Dataset) -> Self:
        train = train.counted()
        sums, smoothed = ClassSums(train.labels, train.weights), train.class_weights + 1
        is_nominal = train.schema.n_levels > 0
        numeric, steps = np.flatnonzero(~is_nominal), np.full(train.n_features, np.nan)
        means, deviations = np.empty((2, train.n_features, len(sums.labels)))
        for tile in tiles(len(numeric), BYTES_PER_CELL * train.n_rows):
            features = numeric[tile]
            values = train.values[:, features]
            steps[features] = mean_gaps(values)
            moments = sums.moments(in_steps(values, steps[features]))
            means.T[:, features], deviations.T[:, features] = fit_normals(moments, pool(moments)[:, None])
        return cls(
            train.n_classes,
            sums.labels.astype(np.int32),
            np.log(smoothed[sums.labels] / smoothed.sum()),
            is_nominal,
            steps,
            means,
            deviations,
            Levels.of(train, sums) if is_nominal.any() else None,
        )

    @property
    def n_bytes(self) -> int:
        n_pairs = 0 if self.levels is None else self.levels.weights.nnz + self.levels.weights.shape[0]
        return 3 * self.means.nbytes + 16 * n_pairs

    def logs(
        self, queries: Float[np.ndarray, "queries features"], features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen+1 present queries"]:
        """The log-likelihood of each chosen feature (0 if it is missing), followed by the log of the prior."""
        logs = np.empty((len(features) + 1, len(self.labels), len(queries)))
        is_nominal = self.is_nominal[features]
        nominal, numeric = features[is_nominal], features[~is_nominal]
        if self.levels is not None and len(nominal):
            logs[:-1][is_nominal] = self.levels.logs(queries.T[nominal], nominal)
        logs[:-1][~is_nominal] = normal_logs(
            in_steps(queries.T[numeric], self.steps[numeric, None]),
            self.means[numeric, :, None],
            self.deviations[numeric, :, None],
        )
        logs[-1] = self.log_priors[:, None]
        return logs


def mean_gaps(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, " features"]:
    """The mean gap between each column's distinct values; NaN if it has fewer than two."""
    ordered = np.array(values.T, order="C")
    ordered.sort()
    n_gaps = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    return (np.fmax.reduce(ordered, axis=1) - ordered[:, 0]) / np.where(n_gaps > 0, n_gaps, np.nan)


def in_steps(values: Float[np.ndarray, "*shape"], steps: np.ndarray) -> Float[np.ndarray, "*shape"]:
    """The nearest whole number of steps. A half is rounded to even, despite any rounding error in the division."""
    with np.errstate(over="ignore"):
        return np.rint((values / steps).round(9))


def fit_normals(
    moments: Float[np.ndarray, "3 *shape"], pooled: Float[np.ndarray, "3 *#shape"]
) -> tuple[Float[np.ndarray, "*shape"], Float[np.ndarray, "*shape"]]:
    """Means and population standard deviations. A class with no known value gets those of all rows."""
    counts, means, squares = np.where(moments[0] > 0, moments, pooled)
    return np.where(counts > 0, means, np.nan), np.maximum(np.sqrt(ratio(squares, counts)), _MIN_DEVIATION)


def normal_logs(
    rounded: Float[np.ndarray, "chosen queries"],
    means: Float[np.ndarray, "chosen present #queries"],
    deviations: Float[np.ndarray, "chosen present #queries"],
) -> Float[np.ndarray, "chosen present queries"]:
    """The log of the normal probability within half a step of each value.

    Values are mirrored into the lower tail, where the difference of two probabilities loses no precision.
    """
    with np.errstate(over="ignore"):
        offsets = -np.abs(rounded[:, None] - means)
        masses = ndtr((offsets + 0.5) / deviations) - ndtr((offsets - 0.5) / deviations)
    return np.where(np.isnan(masses), 0, np.log(np.maximum(masses, _MIN_LIKELIHOOD)))
