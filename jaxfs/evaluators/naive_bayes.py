"""Naive Bayes, with the estimates of Weka's ``NaiveBayes``, as a wrapper."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import ndtr

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.wrapper import Predictor, Wrapper
from jaxfs.kernels.arrays import round_up
from jaxfs.kernels.linear_votes import Selections, best_classes, sum_evidence
from jaxfs.kernels.threads import run_ranges

_LEAST_LIKELIHOOD = 1e-75  # so that one feature cannot veto a class
_LEAST_DEVIATION = 1 / 6  # in steps
_LOG_BITS = 8  # no log-likelihood is below -2**8
_CELLS_PER_BLOCK = 2**15  # of evidence, which then stays in the cache while all masks pass over it
_QUERY_MULTIPLE = 32  # fills whole vector registers
_MOST_CELLS_KEPT = 2**24
_MASKS_PER_THREAD = 256  # fewer passes over a block are not worth waking a thread for


class NaiveBayes(Wrapper):
    """Scores a subset by naive Bayes: normal numeric features, and add-one smoothing of nominal ones."""

    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        return BayesPredictor(BayesModel.of(train), queries, n_threads)


@dataclass(frozen=True)
class BayesModel:
    """Each feature's distribution in each class that has training rows.

    Attributes:
        labels: Those classes.
        steps: A numeric feature is rounded to the mean gap between its distinct values. NaN if it has one.
        means: In steps, as are the deviations.
        first_levels: Each nominal feature's first row of ``level_logs``. Its last is for unseen levels.
    """

    n_classes: int
    labels: Int[np.ndarray, " present"]
    log_priors: Float[np.ndarray, " present"]
    is_nominal: Bool[np.ndarray, " features"]
    steps: Float[np.ndarray, " features"]
    means: Float[np.ndarray, "features present"]
    deviations: Float[np.ndarray, "features present"]
    first_levels: Int[np.ndarray, " features"]
    level_logs: Float[np.ndarray, "levels present"]

    @classmethod
    def of(cls, train: Dataset) -> Self:
        train = train.counted()
        labels, members = np.unique(train.labels, return_inverse=True)
        smoothed = train.class_weights + 1
        n_levels = train.schema.n_levels
        steps = np.where(n_levels > 0, np.nan, _mean_gaps(train.values))
        return cls(
            train.n_classes,
            labels.astype(np.int32),
            np.log(smoothed[labels] / smoothed.sum()),
            n_levels > 0,
            steps,
            *_fit_normals(_in_steps(train.values, steps), members, train.weights),
            *_fit_levels(train.values, n_levels, members, train.weights),
        )

    def evidence(
        self, queries: Float[np.ndarray, "queries features"], features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen+1 (present-1)*queries"]:
        """The log-odds against the first class: of each chosen feature (0 if missing), and last of the prior.

        They are whole multiples of a power of two so small that any sum of them is exact, in any order.
        """
        logs = np.empty((len(features) + 1, len(self.labels), len(queries)))
        is_nominal = self.is_nominal[features]
        nominal, numeric = features[is_nominal], features[~is_nominal]
        logs[:-1][is_nominal] = self._level_logs(queries.T[nominal], nominal)
        logs[:-1][~is_nominal] = self._normal_logs(queries.T[numeric], numeric)
        logs[-1] = self.log_priors[:, None]
        logs = np.rint(np.maximum(logs, -(2.0**_LOG_BITS)) * self._scale) / self._scale
        return np.subtract(logs[:, 1:], logs[:, :1], order="C").reshape(len(logs), -1)

    def tie_margins(self, masks: Bool[np.ndarray, "masks features"]) -> Float[np.ndarray, " masks"]:
        """How far apart the rounding of the evidence can put two classes that are equally likely."""
        return (np.count_nonzero(masks, axis=1) + 2) / self._scale

    @property
    def _scale(self) -> float:
        return 2.0 ** (np.finfo(np.float64).nmant - _LOG_BITS - len(self.steps).bit_length())

    def _level_logs(
        self, codes: Float[np.ndarray, "chosen queries"], features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen present queries"]:
        rows = self.first_levels[features, None] + np.nan_to_num(codes).astype(np.intp)
        return np.where(np.isnan(codes)[:, None], 0, self.level_logs[rows].transpose(0, 2, 1))

    def _normal_logs(
        self, values: Float[np.ndarray, "chosen queries"], features: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen present queries"]:
        """The normal mass within half a step, taken in the lower tail, where it does not cancel."""
        with np.errstate(over="ignore"):
            rounded = _in_steps(values, self.steps[features, None])
            offsets = -np.abs(rounded[:, None] - self.means[features, :, None])
            deviations = self.deviations[features, :, None]
            masses = ndtr((offsets + 0.5) / deviations) - ndtr((offsets - 0.5) / deviations)
        return np.where(np.isnan(masses), 0, np.log(np.maximum(masses, _LEAST_LIKELIHOOD)))


class BayesPredictor(Predictor):
    """Multiplies masks by the evidence, a block of queries at a time.

    The evidence is computed once if it fits in memory, and otherwise anew for the features that a batch uses.
    """

    def __init__(
        self, model: BayesModel, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> None:
        self._model, self._queries, self._n_threads = model, queries, n_threads
        n_features, n_present = model.means.shape
        size = round_up(1 + _CELLS_PER_BLOCK // ((n_features + 1) * n_present), _QUERY_MULTIPLE)
        self._blocks = [(start, min(start + size, len(queries))) for start in range(0, len(queries), size)]
        self._keeps_evidence = queries.size * n_present <= _MOST_CELLS_KEPT
        self._kept: dict[int, Float[np.ndarray, "features+1 columns"]] = {}

    @property
    def n_bytes(self) -> int:
        copies = 1 + self._keeps_evidence * len(self._model.labels)
        return copies * self._queries.nbytes + 2 * self._model.means.nbytes + self._model.level_logs.nbytes

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        labels, margins = self._model.labels, self._model.tie_margins(masks)
        result = np.zeros((len(masks), len(self._queries), self._model.n_classes))

        def normalise(selections: Selections, evidence: np.ndarray, start: int, stop: int) -> None:
            sums = np.empty((len(masks), evidence.shape[1]))
            sum_evidence(selections, evidence, sums)
            odds = np.zeros((len(masks), len(labels), stop - start))
            odds[:, 1:] = sums.reshape(odds[:, 1:].shape)
            odds -= odds.max(axis=1, keepdims=True)
            weights = np.exp(np.where(odds < -margins[:, None, None], odds, 0))
            totals = reduce(np.add, weights.swapaxes(0, 1))  # class by class, whatever the shape of the batch
            result[:, start:stop, labels] = (weights / totals[:, None]).swapaxes(1, 2)

        self._for_each_block(masks, normalise)
        return result

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        result = np.empty((len(masks), len(self._queries)), np.int32)
        labels = np.array(self._model.labels)  # joblib may load the model read-only
        margins = self._model.tie_margins(masks)

        def choose(selections: Selections, evidence: np.ndarray, start: int, stop: int) -> None:
            best_classes(selections, evidence, margins, labels, result, start, stop)

        self._for_each_block(masks, choose)
        return result

    def _for_each_block(
        self,
        masks: Bool[np.ndarray, "masks features"],
        use: Callable[[Selections, np.ndarray, int, int], None],
    ) -> None:
        features = np.arange(masks.shape[1]) if self._keeps_evidence else np.flatnonzero(masks.any(axis=0))
        selections = Selections.of(masks if self._keeps_evidence else masks[:, features])

        def work(first_block: int, last_block: int) -> None:
            for start, stop in self._blocks[first_block:last_block]:
                if (evidence := self._kept.get(start)) is None:
                    evidence = self._model.evidence(self._queries[start:stop], features)
                    if self._keeps_evidence:
                        self._kept[start] = evidence
                use(selections, evidence, start, stop)

        grain = 1 + _MASKS_PER_THREAD // (1 + len(masks)) if self._kept else 1
        run_ranges(work, len(self._blocks), self._n_threads, grain)


def _in_steps(values: Float[np.ndarray, "*shape"], steps: np.ndarray) -> Float[np.ndarray, "*shape"]:
    """The nearest whole number of steps. A half goes to the even one, whichever way the division rounded."""
    return np.rint((values / steps).round(9))


def _mean_gaps(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, " features"]:
    ordered = np.sort(values, axis=0)
    n_gaps = (ordered[1:] > ordered[:-1]).sum(axis=0)
    return np.where(n_gaps > 0, np.fmax.reduce(ordered) - ordered[0], np.nan) / np.maximum(n_gaps, 1)


def _fit_normals(
    values: Float[np.ndarray, "rows features"],
    members: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> tuple[Float[np.ndarray, "features present"], Float[np.ndarray, "features present"]]:
    """Each class's means and deviations. A class that always misses a feature takes those of all rows."""
    rows_by_class = (members == member for member in range(members.max() + 1))
    moments = np.stack([_moments(values[rows], weights[rows]) for rows in rows_by_class], axis=-1)
    unknown = np.isnan(moments[0]).any(axis=1) & ~np.isnan(moments[0]).all(axis=1)
    pooled = _moments(values[:, unknown], weights)[..., None]
    moments[:, unknown] = np.where(np.isnan(moments[:, unknown]), pooled, moments[:, unknown])
    return moments[0], np.maximum(moments[1], _LEAST_DEVIATION)


def _moments(
    values: Float[np.ndarray, "rows features"], weights: Float[np.ndarray, " rows"]
) -> Float[np.ndarray, "2 features"]:
    """The mean and population deviation of the known values; NaN without any."""
    known_weights = weights[:, None] * ~np.isnan(values)
    totals = known_weights.sum(axis=0)
    totals[totals == 0] = np.nan
    means = np.nansum(known_weights * values, axis=0) / totals
    return np.stack([means, np.sqrt(np.nansum(known_weights * (values - means) ** 2, axis=0) / totals)])


def _fit_levels(
    values: Float[np.ndarray, "rows features"],
    n_levels: Int[np.ndarray, " features"],
    members: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> tuple[Int[np.ndarray, " features"], Float[np.ndarray, "levels present"]]:
    """Smoothed log-frequencies of the levels. An unseen level counts as one that no training row has."""
    sizes, n_present = np.where(n_levels > 0, n_levels + 1, 0), members.max() + 1
    starts, nominal = np.cumsum(sizes) - sizes, np.flatnonzero(n_levels)
    if not len(nominal):
        return starts, np.empty((0, n_present))
    codes = values[:, nominal]
    cells = (starts[nominal] + np.nan_to_num(codes).astype(np.intp)) * n_present + members[:, None]
    known_weights = weights[:, None] * ~np.isnan(codes)
    counts = np.bincount(cells.ravel(), known_weights.ravel(), sizes.sum() * n_present).reshape(-1, n_present)
    totals = np.add.reduceat(counts, starts[nominal]) + n_levels[nominal, None]
    return starts, np.log((counts + 1) / np.repeat(totals, sizes[nominal], axis=0))
