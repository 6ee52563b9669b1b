"""Any scikit-learn classifier or regressor as an evaluator, fitted once for each mask and fold."""

from collections.abc import Sequence
from itertools import chain, pairwise
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from joblib.parallel import get_active_backend
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.parallel import Parallel, delayed

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Fold, Validation
from jaxfs.data.targets import CLASSIFICATION, REGRESSION
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.sklearn_columns import adapt_column_lists
from jaxfs.evaluators.sklearn_compat import name_of, unfitted
from jaxfs.evaluators.sklearn_failures import Diagnosis, raise_failure
from jaxfs.evaluators.sklearn_fits import FitJob, check_takes_weights, score_fits, weight_argument
from jaxfs.evaluators.sklearn_names import aliases_for
from jaxfs.evaluators.sklearn_scoring import scored_validations, scorer_for
from jaxfs.metrics.registry import find_metric, resolve_scoring

_SEED = 0
_NEVER_NAME_COLUMNS = "class_weight", "cv", "random_state", "transform_input"
_PARTS_PER_WORKER = 4  # Several parts for each worker even out fits of unequal cost.


class SklearnModel(Evaluator):
    """Scores a subset as ``cross_val_score`` would, with any scikit-learn classifier or regressor and any scorer.

    A model or ``Pipeline`` that is passed as an ``evaluator`` is wrapped in this class for you. It is fitted
    once for each subset and fold, by ``n_jobs`` joblib workers.

    The model is given the subset as a DataFrame with the table's own names and dtypes, so it must do its own
    encoding and imputing. A model that could not use the names is given an array, which is quicker. Lists of
    columns in the model, as in a ``ColumnTransformer``, are narrowed to each subset. Each ``random_state`` that
    is ``None`` is set to 0, so that a subset always has the same score.

    Leave-one-out pools its predictions, and scores them together. The empty subset predicts the class
    frequencies, or the mean of a numeric target. A subset that the model fails on scores minus infinity, but it is
    an error if the model fails on every subset, or cannot take the table's text or missing values.

    Its importances, which ``Elimination`` needs, are the model's ``feature_importances_`` or the sizes of its
    ``coef_``. The earlier steps of a ``Pipeline`` must then keep one column for each feature.

    Args:
        estimator: The model, which is cloned and never changed.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True)
        >>> evaluator = jaxfs.SklearnModel(GaussianNB())
        >>> jaxfs.score_subsets(X, y, [[1, 0, 0, 0], [0, 0, 1, 1]], evaluator, n_jobs=1).round(2)
        array([0.73, 0.96])
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def tasks(self) -> tuple[str, ...]:
        model = self.estimator
        if not isinstance(model, type) and hasattr(model, "__sklearn_tags__"):
            if is_classifier(model):
                return (CLASSIFICATION,)
            if is_regressor(model):
                return (REGRESSION,)
        raise ValueError(
            f"The evaluator must be an instance of a scikit-learn classifier or regressor, not {model!r}."
        )

    def bind(self, task: Task) -> Objective:
        return _SklearnObjective(task.dataset.frame, self.jobs(task), task.n_threads, has_own_scale(task))

    def jobs(self, task: Task) -> list[FitJob]:
        """Check the model against the task, and prepare its fits for each validation."""
        model, dataset = self.estimator, task.dataset
        if dataset.target.task not in self.tasks:
            kind = "regressor" if dataset.is_regression else "classifier"
            raise ValueError(f"This target needs a scikit-learn {kind}, not {model!r}.")
        scoring, scorer = task.scoring, scorer_for(model, task)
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
        return [
            FitJob(model, scorer, targets, dataset.is_regression, weights, each, takes_arrays, lists, aliases)
            for each in scored_validations(task)
        ]


def fitted_importances(
    model: Any, dataset: Dataset, mask: Bool[np.ndarray, " features"]
) -> Float[np.ndarray, " features"]:
    """The importances of a clone of the model that is fitted on these features, and all the rows that have weight."""
    rows = np.flatnonzero(dataset.weights)
    task = Task(dataset, [Validation((Fold(rows, rows),))], resolve_scoring(None, dataset))
    if (importances := SklearnModel(model).bind(task).importances(mask)) is None:
        raise ValueError(f"{name_of(model)} has no feature_importances_ or coef_, so it cannot be a measure.")
    return importances


class _SklearnObjective(Objective):
    """Divides a batch's fits, one for each mask and fold, among the workers of joblib's active back end."""

    backend = "scikit-learn"
    can_fail = True

    def __init__(self, table: pd.DataFrame, jobs: Sequence[FitJob], n_jobs: int, has_own_scale: bool) -> None:
        self._table, self._jobs, self._n_jobs = table, jobs, n_jobs
        self._diagnosis = Diagnosis(table)
        self.n_workers, self.has_own_scale = _count_workers(n_jobs), has_own_scale

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        job = self._jobs[validation]
        scores = self._fit_all(masks, job)
        self._diagnosis.check(job, masks, scores)
        return scores

    def importances(
        self, mask: Bool[np.ndarray, " features"], validation: int = 0
    ) -> Float[np.ndarray, " features"] | None:
        importances = np.zeros(len(mask))
        if mask.any():
            if (held := self._jobs[validation].importances(self._table.iloc[:, mask])) is None:
                return None
            importances[mask] = held
        return importances

    def explain_failure(self, mask: Bool[np.ndarray, " features"], validation: int = 0) -> str:
        try:
            raise_failure(self._jobs[validation], self._table.iloc[:, mask])
        except ValueError as failure:
            return str(failure)
        return "The failure did not recur when the fit was repeated."

    def _fit_all(self, masks: Bool[np.ndarray, "masks features"], job: FitJob) -> Float[np.ndarray, " masks"]:
        table, n_folds, used = self._table, len(job.validation.folds), masks.any(axis=0)
        n_workers = _count_workers(self._n_jobs)  # A cluster may have grown since the last batch.
        # The table is sent to the workers with each batch, so leave out the columns that it does not need.
        if n_workers > 1 and used.mean() < 0.5:
            table, masks = table.iloc[:, used], masks[:, used]
        packed = [row.tobytes() for row in np.packbits(masks, axis=1) for _ in range(n_folds)]
        folds = list(range(n_folds)) * len(masks)
        n_parts = _PARTS_PER_WORKER * n_workers if n_workers > 1 else 1
        edges = np.linspace(0, len(packed), n_parts + 1).astype(int)
        # Even a small batch asks for all the workers, because joblib restarts its pool if their number changes.
        parts = Parallel(self._n_jobs, batch_size=1)(
            delayed(score_fits)(table, job, packed[start:stop], folds[start:stop])
            for start, stop in pairwise(np.unique(edges))
        )
        return np.reshape(list(chain.from_iterable(parts)), (-1, n_folds)).mean(axis=1)


def has_own_scale(task: Task) -> bool:
    """Whether the scores may be far from 1 in size. scikit-learn's named scores of classes are not."""
    if (metric := find_metric(task.scoring)) is not None:
        return not metric.unit_free
    return task.dataset.is_regression or not isinstance(task.scoring, str)


def _count_workers(n_jobs: int) -> int:
    """How many fits run at once. Under Dask that is all the cluster's threads, even if ``n_jobs`` is 1."""
    return get_active_backend()[0].effective_n_jobs(n_jobs)


def _ignores_names(value: Any) -> bool:
    """Whether a model is all scikit-learn's own, with no option that could pick columns by name.

    Such a model can be given an array. Checking a small DataFrame would take it longer than the fit does.
    """
    if hasattr(value, "get_params") and type(value).__module__.startswith("sklearn."):
        options = value.get_params(deep=False)
        steps = [step for _, step in options.pop("steps", [])]
        others = [each for name, each in options.items() if name not in _NEVER_NAME_COLUMNS]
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
