"""Leave-one-out naive Bayes, by subtracting each row from one model instead of fitting a model for each."""

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.tiling import tiles
from jaxfs.data.class_sums import BYTES_PER_CELL, ClassSums, pool, ratio
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.bayes_model import Levels, fit_normals, in_steps, mean_gaps, normal_logs

# A numeric feature is rounded to a step, the mean gap between its distinct values. Leaving one value out can
# give four different steps: the value is repeated, or it is unique and lies inside the range, at the bottom or
# at the top.
_REPEATED, _INSIDE, _LOWEST, _HIGHEST = range(4)
_N_CASES = 4


class LeftOutModels:
    """For each row, the naive Bayes model of all the other rows.

    It holds each numeric feature's moments under each of its four possible steps, and subtracts a row's share
    when that row is predicted. Every weight must be positive. Without any one row, the mean weight must still be
    at least 1, since a separate fit would otherwise scale the weights up.
    """

    def __init__(self, train: Dataset) -> None:
        sums, n_levels = ClassSums(train.labels, train.weights), train.schema.n_levels
        self.n_classes, self.labels = train.n_classes, sums.labels.astype(np.int32)
        self._values, self._weights, self._members = train.values, train.weights, sums.members
        self._class_weights, self._is_nominal = train.class_weights[sums.labels], n_levels > 0
        self._levels = Levels.of(train, sums) if n_levels.any() else None
        self._cases = np.empty((train.n_features, train.n_rows), np.int8)
        self._steps = np.empty((train.n_features, _N_CASES))
        # The moments are weights, means and sums of squared deviations. An extra last class pools all rows.
        self._moments = np.empty((3, train.n_features, _N_CASES, len(self.labels) + 1))
        numeric = np.flatnonzero(n_levels == 0)
        for tile in tiles(len(numeric), 2 * BYTES_PER_CELL * train.n_rows):
            self._fit(numeric[tile], sums)

    @property
    def n_bytes(self) -> int:
        return self._cases.nbytes + self._moments.nbytes

    def logs(
        self, rows: slice, features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen+1 present queries"]:
        """As ``BayesModel.logs``, for each of the rows under the model of all others."""
        values = self._values[rows].T
        own = (np.arange(len(self.labels))[:, None] == self._members[rows]) * self._weights[rows]
        logs = np.empty((len(features) + 1, *own.shape))
        is_nominal = self._is_nominal[features]
        nominal, numeric = features[is_nominal], features[~is_nominal]
        if self._levels is not None and len(nominal):
            logs[:-1][is_nominal] = self._levels.logs(values[nominal], nominal, own)
        logs[:-1][~is_nominal] = self._normal_logs(values[numeric], numeric, rows)
        others = self._class_weights[:, None] - own
        logs[-1] = np.log(others + 1)
        logs[:, others <= 0] = -np.inf  # A class has no rows left if this was its only one.
        return logs

    def _fit(self, features: Int[np.ndarray, " chosen"], sums: ClassSums) -> None:
        values = self._values[:, features]
        self._cases[features] = cases = _cases(values.T)
        for case in range(_N_CASES):
            # All rows of one case give the same step, so one example is enough. The lowest or highest value is
            # left out of the moments here, since it might be too large to subtract accurately later.
            example, others = (cases == case).argmax(axis=1), values.copy()
            others[example, np.arange(len(features))] = np.nan
            self._steps[features, case] = steps = mean_gaps(others)
            moments = sums.moments(in_steps(others if case >= _LOWEST else values, steps))
            self._moments[:, features, case] = np.hstack([moments, pool(moments)[:, None]]).swapaxes(1, 2)

    def _normal_logs(
        self, values: Float[np.ndarray, "chosen queries"], features: Int[np.ndarray, " chosen"], rows: slice
    ) -> Float[np.ndarray, "chosen present queries"]:
        cases, queries = self._cases[features, rows], np.arange(values.shape[1])
        rounded = in_steps(values, self._steps[features[:, None], cases])
        moments = self._moments[:, features[:, None], cases].swapaxes(2, 3)
        is_counted = (cases < _LOWEST) & ~np.isnan(rounded)
        own = np.where(is_counted, rounded, 0), is_counted * self._weights[rows]
        for members in (self._members[rows], np.full(len(queries), -1)):
            moments[:, :, members, queries] = _without(moments[:, :, members, queries], *own)
        return normal_logs(rounded, *fit_normals(moments[:, :, :-1], moments[:, :, -1:]))


def _cases(columns: Float[np.ndarray, "features rows"]) -> Int[np.ndarray, "features rows"]:
    """Which of the four cases each value is. A missing value changes no step, like a repeated one."""
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    repeats = np.pad(ordered[:, 1:] == ordered[:, :-1], ((0, 0), (1, 1)))
    conditions = [
        repeats[:, 1:] | repeats[:, :-1] | np.isnan(ordered),
        ordered == ordered[:, :1],
        ordered == np.fmax.reduce(ordered, axis=1, keepdims=True),
    ]
    cases = np.empty(columns.shape, np.int8)
    np.put_along_axis(cases, order, np.select(conditions, [_REPEATED, _LOWEST, _HIGHEST], _INSIDE), axis=1)
    return cases


def _without(
    moments: Float[np.ndarray, "3 *shape"],
    values: Float[np.ndarray, "*shape"],
    weights: Float[np.ndarray, "*shape"],
) -> Float[np.ndarray, "3 *shape"]:
    """Remove weighted values from the moments, by reversing Welford's update."""
    counts, means, squares = moments
    new_means = means - ratio(weights * (values - means), counts - weights)
    new_squares = np.maximum(squares - weights * (values - means) * (values - new_means), 0)
    return np.stack([counts - weights, new_means, new_squares])
