"""Scores masks by how well a model predicts held-out rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.scoring import make_scorer

_CELLS_PER_BATCH = 2**23  # masks x queries x classes held at once
_MOST_FITS_KEPT = 100


class Predictor(ABC):
    """Predicts fixed query rows from fixed training rows, under any masks."""

    @abstractmethod
    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each query's class probabilities under each mask."""

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        """The likeliest class; the first one on a tie."""
        return self.probabilities(masks).argmax(axis=-1)


class Wrapper(Evaluator):
    """An evaluator that is a classifier. One ``predictor`` serves both validation and ``predict``."""

    @abstractmethod
    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        """Check the options, and do the work on one fold that all masks share."""

    def bind(self, task: Task) -> Objective:
        return WrapperObjective(self, task)


class WrapperObjective(Objective):
    """Validates a wrapper fold by fold, on the host."""

    def __init__(self, wrapper: Wrapper, task: Task) -> None:
        self._wrapper, self._task = wrapper, task
        self._scorers = [make_scorer(task.scoring, task.dataset, each) for each in task.validations]
        # Leave-one-out has a fit for each row, and keeping them all would hold rows x rows values.
        self._kept = [
            list(self._prepare(each)) if _count_fits(each) <= _MOST_FITS_KEPT else None
            for each in task.validations
        ]

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        scorer, n_classes = self._scorers[validation], self._task.dataset.n_classes
        per_query = (n_classes,) if scorer.needs_probabilities else ()
        batch_size = max(1, _CELLS_PER_BATCH // (scorer.labels.size * n_classes))
        scores = np.empty(len(masks))
        for start in range(0, len(masks), batch_size):
            batch = masks[start : start + batch_size]
            outputs = np.zeros(
                (len(batch), *scorer.labels.shape, *per_query), float if per_query else np.int32
            )
            fits = self._kept[validation] or self._prepare(self._task.validations[validation])
            for fold, places, predictor in fits:
                output = predictor.probabilities(batch) if per_query else predictor.predict(batch)
                outputs[:, fold, places] = output
            scores[start : start + batch_size] = scorer.scores(outputs)
        return scores

    def _prepare(
        self, validation: Validation
    ) -> Iterable[tuple[int, Int[np.ndarray, " queries"], Predictor]]:
        dataset, n_threads = self._task.dataset, self._task.n_threads
        for index, fold in enumerate(validation.folds):
            for (train, query), places in validation.fits(fold):
                yield (
                    index,
                    places,
                    self._wrapper.predictor(dataset.take(train), dataset.values[query], n_threads),
                )


def _count_fits(validation: Validation) -> int:
    return len(validation.folds) if validation.blocks is None else len(np.unique(validation.blocks))
