"""Standard errors and intervals for differences between held-out scores."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats

# These scores are paired: each fold computes them on the same rows.
PAIRED = "score", "baseline_score", "majority_score"
LEVEL = 0.95
# If none of n rows shows a difference, a 95% interval still allows one in 3 / n of all rows. This is half of that.
_UNSEEN_ROWS = 1.5
# The folds share training rows, which inflates the variance that the held-out rows give a gain. Nadeau and Bengio's
# factor is over 2. On generated tables the true one was at most about 1.5, but a few dozen rows need more, since
# they understate the tails of the losses. So the factor is 1.5 plus this many rows over those held out.
_INFLATION, _FEW_ROWS = 1.5, 50


class Estimate(NamedTuple):
    """A difference between two scores, its standard error, and the ends of its interval."""

    value: float
    error: float
    low: float
    high: float


@dataclass(frozen=True)
class Uncertainty:
    """What the held-out rows show about the precision of their scores, beyond the spread between the folds.

    Attributes:
        covariances: For each fold, the jackknife's covariance of the ``PAIRED`` scores, or NaN if it is unknown.
        freedom: The degrees of freedom of those covariances together.
        size: How many independent rows of equal weight the held-out rows are worth.
        unit: The size of a score: 1, unless it has units of its own.
        overlap: Nadeau and Bengio's term for the choice of training rows, as a share of one fold's variance.
    """

    covariances: Float[np.ndarray, "folds 3 3"]
    freedom: int
    size: float
    unit: float
    overlap: float

    @property
    def floor(self) -> float:
        """The least standard error. Two models that agree on every held-out row may still differ on others."""
        return self.unit * _UNSEEN_ROWS / self.size

    def spread_error(self, scores: pd.Series) -> float:
        """The standard error of a mean over the folds, from their spread alone. It is NaN for one fold."""
        return float(np.maximum(self._error(scores.var()), self.floor))

    def row_error(self, name: str) -> float:
        """The standard error of one of the ``PAIRED`` scores, from the rows alone."""
        return float(np.maximum(self._error(self._row_variance(np.equal(PAIRED, name) * 1.0)), self.floor))

    def gain(self, folds: pd.DataFrame) -> Estimate:
        """Estimate by how much the subset's score exceeds that of all features.

        A fold's gain varies with its held-out rows, and with what was selected and fitted. The rows measure the
        first part well. The second shows only as a spread between the folds beyond that, and so has few degrees
        of freedom. Satterthwaite's formula joins the two.
        """
        value, within, variance = self._difference(folds, "score", "baseline_score")
        of_rows = 0.0 if math.isnan(within) else within
        inflation = (_INFLATION + _FEW_ROWS / self.size) / len(folds)
        from_rows = min(self._error(of_rows) ** 2, of_rows * inflation)
        total = from_rows + self._error(variance - of_rows) ** 2
        return self._estimate(value, math.sqrt(total), from_rows / total if total else 1)

    def signal(self, folds: pd.DataFrame, name: str) -> Estimate:
        """Estimate by how much this score exceeds that of no features, in order to test whether it does at all.

        If there is no signal then no subset is better than another, so the variance is all due to the rows.
        """
        value, within, variance = self._difference(folds, name, "majority_score")
        return self._estimate(value, self._error(variance), 0 if math.isnan(within) else 1)

    def _difference(self, folds: pd.DataFrame, first: str, second: str) -> tuple[float, float, float]:
        """The mean difference, and the variance of one fold's: from the rows, and with the spread between folds."""
        differences = folds[first] - folds[second]
        within = self._row_variance(np.equal(PAIRED, first) * 1.0 - np.equal(PAIRED, second))
        value = float(folds[first].mean() - folds[second].mean())
        return value, within, float(np.fmax(within, differences.var()))

    def _estimate(self, value: float, error: float, row_share: float) -> Estimate:
        """Make the interval, given the standard error and the share of its square that the rows have measured."""
        if math.isnan(error):
            return Estimate(value, math.nan, math.nan, math.nan)
        fold_freedom = max(len(self.covariances) - 1, 1)
        freedom = 1 / (row_share**2 / max(self.freedom, 1) + (1 - row_share) ** 2 / fold_freedom)
        quantile = (1 + LEVEL) / 2
        reach = float(max(error * stats.t.ppf(quantile, freedom), self.floor * stats.norm.ppf(quantile)))
        return Estimate(value, max(error, self.floor), value - reach, value + reach)

    def _row_variance(self, contrast: Float[np.ndarray, " 3"]) -> float:
        """The mean variance of this weighted sum of a fold's scores, over the folds where it is known."""
        used = contrast != 0
        variances = self.covariances[:, used][:, :, used] @ contrast[used] @ contrast[used]
        return float(pd.Series(variances).clip(lower=0).mean())

    def _error(self, fold_variance: float) -> float:
        return math.sqrt(fold_variance * (1 / len(self.covariances) + self.overlap))
