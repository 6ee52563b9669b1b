"""Any scikit-learn classifier as an evaluator, fitted once for each mask and fold."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from jaxtyping import Bool, Float, Int, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.options import check_choice

_SEED = 0
_MOST_COLUMNS_NAMED = 8


class SklearnModel(Evaluator):
    """Scores a subset as ``cross_val_score`` would, with any classifier or ``Pipeline`` and any scorer.

    The model is given the subset as a DataFrame with the table's own names and dtypes, so it must encode
    and impute. Each ``random_state`` in it that is ``None`` is set to 0, so that a subset has one score.
    Leave-one-out scores all its predictions together. The empty subset predicts the class frequencies.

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
        scoring = task.scoring
        if isinstance(scoring, str):
            check_choice("scoring", scoring, get_scorer_names())
            if scoring == "roc_auc" and np.count_nonzero(dataset.class_weights) > 2:
                scoring = "roc_auc_ovr"
        elif not callable(scoring):
            raise ValueError(f"scoring must be one score's name or a scorer(model, X, y), not {scoring!r}.")
        # Rows of weight zero are in no fold, so weights of 0 and 1 need no support from the model.
        is_weighted = not np.isin(dataset.weights, (0, 1)).all()
        trial = _Trial(
            _seeded(model),
            check_scoring(model, scoring),
            dataset.classes[dataset.labels],
            dataset.weights if is_weighted else None,
        )
        if is_weighted:
            _check_takes_weights(trial.scorer, f"The scorer {scoring!r}")
            _weight_argument(model)
        return _SklearnObjective(trial, task)


class _SklearnObjective(Objective):
    backend = "scikit-learn"

    def __init__(self, trial: "_Trial", task: Task) -> None:
        self._trial, self._task = trial, task
        self._known: list[dict[bytes, float]] = [{} for _ in task.validations]

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        known, frame = self._known[validation], self._task.dataset.frame
        keys = [packed.tobytes() for packed in np.packbits(masks, axis=1)]
        new = {key: mask for key, mask in zip(keys, masks, strict=True) if key not in known}
        # The number of workers stays the same for any batch, because joblib restarts its pool on a change.
        scores = Parallel(self._task.n_threads if len(new) > 1 else 1)(
            delayed(self._trial.score)(
                frame.iloc[:, np.flatnonzero(mask)], self._task.validations[validation]
            )
            for mask in new.values()
        )
        known.update(zip(new, scores, strict=True))
        return np.array([known[key] for key in keys], np.float64)


@dataclass(frozen=True)
class _Trial:
    """All that a worker needs to score a subset of columns."""

    model: Any
    scorer: Callable[..., float]
    targets: Shaped[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"] | None

    def score(self, columns: pd.DataFrame, validation: Validation) -> float:
        try:
            score = float(np.mean([self._score_fold(columns, validation, fold) for fold in validation.folds]))
        except Exception as error:
            advice = _advice(columns) + self._advice_on_classes(validation)
            raise ValueError(
                f"{self._name(columns)} failed. {type(error).__name__}: {error}{advice}"
            ) from error
        if not np.isfinite(score):
            raise ValueError(f"{self._name(columns)} scored {score}. Does every fold hold every class?")
        return score

    def fit(self, columns: pd.DataFrame, rows: Int[np.ndarray, " train"]) -> Any:
        targets = self.targets[rows]
        if not columns.shape[1]:
            return DummyClassifier().fit(columns.iloc[rows], targets, **self._weights("sample_weight", rows))
        weights = {} if self.weights is None else self._weights(_weight_argument(self.model), rows)
        return clone(self.model).fit(columns.iloc[rows], targets, **weights)

    def _score_fold(self, columns: pd.DataFrame, validation: Validation, fold: Fold) -> float:
        pools = validation.blocks is not None
        model = _PooledFits(self, columns, validation, fold) if pools else self.fit(columns, fold.train)
        weights = self._weights("sample_weight", fold.query)
        return self.scorer(model, columns.iloc[fold.query], self.targets[fold.query], **weights)

    def _weights(self, argument: str, rows: Int[np.ndarray, " taken"]) -> dict[str, np.ndarray]:
        return {} if self.weights is None else {argument: self.weights[rows]}

    def _advice_on_classes(self, validation: Validation) -> str:
        for train, query in validation.folds:
            if lacking := np.setxor1d(self.targets[train], self.targets[query]).tolist():
                return (
                    f"\nA fold has the class {lacking[0]!r} on one side only. If that is the cause, use fewer "
                    "folds, or cv='loo', which pools the predictions."
                )
        return ""

    def _name(self, columns: pd.DataFrame) -> str:
        names = [repr(str(name)) for name in columns.columns[:_MOST_COLUMNS_NAMED]]
        more = ["..."] if columns.shape[1] > len(names) else []
        return f"{type(self.model).__name__} on the columns [{', '.join(names + more)}]"


def _model_has(method: str) -> Callable[["_PooledFits"], bool]:
    return lambda pooled: hasattr(
        pooled.trial.model if pooled.columns.shape[1] else DummyClassifier(), method
    )


class _PooledFits(ClassifierMixin, BaseEstimator):
    """Looks to a scorer like one fitted model, but predicts each query from the rows outside its block."""

    def __init__(self, trial: _Trial, columns: pd.DataFrame, validation: Validation, fold: Fold) -> None:
        self.trial, self.columns, self.validation, self.fold = trial, columns, validation, fold
        self.classes_ = np.unique(trial.targets[fold.train])

    def predict(self, X: Any) -> Shaped[np.ndarray, " queries"]:
        return self._pool("predict", None)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Float[np.ndarray, "queries classes"]:
        return self._pool("predict_proba", 0.0)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Any) -> Float[np.ndarray, "queries *classes"]:
        return self._pool("decision_function", np.finfo(np.float64).min)

    def _pool(self, method: str, if_absent: float | None) -> Shaped[np.ndarray, "queries *classes"]:
        """Gather a method's outputs. ``if_absent`` fills the column of a class that a fit never saw."""
        outputs, places = [], []
        for (train, query), own_places in self.validation.fits(self.fold):
            model = self.trial.fit(self.columns, train)
            output = getattr(model, method)(self.columns.iloc[query])
            if if_absent is not None and len(model.classes_) < len(self.classes_):
                seen = output if output.ndim == 2 else np.stack([-output, output], axis=1)
                output = np.full((len(query), len(self.classes_)), if_absent)
                output[:, np.searchsorted(self.classes_, model.classes_)] = seen
            outputs.append(output)
            places.append(own_places)
        return np.concatenate(outputs)[np.argsort(np.concatenate(places))]


def _seeded(model: Any) -> Any:
    """A clone in which nothing, not even an inner splitter, draws from the global random state."""
    model = clone(model)
    parameters = model.get_params()
    for value in parameters.values():
        if hasattr(value, "get_n_splits") and getattr(value, "random_state", _SEED) is None:
            value.random_state = _SEED
    unseeded = [name for name, value in parameters.items() if value is None]
    return model.set_params(**{name: _SEED for name in unseeded if name.split("__")[-1] == "random_state"})


def _weight_argument(model: Any) -> str:
    """The keyword of ``fit`` for weights. A pipeline's go to its last step, unless metadata routing is on."""
    if isinstance(model, Pipeline) and not sklearn.get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    _check_takes_weights(model.fit, f"{type(model).__name__}.fit")
    return "sample_weight"


def _check_takes_weights(function: Callable[..., Any], name: str) -> None:
    parameters = inspect.signature(function).parameters.values()
    if not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise ValueError(f"{name} does not take sample_weight. Choose one that does, or give no weights.")


def _advice(columns: pd.DataFrame) -> str:
    if columns.isna().any(axis=None) or not all(map(pd.api.types.is_numeric_dtype, columns.dtypes)):
        return (
            "\nThese columns hold nominal or missing values. Encode and impute them in a Pipeline that picks "
            "its columns with make_column_selector, or use one of jaxfs's own evaluators."
        )
    return ""
