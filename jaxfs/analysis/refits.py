"""Refits the headline model on other subsets than the chosen ones: smaller ones, and each without one feature.

These fits can cost more than the assessment itself, so they are made only when their results are first read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.analysis.judging import Judge
from jaxfs.analysis.outer_folds import OuterFolds
from jaxfs.analysis.paths import Path, common_sizes
from jaxfs.analysis.uncertainty import Uncertainty

MAX_DROPPED = 30  # At most this many features are dropped in turn.


@dataclass(frozen=True)
class Refitted:
    """The results of ``Refits``, without the table that they came from. By default there are none.

    Attributes:
        curve: The score and its standard error, by size.
        drop_losses: The mean loss, by the feature's index.
    """

    curve: dict[int, tuple[float, float]] | None = None
    drop_losses: dict[int, float] | None = None


@dataclass(frozen=True, repr=False)
class Refits:
    """Computes what ``Refitted`` holds, on demand. It is pickled as one, so that no file gets the user's table.

    Attributes:
        judge: The headline model, with a table of its own, since the user may change theirs in the meantime.
    """

    judge: Judge
    folds: OuterFolds
    masks: Bool[np.ndarray, "folds features"]
    paths: Sequence[Path]
    uncertainty: Uncertainty

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Refitted, (self.curve, self.drop_losses)

    @cached_property
    def curve(self) -> dict[int, tuple[float, float]]:
        if not (sizes := common_sizes(self.paths)):
            return {}
        by_fold = [
            self.judge.score_with_variances(index, fold, self._masks_at(sizes, path))
            for index, (fold, path) in enumerate(zip(self.folds, self.paths, strict=True))
        ]
        scores, variances = np.swapaxes(by_fold, 0, 1)
        means = scores.mean(axis=0)
        least = self.judge.held_out(self.folds).standard_errors(means)
        errors = map(self.uncertainty.score_error, map(pd.Series, scores.T), variances[0], least)
        return dict(zip(sizes, zip(means.tolist(), errors, strict=True), strict=True))

    @cached_property
    def drop_losses(self) -> dict[int, float]:
        features = self._foremost_features()
        losses = np.full((len(self.folds), len(features)), np.nan)
        for index, (fold, mask) in enumerate(zip(self.folds, self.masks, strict=True)):
            if len(held := features[mask[features]]):
                without = mask & (np.arange(len(mask)) != held[:, None])
                whole, *others = self.judge.score(index, fold, np.vstack([mask, without]))
                losses[index, mask[features]] = whole - np.array(others)
        return dict(zip(features.tolist(), np.nanmean(losses, axis=0).tolist(), strict=True))

    def _masks_at(self, sizes: list[int], path: Path) -> list[Bool[np.ndarray, " features"]]:
        return [np.isin(np.arange(self.masks.shape[1]), subset) for subset in path if len(subset) in sizes]

    def _foremost_features(self) -> Int[np.ndarray, " dropped"]:
        """The features that the most folds chose. A tie goes to the one that enters the paths earliest."""
        counts = self.masks.sum(axis=0)
        earliness: Float[np.ndarray, " features"] = np.zeros(len(counts))
        for path in self.paths:
            for subset in path:
                earliness[subset] += 1 / len(subset)
        return np.lexsort((-earliness, -counts))[: min(MAX_DROPPED, np.count_nonzero(counts))]
