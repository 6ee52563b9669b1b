"""Cross-validates a linear model, in tiles of masks.

A float sum depends on the shape that it is compiled for. So a mask's route and its tile's shape follow from the
table and the mask's own width alone, and never from the batch, the threads or the memory budget.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any

import jax
import jax.experimental
import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxfs._utils.arrays import pad_to
from jaxfs._utils.devices import host_device, to_device
from jaxfs._utils.threads import run_ranges, serial_blas
from jaxfs._utils.tiling import BATCH, cache_holds, how_many_fit, slices, tiles
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory
from jaxfs.evaluators.base import Objective, Task
from jaxfs.evaluators.linear.design import Design
from jaxfs.evaluators.linear.folds import Fits
from jaxfs.evaluators.linear.from_grams import GramFits, outputs_from_grams
from jaxfs.evaluators.linear.from_rows import RowFits, outputs_from_rows, slopes_from_rows
from jaxfs.evaluators.linear.model import Model
from jaxfs.evaluators.linear.ridge import RidgeModel
from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.regression import SquaredErrorMetric

# Gram matrices are formed for at most this many columns, and hold at most this many values over all fits.
_MAX_GRAM_COLUMNS, _MAX_GRAM_VALUES = 1024, 2**23
_MAX_FITS = 16  # A call from the rows makes at most this many fits of each mask.
_SCORING_BYTES = 32  # A metric takes this much temporary memory for each output.
_BYTES_PER_VALUE = 32  # A fit holds about four copies of its columns.
# A tile has about this many values, and at most this many masks, on the CPU and on an accelerator.
_CPU_TILE, _ACCELERATOR_TILE = (2**17, 64), (2**24, 1024)


def uses_grams(kind: type[Model], n_columns: int, n_fits: int) -> bool:
    """Whether the table is narrow enough to form its Gram matrices once for all masks."""
    return kind is RidgeModel and n_columns <= _MAX_GRAM_COLUMNS and n_fits * n_columns**2 <= _MAX_GRAM_VALUES


def _float64() -> AbstractContextManager[Any]:
    """Allow float64 in this thread alone. Before JAX 0.8, the context is among the experimental names."""
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)  # type: ignore[attr-defined,unused-ignore]


class LinearObjective(Objective):
    """Scores masks by one kind of linear model, on the CPU or on an accelerator."""

    def __init__(
        self, kind: type[Model], penalty: float, design: Design, task: Task, on_accelerator: bool
    ) -> None:
        dataset, metric, n_rows = task.dataset, task.metric, design.values.shape[1]
        self._task, self._design, self._vectorised = task, design, on_accelerator
        self.has_own_scale, self.backend = not metric.unit_free, "xla" if on_accelerator else "cpu"
        self._model = kind(
            float(penalty), "errors" if isinstance(metric, SquaredErrorMetric) else metric.needs
        )
        self._target = _Target(dataset, n_rows)
        self._truths = [FoldTargets.of(dataset, each) for each in task.validations]
        self._scorers = [metric.scorer(truth) for truth in self._truths]
        self._fits = [Fits(each, pad_to(dataset.weights, n_rows)) for each in task.validations]
        # Naming the default device carries the user's choice of it to other threads.
        self._device: Any = to_device(np.zeros(1)).device if on_accelerator else host_device()
        self._values, self._targets = self._put((design.values, self._target.matrix))
        self._grams: dict[int, GramFits] = {}

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        shape, scores = self._output_shape(validation), np.empty(len(masks))
        n_outputs = int(np.prod(shape))
        check_memory(
            f"Scoring {n_outputs:,} predictions of a subset",
            _SCORING_BYTES * n_outputs,
            "Use a score of predicted classes, such as 'accuracy', or fewer rows.",
        )
        for batch in slices(len(masks), how_many_fit(16 * (n_outputs + len(self._design.owners)), BATCH)):
            for positions, columns in self._design.by_width(masks[batch]):
                outputs = np.zeros(
                    (len(columns), *shape), np.int32 if self._model.needs == "labels" else float
                )
                with serial_blas():
                    self._fill(outputs, columns, validation)
                for tile in tiles(len(outputs), _SCORING_BYTES * n_outputs):
                    scores[batch][positions[tile]] = self._scores_of(outputs[tile], validation)
        return scores

    def importances(
        self, mask: Bool[np.ndarray, " features"], validation: int = 0
    ) -> Float[np.ndarray, " features"]:
        """The norm of each feature's standardised slopes, in one fit on every row that some fold trains on."""
        design, weights = self._design, np.zeros(self._design.values.shape[1])
        for train, _ in self._task.validations[validation].folds:
            weights[train] = self._task.dataset.weights[train]
        ((_, (columns,)),) = design.by_width(mask[None])
        with serial_blas(), _float64():
            slopes = slopes_from_rows(self._model, design.values[columns], self._targets, weights)
            squares = np.square(np.asarray(slopes)).sum(axis=0)
        is_real = columns < len(design.owners)
        return np.sqrt(np.bincount(design.owners[columns[is_real]], squares[is_real], len(mask)))

    def _output_shape(self, validation: int) -> tuple[int, ...]:
        truth, needs = self._truths[validation], self._model.needs
        if needs == "errors":
            return (len(self._fits[validation]),)
        return (*truth.labels.shape, truth.n_classes) if needs == "probabilities" else truth.labels.shape

    def _scores_of(
        self, outputs: Shaped[np.ndarray, "masks ..."], validation: int
    ) -> Float[np.ndarray, " masks"]:
        metric, truth = self._task.metric, self._truths[validation]
        if not isinstance(metric, SquaredErrorMetric):
            return self._scorers[validation](outputs)
        # Leave-one-out has all its fits in one fold. Rounding can take a perfect fit's error below zero.
        sums = np.maximum(outputs, 0).reshape(len(outputs), len(truth.weights), -1).sum(axis=2)
        return metric.from_squared_errors(sums / truth.weights.sum(axis=1) * self._target.unit**2, truth)

    def _fill(
        self,
        outputs: Shaped[np.ndarray, "masks ..."],
        columns: Int[np.ndarray, "masks width"],
        validation: int,
    ) -> None:
        """Write the outputs of masks that have the same padded width."""
        fits, width, (n_columns, n_rows) = self._fits[validation], columns.shape[1], self._design.values.shape
        n_outputs = len(self._target.matrix)
        if width <= n_rows and uses_grams(type(self._model), n_columns, len(fits)):
            n_values = (width + n_outputs) * (width + (self._model.needs != "errors") * fits.queries.shape[1])
            grams, every = self._gram_fits(validation), slice(0, len(fits))
            self._run(outputs_from_grams, grams, len(fits) * n_values, columns, outputs, fits, every)
            return
        for some, row_fits in self._row_fits(fits):
            n_values = len(row_fits.weights) * (width + n_outputs) * n_rows
            self._run(outputs_from_rows, row_fits, n_values, columns, outputs, fits, some)

    def _run(
        self,
        kernel: Callable[..., jax.Array],
        arrays: GramFits | RowFits,
        values_each: int,
        columns: Int[np.ndarray, "masks width"],
        outputs: Shaped[np.ndarray, "masks ..."],
        fits: Fits,
        some: slice,
    ) -> None:
        """Call a kernel on each tile of masks, and write its outputs for some of the fits."""
        max_values, max_masks = _ACCELERATOR_TILE if self._vectorised else _CPU_TILE
        size = min(max_masks, 1 << max(1, max_values // values_each).bit_length() - 1)
        pieces, padding = list(slices(len(columns), size)), len(self._design.values) - 1

        def work(start: int, stop: int) -> None:
            for tile in pieces[start:stop]:
                with _float64():
                    padded = np.asarray(
                        kernel(self._model, arrays, pad_to(columns[tile], size, fill=padding))
                    )
                self._write(outputs[tile], padded[: tile.stop - tile.start], fits, some)

        # The CPU holds one large fit at a time on each thread.
        n_bytes = _BYTES_PER_VALUE * values_each * size // (1 if self._vectorised else some.stop - some.start)
        run_ranges(work, len(pieces), min(self._task.n_threads, how_many_fit(n_bytes, BATCH)), max_tasks=16)

    def _write(
        self,
        outputs: Shaped[np.ndarray, "masks ..."],
        by_fit: Shaped[np.ndarray, "masks padded_fits ..."],
        fits: Fits,
        some: slice,
    ) -> None:
        if self._model.needs == "errors":
            outputs[:, some] = by_fit[:, : some.stop - some.start]
            return
        decoded = self._target.decode(by_fit, self._model.needs)
        for index, (fold, positions) in enumerate(zip(fits.folds[some], fits.positions[some], strict=True)):
            outputs[:, fold, positions] = decoded[:, index, : len(positions)]

    def _gram_fits(self, validation: int) -> GramFits:
        """Form a validation's Gram matrices when first needed, and keep as many as the budget allows."""
        if (grams := self._grams.get(validation)) is None:
            table, needs = (self._design.values, self._target.matrix), self._model.needs
            grams = self._put(GramFits.of(*table, self._fits[validation], needs, self._vectorised))
            if not cache_holds(sum(each.nbytes for each in jax.tree.leaves((grams, self._grams)))):
                self._grams.clear()
            self._grams[validation] = grams
        return grams

    def _row_fits(self, fits: Fits) -> Iterator[tuple[slice, RowFits]]:
        """Divide the fits into groups of one size. The last group is padded with copies of its last fit."""
        size, weights = -(-len(fits) // -(-len(fits) // _MAX_FITS)), fits.training_weights()
        for some in slices(len(fits), size):
            padded = np.minimum(np.arange(size), some.stop - some.start - 1)
            group = np.stack(list(islice(weights, size))), fits.queries[some], fits.query_weights[some]
            trained, queries, query_weights = self._put([each[padded] for each in group])
            yield (
                some,
                RowFits(self._values, self._targets, trained, queries, query_weights, self._vectorised),
            )

    def _put(self, tree: Any) -> Any:
        with _float64():
            return to_device(tree, self._device)


class _Target:
    """The target as a model fits it, and the way back to the user's units and classes.

    Attributes:
        matrix: A row for each output, over the design's padded rows.
        unit: The standard deviation of a numeric target, by which it was divided.
    """

    def __init__(self, dataset: Dataset, n_rows: int) -> None:
        numbers, counts = dataset.target.numbers(), dataset.weights > 0
        if dataset.is_regression:
            self._origin = np.median(numbers[counts])
            centred = np.where(counts, numbers - self._origin, 0)
            largest = np.abs(centred).max() or 1.0  # Dividing by it first keeps the squares within range.
            self.unit = largest * ((centred[counts] / largest).std() or 1.0)
            matrix = centred[None] / self.unit
        else:
            self._present, self._n_classes = np.unique(numbers[counts]), dataset.n_classes
            matrix = numbers == self._present[int(len(self._present) == 2) :, None]
        self.matrix = pad_to(matrix.astype(float), len(matrix), n_rows)

    def decode(self, outputs: Shaped[np.ndarray, "..."], needs: str) -> Shaped[np.ndarray, "..."]:
        if needs == "numbers":
            return outputs * self.unit + self._origin
        if len(self._present) == self._n_classes:
            return outputs
        if needs == "labels":
            return self._present[outputs]
        probabilities = np.zeros((*outputs.shape[:-1], self._n_classes))
        probabilities[..., self._present] = outputs
        return probabilities
