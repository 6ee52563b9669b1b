"""The model that judges subsets on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import sample_by_class
from jaxfs.data.splits import Fold, Validation
from jaxfs.engine.cache import ScoreCache
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.knn import KNN
from jaxfs.evaluators.named_models import named_model
from jaxfs.evaluators.sklearn_compat import name_of
from jaxfs.evaluators.sklearn_model import SklearnModel
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.selection.encoding import Need
from jaxfs.selection.registry import EVALUATORS, make_evaluator, make_pair

# A sample has as many rows as make up this many cells, within these bounds.
_CELLS, _ROWS = 10**6, (2_000, 10_000)


@dataclass(frozen=True)
class FinalModel:
    """A model that is trained on a fold's training rows, and scored on its queries.

    Attributes:
        samples: Whether to sample a fold that has many rows. The default model does, because its work grows with
            the square of the rows.
    """

    name: str
    evaluator: Evaluator
    samples: bool = False

    @classmethod
    def of(cls, model: Any, selector: Any = None) -> Self:
        """The final model that the ``model`` option of ``assess`` stands for."""
        if isinstance(model, str) and model == "auto":
            if (model := _own_wrapper(selector)) is None:
                return cls("5-NN", KNN(5, scale="robust", missing="equal", backend="cpu"), samples=True)
        elif isinstance(model, str) and model not in EVALUATORS:
            return cls(model, SklearnModel(named_model(model, "model", EVALUATORS)))
        evaluator = make_evaluator(model)
        name = name_of(evaluator.estimator if isinstance(evaluator, SklearnModel) else evaluator)
        if evaluator.default_cv is None:
            raise ValueError(
                f"model must be a classifier or a regressor, but {name} is a filter, which predicts nothing."
            )
        return cls(name, evaluator)

    @property
    def need(self) -> Need:
        return Need("model", self.name, self.evaluator.tasks)

    def max_rows(self, dataset: Dataset) -> int:
        """The most rows to train on in one fold, and the most to score on."""
        return int(np.clip(_CELLS // dataset.n_features, *_ROWS)) if self.samples else dataset.n_rows

    def score(
        self, task: Task, fold: Fold, masks: Bool[np.ndarray, "masks features"], rng: np.random.Generator
    ) -> Float[np.ndarray, " masks"]:
        """Each mask's score on the fold's queries. The empty mask predicts the commonest class, or the mean."""
        dataset, max_rows = task.dataset, self.max_rows(task.dataset)
        if max(map(len, fold)) > max_rows:
            train, query = _sample(task, fold, max_rows, rng)
            weights = np.concatenate([train, query])
            dataset = replace(dataset.take(np.concatenate(fold)[weights > 0]), weights=weights[weights > 0])
            fold = Fold(*np.split(np.arange(dataset.n_rows), [np.count_nonzero(train)]))
        task = replace(task, dataset=dataset, validations=[Validation((fold,))])
        return ScoreCache(self.evaluator.bind(task)).score(masks)


def _sample(
    task: Task, fold: Fold, max_rows: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, " train"], Float[np.ndarray, " queries"]]:
    """New weights for the fold's training rows and for its queries, which are zero outside the sample.

    Each query is weighted by the inverse of its probability of being drawn, so that the sample's score estimates
    that of all the queries.
    """
    dataset = task.dataset
    train, query = (sample_by_class(dataset.take(rows), max_rows, rng) for rows in fold)
    if dataset.is_regression:
        # That sample favours extreme targets, which would crowd out a query's ordinary neighbours.
        train = dataset.weights[fold.train] * (rng.permutation(len(train)) < max_rows)
    elif task.scoring == "balanced_accuracy":
        # The sample's weights restore the sizes of the classes, under which a rare one would be outvoted.
        train = dataset.weights[fold.train] * (train > 0)
    return train, query


def _own_wrapper(selector: Any) -> Evaluator | None:
    """The model that the user told the selector to choose features for, if any."""
    if not isinstance(selector, FeatureSelector) or (
        isinstance(selector.evaluator, str) and selector.evaluator == "auto"
    ):
        return None
    evaluator = make_pair(selector.search, selector.evaluator)[1]
    return None if evaluator.default_cv is None or isinstance(evaluator, SmoothNeighbours) else evaluator
