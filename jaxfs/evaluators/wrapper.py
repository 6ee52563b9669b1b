"""Scores masks by how well a model predicts held-out rows."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, Real, Shaped

from jaxfs._utils.tiling import BATCH, cache_holds, how_many_fit, slices, tiles
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.metrics.base import FoldTargets

_SCORING_BYTES = 64  # A metric takes this much temporary memory for each mask and query.


class Predictor(Protocol):
    """A model for one fold, which predicts the fold's held-out rows (its queries) from any subset.

    A ``Wrapper`` makes one for each fold. Subclass it, do in ``__init__`` the work that all subsets share, and
    write ``probabilities``, or ``predict`` for a numeric target. One mask's predictions must not depend on the
    other masks, and a mask may be empty.

    Example:
        This one ignores the features, and predicts the class frequencies. ``Wrapper`` has a fuller example.

        >>> import numpy as np
        >>> class Frequencies(jaxfs.Predictor):
        ...     def __init__(self, train, queries):
        ...         self.shares = train.class_weights / train.class_weights.sum()
        ...         self.n_queries = len(queries)
        ...
        ...     def probabilities(self, masks):
        ...         return np.tile(self.shares, (len(masks), self.n_queries, 1))
        >>> train = jaxfs.Dataset.of([[0.1], [0.7], [0.9]], ["ill", "well", "well"])
        >>> Frequencies(train, np.array([[0.2], [0.8]])).predict(np.array([[True]])).tolist()
        [[1, 1]]
    """

    @property
    def n_bytes(self) -> int:
        """The memory that it holds, which decides how many folds' predictors are kept between batches.

        The default, 0, counts as one copy of the table.
        """
        return 0

    def probabilities(
        self, masks: Bool[np.ndarray, "masks features"]
    ) -> Float[np.ndarray, "masks queries classes"]:
        """Predict each query's class probabilities from each subset.

        Args:
            masks: A row of booleans for each subset.

        Returns:
            An array of shape ``[masks, queries, classes]``. It has a column for each of the training data's
            ``n_classes``, even one that has no rows in this fold.
        """
        raise NotImplementedError(f"{type(self).__name__} gives no probabilities.")

    def predict(self, masks: Bool[np.ndarray, "masks features"]) -> Real[np.ndarray, "masks queries"]:
        """Predict each query's class or number from each subset.

        Override it for a numeric target, or if classes are quicker to find than probabilities.

        Args:
            masks: A row of booleans for each subset.

        Returns:
            An array of shape ``[masks, queries]``. It holds numbers in the target's units, or the index of the
            likeliest class. A tie goes to the first class.
        """
        # The first mask goes alone, to show how much memory the probabilities of one take.
        first, rest = self.probabilities(masks[:1]), masks[1:]
        later = (self.probabilities(rest[tile]).argmax(axis=-1) for tile in tiles(len(rest), first.nbytes))
        return np.concatenate([first.argmax(axis=-1), *later])

    def importances(self, mask: Bool[np.ndarray, " features"]) -> Float[np.ndarray, " features"] | None:
        """Say how much the model that is fitted on one subset relies on each feature.

        Args:
            mask: The subset.

        Returns:
            A number for each feature, which is 0 outside the subset. The wrapper averages these over its folds.
            The default, ``None``, means that the model cannot say.
        """
        return None


class Wrapper(Evaluator):
    """An evaluator that scores a subset by how well a classifier predicts held-out rows from it.

    Subclass it, and write ``predictor``. The wrapper then handles the folds, the metric and the memory budget.
    A scikit-learn classifier needs no subclass: pass it as the ``evaluator``.

    Attributes:
        ignores_unselected: Whether dropping the columns outside a mask leaves its predictions the same, bit
            for bit. A predictor that is too large to keep is then made only for the columns that a batch uses.

    Example:
        A classifier that prefers the class whose mean is nearest:

        >>> import numpy as np
        >>> from scipy.special import softmax
        >>> class NearestMean(jaxfs.Wrapper):
        ...     def predictor(self, train, queries, n_threads):
        ...         return NearestMeanPredictor(train, queries)
        >>> class NearestMeanPredictor(jaxfs.Predictor):
        ...     def __init__(self, train, queries):
        ...         means = [train.values[train.labels == c].mean(axis=0) for c in range(train.n_classes)]
        ...         self.squares = (queries[:, None] - means) ** 2
        ...
        ...     def probabilities(self, masks):
        ...         return softmax([-self.squares[..., mask].sum(axis=2) for mask in masks], axis=2)
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.score_subsets(X, y, [[1, 1, 0, 0], [0, 0, 1, 1]], evaluator=NearestMean()).round(2)
        array([0.83, 0.96])

    References:
        R. Kohavi and G. H. John. Wrappers for feature subset selection. Artificial Intelligence, 1997.
    """

    ignores_unselected: ClassVar[bool] = False

    @abstractmethod
    def predictor(
        self, train: Dataset, queries: Float[np.ndarray, "queries features"], n_threads: int
    ) -> Predictor:
        """Check the options, and do the work on one fold that all subsets share.

        Args:
            train: The fold's training rows.
            queries: The held-out rows, encoded like ``train.values``.
            n_threads: How many threads the predictor may use.

        Returns:
            What predicts these queries from any subset.
        """

    def block_predictor(
        self, train: Dataset, blocks: Int[np.ndarray, " rows"], n_threads: int
    ) -> Predictor | None:
        """Offer a shortcut for leave-one-out, which otherwise takes one predictor for each row or group.

        Args:
            train: All the rows. Each is also a query.
            blocks: A code for each row. Rows with the same code are held out together.
            n_threads: How many threads the predictor may use.

        Returns:
            What predicts each row from the rows outside its block, or ``None`` if there is no shortcut.
        """
        return None

    def bind(self, task: Task) -> Objective:
        return WrapperObjective(self, task)


class _FoldPredictor(NamedTuple):
    """A predictor, the number of its fold, and the positions of its queries among those of the fold."""

    fold: int
    positions: Int[np.ndarray, " queries"]
    predictor: Predictor


class WrapperObjective(Objective):
    """Cross-validates a wrapper fold by fold, on the CPU."""

    def __init__(self, wrapper: Wrapper, task: Task) -> None:
        self._wrapper, self._task = wrapper, task
        metric, truths = task.metric, [FoldTargets.of(task.dataset, each) for each in task.validations]
        self.has_own_scale, self._needs_probabilities = not metric.unit_free, metric.needs == "probabilities"
        self._scorers = [metric.scorer(truth) for truth in truths]
        self._shapes = [truth.labels.shape for truth in truths]
        self._sizes = [self._batch_and_tile_size(truth.labels.size) for truth in truths]
        self._cached: list[list[_FoldPredictor]] = [[] for _ in task.validations]
        self._n_fully_cached = self._fill_cache()

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        scorer, (batch_size, tile_size) = self._scorers[validation], self._sizes[validation]
        scores = np.empty(len(masks))
        for batch in slices(len(masks), batch_size):
            outputs = self._outputs(masks[batch], validation)
            for tile in slices(len(outputs), tile_size):
                scores[batch][tile] = scorer(outputs[tile])
            del outputs  # Free them before the next batch's are made.
        return scores

    def importances(
        self, mask: Bool[np.ndarray, " features"], validation: int = 0
    ) -> Float[np.ndarray, " features"] | None:
        total, n_fits = np.zeros(len(mask)), 0
        for (_, _, predictor), columns in self._predictors(mask[None], validation):
            if (importances := predictor.importances(mask[columns])) is None:
                return None
            total[columns] += importances
            n_fits += 1
            del predictor  # Free it before the next one is made.
        return total / n_fits

    def _batch_and_tile_size(self, n_queries: int) -> tuple[int, int]:
        """How many masks to predict at once, and how many of those to score at once."""
        dataset = self._task.dataset
        # Predictions are held twice: as the predictor returns them, and in the array of all folds.
        n_bytes = 2 * (8 if dataset.is_regression else 4) * n_queries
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
        shape, dataset = self._shapes[validation], self._task.dataset
        per_query = (dataset.n_classes,) if self._needs_probabilities else ()
        dtype = float if per_query or dataset.is_regression else np.int32
        outputs = np.zeros((len(masks), *shape, *per_query), dtype)
        for (fold, positions, predictor), columns in self._predictors(masks, validation):
            answer = predictor.probabilities if per_query else predictor.predict
            outputs[:, fold, _as_slice(positions)] = answer(masks[:, columns])
            del predictor, answer  # Free it before the next one is made.
        return outputs

    def _predictors(
        self, masks: Bool[np.ndarray, "masks features"], validation: int
    ) -> Iterator[tuple[_FoldPredictor, slice | Int[np.ndarray, " used"]]]:
        """Yield a validation's predictors, each with the columns that it knows, which cover the masks."""
        dataset, cached = self._task.dataset, self._cached[validation]
        columns: slice | np.ndarray = slice(None)
        yield from ((each, columns) for each in cached)
        if validation >= self._n_fully_cached:
            used = np.flatnonzero(masks.any(axis=0))
            if self._wrapper.ignores_unselected and 0 < len(used) <= dataset.n_features // 2:
                dataset, columns = dataset.take_columns(used), used
            for each in self._prepare(dataset, self._task.validations[validation], len(cached)):
                yield each, columns
                del each  # Free it before the next one is made.

    def _fill_cache(self) -> int:
        """Keep predictors until the memory budget runs short, and return how many validations have all theirs.

        The others are made anew for each batch. Leave-one-out may have one for each row, and keeping them all
        would hold rows x rows values. If there is only one, it is always kept, as scoring needs it anyway.
        """
        dataset, validations, n_bytes = self._task.dataset, self._task.validations, 0
        n_queries = sum(len(fold.query) for validation in validations for fold in validation.folds)
        for index, validation in enumerate(validations):
            for each in self._prepare(dataset, validation):
                n_bytes += each.predictor.n_bytes or dataset.values.nbytes
                if len(each.positions) < n_queries and not cache_holds(n_bytes):
                    return index
                self._cached[index].append(each)
        return len(self._cached)

    def _prepare(
        self, dataset: Dataset, validation: Validation, n_skipped: int = 0
    ) -> Iterator[_FoldPredictor]:
        """Make a validation's predictors one at a time, after the first ``n_skipped``."""
        wrapper, n_threads = self._wrapper, self._task.n_threads
        if validation.blocks is not None and not n_skipped:
            ((rows, _),) = validation.folds
            table = dataset if np.array_equal(rows, np.arange(dataset.n_rows)) else dataset.take(rows)
            if at_once := wrapper.block_predictor(table, validation.blocks[rows], n_threads):
                yield _FoldPredictor(0, np.arange(len(rows)), at_once)
                return
        fits = ((index, *fit) for index, fold in enumerate(validation.folds) for fit in validation.fits(fold))
        for index, (train, query), positions in islice(fits, n_skipped, None):
            yield _FoldPredictor(
                index, positions, wrapper.predictor(dataset.take(train), dataset.values[query], n_threads)
            )


def _as_slice(positions: Int[np.ndarray, " queries"]) -> slice | Int[np.ndarray, " queries"]:
    """Consecutive positions as a slice, which NumPy fills many times faster."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions
