"""Cross-validation in which selection sees only each fold's training rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

import jaxfs
from experiments.second_paper.folds import stratified_sample, weka_folds
from jaxfs.data.datasets import load_dataset
from jaxfs.data.splits import Fold

Masks = Bool[np.ndarray, "*folds features"]

INNER_FOLDS = 5


class Selection(NamedTuple):
    masks: Bool[np.ndarray, "folds features"]
    seconds: Float[np.ndarray, " folds"]

    @classmethod
    def of(cls, results: list[jaxfs.Result]) -> Self:
        return cls(np.array([each.support for each in results]), np.array([each.seconds for each in results]))

    @property
    def mean_size(self) -> float:
        return self.masks.sum(axis=1).mean()


def cfs_selector() -> jaxfs.FeatureSelector:
    """Weka's default selection: CFS, best-first search and the locally predictive step."""
    return jaxfs.FeatureSelector(
        "best_first", jaxfs.CFS(independent_is_redundant=True), random_state=0, progress=False, screen=False
    )


@dataclass(frozen=True)
class CrossValidation:
    """A data set with Weka's 10-fold cross-validation, repeated or not."""

    X: pd.DataFrame
    y: pd.Series
    folds: list[Fold]

    @classmethod
    def of(cls, name: str, repeats: int = 1) -> Self:
        X, y = load_dataset(name)
        return cls(X, y, weka_folds(y, repeats))

    def select_by_cfs(self) -> Selection:
        return Selection.of(
            [cfs_selector().fit(self.X.iloc[train], self.y.iloc[train]).result_ for train, _ in self.folds]
        )

    def select_by_wrapper(self, search: Any, evaluator: Any, max_rows: int) -> Selection:
        """Search by the accuracy of an inner cross-validation on at most so many of the training rows."""
        results = []
        for seed, (train, _) in enumerate(self.folds):
            rows = train[stratified_sample(self.y.iloc[train], max_rows)]
            X, y = self.X.iloc[rows], self.y.iloc[rows]
            inner = weka_folds(y, n_folds=INNER_FOLDS)
            selector = jaxfs.FeatureSelector(
                search,
                evaluator,
                cv=inner,
                scoring="accuracy",
                random_state=seed,
                progress=False,
                screen=False,
            )
            results.append(selector.fit(X, y).result_)
        return Selection.of(results)

    def mean_percent(self, evaluator: Any, masks: Masks | None = None) -> float:
        """The mean of the folds' percentages correct, which Weka reports for repeated cross-validation."""
        return self._percents(evaluator, masks).mean()

    def pooled_percent(self, evaluator: Any, masks: Masks | None = None) -> float:
        """The percentage of all rows correct, which Weka reports for a single cross-validation."""
        return np.average(self._percents(evaluator, masks), weights=[len(query) for _, query in self.folds])

    def _percents(self, evaluator: Any, masks: Masks | None) -> Float[np.ndarray, " folds"]:
        """``masks`` has a subset for each fold, or one for all; ``None`` is every feature."""
        per_fold = np.broadcast_to(True if masks is None else masks, (len(self.folds), self.X.shape[1]))
        return 100 * np.concatenate(
            [
                jaxfs.score_subsets(self.X, self.y, mask, evaluator, [fold])
                for mask, fold in zip(per_fold, self.folds, strict=True)
            ]
        )
