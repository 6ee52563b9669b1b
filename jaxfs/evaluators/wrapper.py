"""Scores masks by how well a model predicts held-out rows."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.scoring import make_scorer

_CELLS_PER_BATCH = 2**23  # masks x queries x classes held at once
_MOST_BYTES_KEPT = 2**29


class Predictor(Protocol):
    """Predicts fixed query rows from fixed training rows, under any masks."""

    @property
    def n_bytes(self) -> int:
        """The memory it holds, where that can be well above a copy of the table."""
        return 0

    @abstractmethod
    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each query's class probabilities under each mask."""

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        """The likeliest class; the first one on a tie."""
        return self.probabilities(masks).argmax(axis=-1)


# A predictor, with the number of its fold and the places of its queries there.
Fit = tuple[int, Int[np.ndarray, " queries"], Predictor]


class Wrapper(Evaluator):
    """An evaluator that is a classifier. One ``predictor`` serves both validation and ``predict``."""

    @abstractmethod
    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        """Check the options, and do the work on one fold that all masks share."""

    def block_predictor(
        self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int
    ) -> Predictor | None:
        """Predicts each row from the rows outside its block, if the model can without a fit a block."""
        return None

    def bind(self, task: Task) -> Objective:
        return WrapperObjective(self, task)


class WrapperObjective(Objective):
    """Validates a wrapper fold by fold, on the host."""

    def __init__(self, wrapper: Wrapper, task: Task) -> None:
        self._wrapper, self._task = wrapper, task
        self._scorers = [make_scorer(task.scoring, task.dataset, each) for each in task.validations]
        self._kept = self._keep_what_fits()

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
            fits = self._kept.get(validation) or self._prepare(self._task.validations[validation])
            for fold, places, predictor in fits:
                output = predictor.probabilities(batch) if per_query else predictor.predict(batch)
                outputs[:, fold, _as_slice(places)] = output
            scores[start : start + batch_size] = scorer.scores(outputs)
        return scores

    def _keep_what_fits(self) -> dict[int, list[Fit]]:
        """Prepare validations until memory runs short; the rest are prepared anew for each batch.

        Leave-one-out has a fit for each row, and keeping them all would hold rows x rows values.
        """
        kept: dict[int, list[Fit]] = {}
        n_bytes = 0
        for index, validation in enumerate(self._task.validations):
            fits = []
            for fit in self._prepare(validation):
                if n_bytes > _MOST_BYTES_KEPT:
                    return kept
                n_bytes += max(fit[2].n_bytes, self._task.dataset.values.nbytes)
                fits.append(fit)
            kept[index] = fits
        return kept

    def _prepare(self, validation: Validation) -> Iterable[Fit]:
        dataset, n_threads = self._task.dataset, self._task.n_threads
        for index, fold in enumerate(validation.folds):
            if validation.blocks is not None:
                rows = dataset.take(fold.train)
                if at_once := self._wrapper.block_predictor(rows, validation.blocks[fold.train], n_threads):
                    yield index, np.arange(rows.n_rows), at_once
                    continue
            for (train, query), places in validation.fits(fold):
                yield (
                    index,
                    places,
                    self._wrapper.predictor(dataset.take(train), dataset.values[query], n_threads),
                )


def _as_slice(places: Int[np.ndarray, " queries"]) -> slice | Int[np.ndarray, " queries"]:
    """Consecutive places as a slice, which NumPy fills many times faster."""
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
