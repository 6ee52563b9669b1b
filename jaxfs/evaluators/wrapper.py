"""Scores masks by how well a model predicts held-out rows."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxfs._utils.tiling import BATCH, cache_holds, how_many_fit, slices, tiles
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.metrics.base import FoldTargets

_SCORING_BYTES = 64  # of a scorer's temporary arrays, for one mask and query


class Predictor(Protocol):
    """Predicts fixed query rows from fixed training rows, under any masks."""

    @property
    def n_bytes(self) -> int:
        """The memory it holds. 0 stands for a copy of the table."""
        return 0

    @abstractmethod
    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Each query's class probabilities under each mask."""

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, "masks queries"]:
        """The likeliest class; the first one on a tie."""
        first, rest = self.probabilities(masks[:1]), masks[1:]  # the first shows what a mask takes
        later = (self.probabilities(rest[tile]).argmax(axis=-1) for tile in tiles(len(rest), first.nbytes))
        return np.concatenate([first.argmax(axis=-1), *later])


# A predictor, with the number of its fold and the places of its queries there.
Fit = tuple[int, Int[np.ndarray, " queries"], Predictor]


class Wrapper(Evaluator):
    """An evaluator that is a classifier. One ``predictor`` serves both validation and ``predict``.

    Attributes:
        ignores_unselected: Whether dropping the columns outside a mask leaves its predictions the same, bit
            for bit. A fold that is too large to keep is then prepared only for the columns that a batch uses.
    """

    ignores_unselected: ClassVar[bool] = False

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
        metric, truths = task.metric, [FoldTargets.of(task.dataset, each) for each in task.validations]
        self.has_own_scale, self._needs_probabilities = not metric.unit_free, metric.needs == "probabilities"
        self._scorers = [metric.scorer(truth) for truth in truths]
        self._shapes = [truth.labels.shape for truth in truths]
        self._sizes = [self._batch_and_tile_size(truth.labels.size) for truth in truths]
        self._kept: list[list[Fit]] = [[] for _ in task.validations]
        self._n_kept_whole = self._keep_what_fits()

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        scorer, (batch_size, tile_size) = self._scorers[validation], self._sizes[validation]
        scores = np.empty(len(masks))
        for batch in slices(len(masks), batch_size):
            outputs = self._outputs(masks[batch], validation)
            for tile in slices(len(outputs), tile_size):
                scores[batch][tile] = scorer(outputs[tile])
            del outputs  # before the next batch's are made
        return scores

    def _batch_and_tile_size(self, n_queries: int) -> tuple[int, int]:
        """How many masks to predict at once, and how many of those to score at once."""
        dataset = self._task.dataset
        n_bytes = 2 * 4 * n_queries  # a predictor's answer, and its copy among the folds
        if self._needs_probabilities:
            n_bytes *= 2 * dataset.n_classes
            check_memory(
                f"Scoring the probabilities of {dataset.n_classes:,} classes for {n_queries:,} rows",
                n_bytes,
                "Use a score of predicted classes, such as 'accuracy', or fewer rows.",
            )
        return how_many_fit(n_bytes + 4 * dataset.n_features, BATCH), how_many_fit(_SCORING_BYTES * n_queries)

    def _outputs(
        self, masks: Bool[np.ndarray, "masks features"], validation: int
    ) -> Shaped[np.ndarray, "masks folds queries *classes"]:
        shape, dataset, kept = self._shapes[validation], self._task.dataset, self._kept[validation]
        per_query = (dataset.n_classes,) if self._needs_probabilities else ()
        outputs = np.zeros((len(masks), *shape, *per_query), float if per_query else np.int32)

        def fill(fits: Iterable[Fit], masks: np.ndarray) -> None:
            for fold, places, predictor in fits:
                answer = predictor.probabilities if per_query else predictor.predict
                outputs[:, fold, _as_slice(places)] = answer(masks)
                del predictor, answer  # before the next is prepared

        fill(kept, masks)
        if validation >= self._n_kept_whole:
            used = np.flatnonzero(masks.any(axis=0))
            if self._wrapper.ignores_unselected and 0 < len(used) <= dataset.n_features // 2:
                dataset, masks = dataset.take_columns(used), masks[:, used]
            fill(self._prepare(dataset, self._task.validations[validation], len(kept)), masks)
        return outputs

    def _keep_what_fits(self) -> int:
        """Keep fits until the budget runs short, and return the number of validations that are kept whole.

        The other fits are prepared anew for each batch. Leave-one-out may have one for each row, and keeping
        them all would hold rows x rows values. An only fit is always kept: scoring needs one at any time.
        """
        dataset, validations, n_bytes = self._task.dataset, self._task.validations, 0
        n_queries = sum(len(fold.query) for validation in validations for fold in validation.folds)
        for index, validation in enumerate(validations):
            for fit in self._prepare(dataset, validation):
                n_bytes += fit[2].n_bytes or dataset.values.nbytes
                if len(fit[1]) < n_queries and not cache_holds(n_bytes):
                    return index
                self._kept[index].append(fit)
        return len(self._kept)

    def _prepare(self, dataset: Dataset, validation: Validation, n_skipped: int = 0) -> Iterator[Fit]:
        wrapper, n_threads = self._wrapper, self._task.n_threads
        if validation.blocks is not None and not n_skipped:
            ((rows, _),) = validation.folds
            table = dataset if np.array_equal(rows, np.arange(dataset.n_rows)) else dataset.take(rows)
            if at_once := wrapper.block_predictor(table, validation.blocks[rows], n_threads):
                yield 0, np.arange(len(rows)), at_once
                return
        fits = ((index, *fit) for index, fold in enumerate(validation.folds) for fit in validation.fits(fold))
        for index, (train, query), places in islice(fits, n_skipped, None):
            yield index, places, wrapper.predictor(dataset.take(train), dataset.values[query], n_threads)


def _as_slice(places: Int[np.ndarray, " queries"]) -> slice | Int[np.ndarray, " queries"]:
    """Consecutive places as a slice, which NumPy fills many times faster."""
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
