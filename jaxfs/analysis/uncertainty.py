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
# factor is over 2. On generated tables 1.5 was enough, beside any further spread between the folds. A few dozen rows
# need more, since they understate the tails of the losses. So it is 1.5 plus this many rows over those held out.
_INFLATION, _FEW_ROWS = 1.5, 50
# That factor already allows for the usual variation between fits, and a few folds often spread more than their rows
# explain by luck alone. So a gain's spread counts only beyond this quantile of what the rows explain.
_LUCKY_SPREAD = 0.8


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

    def score_error(self, scores: pd.Series, row_variance: float, least: float) -> float:
        """The standard error of a mean over the folds, from their spread, or for one fold from its rows' variance.

        It is at least ``least``, unless that is NaN.
        """
        variance = scores.var() if len(scores) > 1 else row_variance
        return float(np.fmax(np.maximum(self._error(variance), self.floor), least))

    def row_variance(self, name: str) -> float:
        """The variance of a fold's score between samples of its rows. It is NaN unless the score is ``PAIRED``."""
        return self._row_variance(np.equal(PAIRED, name) * 1.0) if name in PAIRED else math.nan

    def gain(self, folds: pd.DataFrame) -> Estimate:
        """Estimate by how much the subset's score exceeds that of all features."""
        freedom = max(len(folds) - 1, 1)
        luck = float(stats.chi2.ppf(_LUCKY_SPREAD, freedom)) / freedom
        return self._difference(folds, "score", "baseline_score", _INFLATION + _FEW_ROWS / self.size, luck)

    def signal(self, folds: pd.DataFrame, name: str) -> Estimate:
        """Estimate by how much this score exceeds that of no features, in order to test whether it does at all.

        On noise the folds' scores are correlated enough to double the variance, so this takes the full correction.
        """
        return self._difference(folds, name, "majority_score", math.inf)

    def _difference(
        self, folds: pd.DataFrame, first: str, second: str, max_inflation: float, luck: float = 1.0
    ) -> Estimate:
        """Estimate a difference between two of the ``PAIRED`` scores.

        A fold's difference varies with its held-out rows, which measure that part of the variance themselves. It
        also varies with what was selected and fitted, which shows only as a further spread between the folds.
        That is their variance beyond ``luck`` times the part that the rows explain.
        """
        value = float(folds[first].mean() - folds[second].mean())
        spread = float((folds[first] - folds[second]).var())
        within = self._row_variance(np.equal(PAIRED, first) * 1.0 - np.equal(PAIRED, second))
        if math.isnan(within):
            error, freedom = self._error(spread), len(folds) - 1
        else:
            from_rows = self._error(within, max_inflation)
            error, freedom = (
                math.hypot(from_rows, self._error(np.fmax(spread - luck * within, 0))),
                self.freedom,
            )
        if math.isnan(error + value):
            return Estimate(value, math.nan, math.nan, math.nan)
        quantile = (1 + LEVEL) / 2
        reach = float(max(error * stats.t.ppf(quantile, freedom), self.floor * stats.norm.ppf(quantile)))
        return Estimate(value, max(error, self.floor), value - reach, value + reach)

    def _row_variance(self, contrast: Float[np.ndarray, " 3"]) -> float:
        """The mean variance of this weighted sum of a fold's scores, over the folds where it is known."""
        used = contrast != 0
        variances = self.covariances[:, used][:, :, used] @ contrast[used] @ contrast[used]
        return float(pd.Series(variances).clip(lower=0).mean())

    def _error(self, fold_variance: float, max_inflation: float = math.inf) -> float:
        """The standard error of a mean over the folds, with Nadeau and Bengio's factor for their shared rows."""
        n_folds = len(self.covariances)
        return math.sqrt(fold_variance / n_folds * min(1 + n_folds * self.overlap, max_inflation))
