"""The classifier that judges subsets on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, RobustScaler
from sklearn.utils import all_estimators

from jaxfs._utils.options import check_choice
from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import sample_by_class
from jaxfs.data.schema import Schema
from jaxfs.data.splits import Fold, Validation
from jaxfs.engine.cache import ScoreCache
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.knn import KNN
from jaxfs.evaluators.sklearn_model import SklearnModel
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.selection.registry import EVALUATORS, make_evaluator, make_pair

_CELLS, _ROWS = 10**6, (2_000, 10_000)  # a sample's rows: as many as make these cells, within the limits
_MAX_LEVELS = 64


@dataclass(frozen=True)
class FinalModel:
    """A wrapper, fitted on one side of a fold and scored on the other.

    Attributes:
        samples: Whether a tall fold is sampled, as the default is, whose work grows with the rows' square.
    """

    name: str
    evaluator: Evaluator
    samples: bool = False

    @classmethod
    def of(cls, model: Any, selector: Any = None) -> Self:
        """Resolve ``assess``'s ``model``."""
        if isinstance(model, str) and model == "auto":
            if (model := _own_wrapper(selector)) is None:
                return cls("5-NN", KNN(5, scale="robust", missing="equal", backend="cpu"), samples=True)
        elif isinstance(model, str) and model not in EVALUATORS:
            return cls(model, SklearnModel(named_classifier(model, "model")))
        evaluator = make_evaluator(model)
        name = type(evaluator.estimator if isinstance(evaluator, SklearnModel) else evaluator).__name__
        if evaluator.default_cv is None:
            raise ValueError(f"model must be a classifier, but {name} is a filter, which predicts nothing.")
        return cls(name, evaluator)

    def max_rows(self, dataset: Dataset) -> int:
        """How many rows each side of a fold keeps."""
        return int(np.clip(_CELLS // dataset.n_features, *_ROWS)) if self.samples else dataset.n_rows

    def score(
        self, task: Task, fold: Fold, masks: Bool[np.ndarray, "masks features"], rng: np.random.Generator
    ) -> Float[np.ndarray, " masks"]:
        """Each mask's score on the fold's queries. The empty mask predicts the commonest class."""
        dataset, max_rows = task.dataset, self.max_rows(task.dataset)
        if max(map(len, fold)) > max_rows:
            train, query = (sample_by_class(dataset.take(rows), max_rows, rng) for rows in fold)
            if task.scoring == "balanced_accuracy":  # restoring the classes' sizes would outvote a rare one
                train = dataset.weights[fold.train] * (train > 0)
            weights = np.concatenate([train, query])
            dataset = replace(dataset.take(np.concatenate(fold)[weights > 0]), weights=weights[weights > 0])
            fold = Fold(*np.split(np.arange(dataset.n_rows), [np.count_nonzero(train)]))
        task = replace(task, dataset=dataset, validations=[Validation((fold,))])
        return ScoreCache(self.evaluator.bind(task)).score(masks)


def _own_wrapper(selector: Any) -> Evaluator | None:
    """The classifier that the user told the selector to choose features for, if any."""
    if not isinstance(selector, FeatureSelector) or (
        isinstance(selector.evaluator, str) and selector.evaluator == "auto"
    ):
        return None
    evaluator = make_pair(selector.search, selector.evaluator)[1]
    return None if evaluator.default_cv is None or isinstance(evaluator, SmoothNeighbours) else evaluator


def named_classifier(name: str, option: str) -> Pipeline:
    """One of scikit-learn's classifiers, behind the encoding, imputing and scaling that most of them need."""
    classifiers = dict(all_estimators("classifier"))
    check_choice(option, name, [*EVALUATORS, *classifiers])
    try:
        classifier = classifiers[name]()
    except TypeError as error:
        raise ValueError(f"{name} needs arguments, so pass an instance of it as the {option}.") from error
    numeric = make_pipeline(
        FunctionTransformer(_as_numbers),
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        RobustScaler(),
    )
    nominal = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=_MAX_LEVELS)
    encoder = make_column_transformer((numeric, _is_numeric), remainder=nominal)
    return make_pipeline(encoder, classifier)


def _is_numeric(frame: pd.DataFrame) -> Bool[np.ndarray, " features"]:
    """A mask, since scikit-learn would read whole-number column names as places."""
    return Schema.of(frame).n_levels == 0


def _as_numbers(frame: pd.DataFrame) -> Float[np.ndarray, "rows features"]:
    """Dates and durations become seconds."""
    return Schema.of(frame).encode(frame)
