"""What a worker runs to fit and score a scikit-learn model. It imports no JAX, so that workers start quickly."""

import inspect
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import sklearn
from jaxtyping import Float, Int, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.sklearn_columns import ColumnList, ColumnValues
from jaxfs.evaluators.sklearn_compat import fit_any_classes, unfitted
from jaxfs.evaluators.sklearn_importances import importances_of
from jaxfs.evaluators.sklearn_names import renamed

Columns: TypeAlias = pd.DataFrame | Shaped[np.ndarray, "rows chosen"]


@dataclass(frozen=True)
class FitJob:
    """Everything but the table that a worker needs to cross-validate the model on a subset.

    Attributes:
        is_regression: Whether the targets are numbers, and not classes.
        takes_arrays: Whether numeric columns may go to the model and the scorer without their names.
        column_lists: The model's options that list columns, which each fit narrows to its subset.
        aliases: The names that the model gets for the columns, if it would refuse their labels.
    """

    model: Any
    scorer: Callable[..., float]
    targets: Shaped[np.ndarray, " rows"]
    is_regression: bool
    weights: Float[np.ndarray, " rows"] | None
    validation: Validation
    takes_arrays: bool
    column_lists: Mapping[str, ColumnList | ColumnValues]
    aliases: dict[Hashable, str]

    def __sizeof__(self) -> int:
        """Report the size of the arrays, so that Dask sends a large job once, and not with every task."""
        return self.targets.nbytes * (1 + len(self.validation.folds))

    def fit(self, columns: Columns, rows: Int[np.ndarray, " train"]) -> Any:
        table, targets = columns.take(rows, axis=0), self.targets[rows]
        if not columns.shape[1]:
            dummy = DummyRegressor() if self.is_regression else DummyClassifier()
            return dummy.fit(table, targets, **self._weights("sample_weight", rows))
        weights = {} if self.weights is None else self._weights(weight_argument(self.model), rows)
        model = self.model
        if self.column_lists:
            held = {name: listed.as_option(columns) for name, listed in self.column_lists.items()}
            model = unfitted(model).set_params(**held)
        if self.is_regression:
            return unfitted(model).fit(table, targets, **weights)
        return fit_any_classes(model, table, targets, **weights)

    def score(self, subset: pd.DataFrame, folds: Sequence[int] | None = None) -> list[float]:
        """As ``fold_scores``, but all are minus infinity if a fit fails or a score is not finite."""
        with suppress(Exception):
            if math.isfinite(sum(scores := self.fold_scores(subset, folds))):
                return scores
        return [-math.inf] * len(folds or self.validation.folds)

    def fold_scores(self, subset: pd.DataFrame, folds: Sequence[int] | None = None) -> list[float]:
        """One subset's score on each of these folds, or on all."""
        columns, every = self.as_input(subset), self.validation.folds
        return [float(self._score_fold(columns, every[fold])) for fold in folds or range(len(every))]

    def importances(self, subset: pd.DataFrame) -> Float[np.ndarray, " chosen"] | None:
        """The importances of one model that is fitted on all the rows that any fold trains on."""
        rows = np.unique(np.concatenate([fold.train for fold in self.validation.folds]))
        return importances_of(self.fit(self.as_input(subset), rows), subset.shape[1])

    def score_fitted(self, model: Any, columns: Columns, rows: Int[np.ndarray, " queries"]) -> float:
        weights = self._weights("sample_weight", rows)
        return self.scorer(model, columns.take(rows, axis=0), self.targets[rows], **weights)

    def as_input(self, subset: pd.DataFrame) -> Columns:
        subset = renamed(subset, self.aliases)
        return np.ascontiguousarray(subset) if self.takes_arrays and _is_numeric(subset) else subset

    def _score_fold(self, columns: Columns, fold: Fold) -> float:
        if self.validation.blocks is None:
            model = self.fit(columns, fold.train)
        else:
            model = (_PooledRegressor if self.is_regression else _PooledClassifier)(self, columns, fold)
        return self.score_fitted(model, columns, fold.query)

    def _weights(self, argument: str, rows: Int[np.ndarray, " taken"]) -> dict[str, np.ndarray]:
        return {} if self.weights is None else {argument: self.weights[rows]}


def score_fits(table: pd.DataFrame, job: FitJob, masks: list[bytes], folds: list[int]) -> list[float]:
    """Score ``masks[i]``, which is packed into bits, on the fold ``folds[i]``."""
    scores = []
    for packed, own in groupby(zip(masks, folds, strict=True), itemgetter(0)):
        chosen = np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8)))
        scores += job.score(table.take(chosen, axis=1), [fold for _, fold in own])
    return scores


def accuracy(
    model: Any,
    X: Columns,
    y: Shaped[np.ndarray, " queries"],
    sample_weight: Float[np.ndarray, " queries"] | None = None,
) -> float:
    """The same as scikit-learn's accuracy scorer, without its checks, which take as long as a small fit."""
    return np.average(np.reshape(model.predict(X), y.shape) == y, weights=sample_weight)


def _model_has(method: str) -> Callable[["_PooledClassifier"], bool]:
    return lambda pooled: hasattr(pooled.job.model if pooled.columns.shape[1] else DummyClassifier(), method)


class _PooledFits(BaseEstimator):
    """Looks to a scorer like one fitted model, but predicts each query from the rows outside its block."""

    def __init__(self, job: FitJob, columns: Columns, fold: Fold) -> None:
        self.job, self.columns, self.fold = job, columns, fold

    def predict(self, X: Any) -> Shaped[np.ndarray, " queries"]:
        return self._pool(lambda model, queries: model.predict(queries))

    def _pool(
        self, output_of: Callable[[Any, Columns], np.ndarray]
    ) -> Shaped[np.ndarray, "queries *classes"]:
        """Fit once for each block, and join the outputs."""
        outputs, positions = [], []
        for (train, query), own_positions in self.job.validation.fits(self.fold):
            outputs.append(output_of(self.job.fit(self.columns, train), self.columns.take(query, axis=0)))
            positions.append(own_positions)
        return np.concatenate(outputs)[np.argsort(np.concatenate(positions))]


class _PooledRegressor(RegressorMixin, _PooledFits):
    pass


class _PooledClassifier(ClassifierMixin, _PooledFits):
    def __init__(self, job: FitJob, columns: Columns, fold: Fold) -> None:
        super().__init__(job, columns, fold)
        self.classes_ = np.unique(job.targets[fold.train])

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Float[np.ndarray, "queries classes"]:
        return self._pool(partial(self._by_class, "predict_proba", 0.0))

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Any) -> Float[np.ndarray, "queries *classes"]:
        return self._pool(partial(self._by_class, "decision_function", np.finfo(np.float64).min))

    def _by_class(
        self, method: str, if_absent: float, model: Any, queries: Columns
    ) -> Float[np.ndarray, "queries *classes"]:
        """One fit's output, with ``if_absent`` for each class that its training rows lack."""
        output = getattr(model, method)(queries)
        if len(model.classes_) == len(self.classes_):
            return output
        seen = output if output.ndim == 2 else np.stack([-output, output], axis=1)
        output = np.full((len(queries), len(self.classes_)), if_absent)
        output[:, np.searchsorted(self.classes_, model.classes_)] = seen
        return output


def weight_argument(model: Any) -> str:
    """The keyword of ``fit`` for weights. A pipeline's go to its last step, unless metadata routing is on."""
    if isinstance(model, Pipeline) and not sklearn.get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{weight_argument(last)}"
    check_takes_weights(model.fit, f"{type(model).__name__}.fit")
    return "sample_weight"


def check_takes_weights(function: Callable[..., Any], name: str) -> None:
    parameters = inspect.signature(function).parameters.values()
    if not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise ValueError(f"{name} does not take sample_weight. Choose one that does, or give no weights.")


def _is_numeric(columns: pd.DataFrame) -> bool:
    """Whether all columns are plain numbers, which NumPy converts to the same array as scikit-learn does."""
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(columns.dtypes))
