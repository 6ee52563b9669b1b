"""Any scikit-learn classifier as an evaluator, fitted once for each mask and fold."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from joblib import cpu_count
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from jaxfs._utils.options import check_choice
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.head_start import HeadStart
from jaxfs.evaluators.sklearn_columns import adapt_column_lists
from jaxfs.evaluators.sklearn_compat import unfitted
from jaxfs.evaluators.sklearn_failures import Diagnosis, raise_failure
from jaxfs.evaluators.sklearn_names import aliases_for
from jaxfs.evaluators.sklearn_trial import FitJob, accuracy, check_takes_weights, score_fits, weight_argument
from jaxfs.metrics.base import Metric
from jaxfs.metrics.sklearn_scorer import MetricScorer

_SEED = 0
_NAME_NO_COLUMNS = "class_weight", "cv", "random_state", "transform_input"
_TASKS_PER_WORKER = 4  # evens out fits of unequal cost
_head_start = HeadStart()  # one for the process, as joblib's workers are


class SklearnModel(Evaluator):
    """Scores a subset as ``cross_val_score`` would, with any classifier or ``Pipeline`` and any scorer.

    The model is given the subset as a DataFrame with the table's own names and dtypes, so it must encode
    and impute; one that could not tell the difference is given an array. Each ``random_state`` in it
    that is ``None`` is set to 0, so that a subset has one score. Leave-one-out scores all its predictions
    together. The empty subset predicts the class frequencies.

    Lists of columns in the model, as in a ``ColumnTransformer``, are narrowed to each subset. A subset that
    the model fails on scores minus infinity, but a model that fails on all, or cannot take the table's text
    or missing values, is an error.

    Args:
        estimator: The classifier, which is cloned and never changed.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def bind(self, task: Task) -> Objective:
        model, dataset = self.estimator, task.dataset
        if isinstance(model, type) or not hasattr(model, "__sklearn_tags__") or not is_classifier(model):
            raise ValueError(
                f"The evaluator must be an instance of a scikit-learn classifier, not {model!r}."
            )
        scoring, scorer = task.scoring, _scorer(model, task)
        # Rows of weight zero are in no fold, so weights of 0 and 1 need no support from the model.
        is_weighted = not np.isin(dataset.weights, (0, 1)).all()
        if is_weighted:
            check_takes_weights(scorer, f"The scorer {scoring!r}")
            weight_argument(model)
        model, targets = _seeded(model), dataset.target.as_y()
        aliases = aliases_for(model, dataset.frame.columns)
        lists = adapt_column_lists(model, dataset.frame.columns, aliases)
        weights = dataset.weights if is_weighted else None
        takes_arrays = isinstance(scoring, str) and not lists and _ignores_names(model)
        trials = [
            FitJob(model, scorer, targets, weights, each, takes_arrays, lists, aliases)
            for each in task.validations
        ]
        return _SklearnObjective(
            dataset.frame, trials, task.n_threads, has_own_scale=not isinstance(scoring, str)
        )


class _SklearnObjective(Objective):
    """Deals a batch's fits, one for each mask and fold, to the workers of joblib's active back end."""

    backend = "scikit-learn"
    can_fail = True

    def __init__(
        self, table: pd.DataFrame, trials: Sequence[FitJob], n_jobs: int, has_own_scale: bool
    ) -> None:
        self._table, self._trials, self._n_jobs = table, trials, n_jobs
        self._known: list[dict[bytes, float]] = [{} for _ in trials]
        self._diagnosis = Diagnosis(table)
        self.n_workers, self.has_own_scale = _count_workers(n_jobs), has_own_scale

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        known, keys = self._known[validation], _packed(masks)
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            masks, trial = masks[list(new.values())], self._trials[validation]
            scores = self._fit_all(masks, trial)
            self._diagnosis.check(trial, masks, np.array(scores))
            known.update(zip(new, scores, strict=True))
        return np.array([known[key] for key in keys], np.float64)

    def explain_failure(self, mask: Bool[np.ndarray, " features"], validation: int = 0) -> str:
        try:
            raise_failure(self._trials[validation], self._table.iloc[:, mask])
        except ValueError as failure:
            return str(failure)
        return "The failure did not recur when the fit was repeated."

    @cached_property
    def _native_threads(self) -> ThreadpoolController:
        return ThreadpoolController()

    def _fit_all(self, masks: Bool[np.ndarray, "masks features"], trial: FitJob) -> list[float]:
        table, n_folds, used = self._table, len(trial.validation.folds), masks.any(axis=0)
        n_workers = _count_workers(self._n_jobs)  # a cluster may have grown
        if n_workers > 1 and used.mean() < 0.5:  # the table is sent once a batch, so send what is needed
            table, masks = table.iloc[:, used], masks[:, used]
        packed = [key for key in _packed(masks) for _ in range(n_folds)]
        folds = list(range(n_folds)) * len(masks)

        def fit_here(fits: slice) -> list[float]:
            return score_fits(table, trial, packed[fits], folds[fits])

        scores: list[float] = []
        if n_workers == 1 or len(packed) == 1:
            scores = fit_here(slice(None))
        elif isinstance(get_active_backend()[0], LokyBackend) and not _head_start.is_over:
            # With a worker's share of the threads, a fit rounds here as it would there.
            with self._native_threads.limit(limits=max(1, cpu_count() // n_workers)):
                scores = _head_start.run(fit_here, len(packed), n_workers)
        if len(scores) < len(packed):
            ends = np.linspace(len(scores), len(packed), _TASKS_PER_WORKER * n_workers + 1).astype(int)
            # The number of workers stays the same for any batch, because joblib restarts its pool on a change.
            parts = Parallel(self._n_jobs, batch_size=1)(
                delayed(score_fits)(table, trial, packed[start:stop], folds[start:stop])
                for start, stop in pairwise(np.unique(ends))
            )
            scores += chain.from_iterable(parts)
        return np.reshape(scores, (-1, n_folds)).mean(axis=1).tolist()


def _scorer(model: Any, task: Task) -> Callable[..., float]:
    scoring, dataset = task.scoring, task.dataset
    if isinstance(scoring, Metric):
        return MetricScorer(scoring, pd.Index(dataset.target.as_classes().sklearn_classes))
    if isinstance(scoring, str):
        check_choice("scoring", scoring, get_scorer_names())
        if scoring == "roc_auc" and np.count_nonzero(dataset.class_weights) > 2:
            scoring = "roc_auc_ovr"
    elif not callable(scoring):
        raise ValueError(f"scoring must be one score's name or a scorer(model, X, y), not {scoring!r}.")
    return accuracy if scoring == "accuracy" else check_scoring(model, scoring)


def _count_workers(n_jobs: int) -> int:
    """Under Dask, it is the whole cluster's threads."""
    return get_active_backend()[0].effective_n_jobs(n_jobs)


def _packed(masks: Bool[np.ndarray, "masks features"]) -> list[bytes]:
    return [row.tobytes() for row in np.packbits(masks, axis=1)]


def _ignores_names(value: Any) -> bool:
    """Whether a model is all scikit-learn's own, with no option that could pick columns by name.

    Such a model takes several times longer to check a small DataFrame than to fit it.
    """
    if hasattr(value, "get_params") and type(value).__module__.startswith("sklearn."):
        options = value.get_params(deep=False)
        steps = [step for _, step in options.pop("steps", [])]
        others = [each for name, each in options.items() if name not in _NAME_NO_COLUMNS]
        return all(map(_ignores_names, [*steps, *others]))
    if isinstance(value, list | tuple):
        return all(isinstance(each, Number) for each in value)
    return value is None or isinstance(value, str | Number)


def _seeded(model: Any) -> Any:
    """A clone in which nothing, not even an inner splitter, draws from the global random state."""
    model = unfitted(model)
    parameters = model.get_params()
    for value in parameters.values():
        if hasattr(value, "get_n_splits") and getattr(value, "random_state", _SEED) is None:
            value.random_state = _SEED
    unseeded = [name for name, value in parameters.items() if value is None]
    return model.set_params(**{name: _SEED for name in unseeded if name.split("__")[-1] == "random_state"})
