"""The models that judge subsets on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.analysis.families import LinearModel, Trees
from jaxfs.analysis.jackknife import jackknife
from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import sample_by_class
from jaxfs.data.sparse_dataset import SparseDataset, dense_for
from jaxfs.data.splits import Fold, Validation
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.provenance import plain
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.families import ModelFamilies
from jaxfs.evaluators.knn import KNN
from jaxfs.evaluators.named_models import named_model
from jaxfs.evaluators.sklearn_compat import name_of
from jaxfs.evaluators.sklearn_model import SklearnModel
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.selection.encoding import Need
from jaxfs.selection.registry import EVALUATORS, make_evaluator, pair_of

# Each family's model, and its names for classes and for numbers. Of equally good families the first is the headline.
_FAMILIES: dict[str, tuple[Evaluator, str, str]] = {
    "linear": (LinearModel(), "LogisticRegression", "Ridge"),
    "trees": (Trees(), "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"),
    "neighbours": (KNN(5, scale="robust", missing="equal", backend="cpu"), "5-NN", "5-NN"),
}
# A sample has as many rows as make up this many cells, within these bounds. The work of neighbours grows with the
# square of the rows, so they get fewer.
_SAMPLE, _NEIGHBOURS_SAMPLE = (5 * 10**6, 2_000, 50_000), (10**6, 2_000, 10_000)
_MAX_TREE_CLASSES = 50  # Boosting grows its trees for each class.


@dataclass(frozen=True)
class FinalModel:
    """A model that is trained on a fold's training rows, and scored on its queries.

    Attributes:
        samples: Whether to sample a fold that has many rows.
        family: The family that it stands for, or ``None`` if the user chose this very model.
        balances: Whether it is trained with the classes weighted equally.
    """

    name: str
    evaluator: Evaluator
    samples: bool = False
    family: str | None = None
    balances: bool = False

    @classmethod
    def of(cls, model: Any) -> Self:
        """The final model for a family, a name, an evaluator or an estimator."""
        if isinstance(model, str) and model in _FAMILIES:
            return cls(model, _FAMILIES[model][0], samples=True, family=model)
        if isinstance(model, str) and model not in EVALUATORS:
            return cls(model, SklearnModel(named_model(model, "model", [*_FAMILIES, *EVALUATORS])))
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
        cells, fewest, most = _NEIGHBOURS_SAMPLE if isinstance(self.evaluator, KNN) else _SAMPLE
        width = dataset.n_listed if isinstance(dataset, SparseDataset) else dataset.n_features
        return int(np.clip(cells // width, fewest, most)) if self.samples else dataset.n_rows

    def score(
        self, task: Task, fold: Fold, masks: Bool[np.ndarray, "masks features"], rng: np.random.Generator
    ) -> Float[np.ndarray, " masks"]:
        """Each mask's score on the fold's queries. The empty mask predicts the commonest class, or the mean."""
        task, masks = _dense(self._task_of(task, fold, rng), masks)
        return ScoreCache(self.evaluator.bind(task)).score(masks)

    def jackknife(
        self,
        task: Task,
        fold: Fold,
        masks: Bool[np.ndarray, "masks features"],
        rng: np.random.Generator,
        max_parts: int,
    ) -> Float[np.ndarray, "masks scores"]:
        """Each mask's ``score``, followed by its score without each part of the queries."""
        return jackknife(self.evaluator, *_dense(self._task_of(task, fold, rng), masks), max_parts)

    def _task_of(self, task: Task, fold: Fold, rng: np.random.Generator) -> Task:
        """The task of one fold, with its rows sampled and weighted as this model needs."""
        dataset, max_rows = task.dataset, self.max_rows(task.dataset)
        samples = max(map(len, fold)) > max_rows
        if samples or self.balances:
            train, query = (
                _sample(task, fold, max_rows, self.family, rng)
                if samples
                else map(dataset.weights.take, fold)
            )
            if self.balances:
                train = _balanced(train, dataset.labels[fold.train])
            weights = np.concatenate([train, query])
            dataset = replace(dataset.take(np.concatenate(fold)[weights > 0]), weights=weights[weights > 0])
            fold = Fold(*np.split(np.arange(dataset.n_rows), [np.count_nonzero(train)]))
        return replace(task, dataset=dataset, validations=[Validation((fold,))])


def final_models(model: Any, selector: Any = None) -> list[FinalModel]:
    """The final models that the ``model`` option of ``assess`` stands for."""
    if isinstance(model, str) and model == "auto" and (model := _own_model(selector)) is None:
        return [FinalModel.of(family) for family in _FAMILIES]
    return [FinalModel.of(model)]


def as_begun(models: list[FinalModel], stored: Any) -> list[FinalModel]:
    """The models of a run whose checkpoint records these. One that began when 5-NN judged alone keeps it."""
    former = [FinalModel("5-NN", _FAMILIES["neighbours"][0], samples=True)]
    return former if models[-1].family == "neighbours" and stored == plain(recorded(former)) else models


def for_task(models: list[FinalModel], task: Task) -> tuple[list[FinalModel], list[str]]:
    """Name the families' models and set them up for the target and the metric. Also return any notices."""
    dataset, notices = task.dataset, []
    if models[0].family is None:
        return models, []
    if len(models) > 1 and not dataset.is_regression and dataset.n_classes > _MAX_TREE_CLASSES:
        models = [each for each in models if each.family != "trees"]
        notices.append(
            f"Boosted trees are slow with over {_MAX_TREE_CLASSES} classes, so the verdict leaves them out. "
            "To judge by them, pass model='trees' (--model trees)."
        )
    models = [replace(each, name=_FAMILIES[str(each.family)][1 + dataset.is_regression]) for each in models]
    if task.scoring != "balanced_accuracy":
        return models, notices
    # Without class weights, a model may never predict a rare class, and so miss its signal. But most people fit
    # their trees without them, and a subset can cost those trees much more. So the trees are judged both ways.
    balanced = [replace(each, name=f"{each.name} (balanced)", balances=True) for each in models]
    return [*balanced, *(each for each in models if each.family == "trees")], notices


def recorded(models: list[FinalModel]) -> Any:
    """The models as a checkpoint records them. A name is only for messages, and may change between versions."""
    if models[0].family:
        return [each.family for each in models]
    options = {"name": "", "evaluator": models[0].evaluator, "samples": models[0].samples}
    return {"class": "FinalModel", "options": options}


def _dense(
    task: Task, masks: Bool[np.ndarray, "masks features"]
) -> tuple[Task, Bool[np.ndarray, "masks used"]]:
    dataset, masks = dense_for(task.dataset, masks)
    return replace(task, dataset=dataset), masks


def _balanced(weights: Float[np.ndarray, " rows"], labels: np.ndarray) -> Float[np.ndarray, " rows"]:
    """Give every class the same total weight, as scikit-learn's ``class_weight="balanced"`` does."""
    totals = np.bincount(labels, weights)
    return weights * (totals[totals > 0].mean() / np.where(totals > 0, totals, 1))[labels]


def _sample(
    task: Task, fold: Fold, max_rows: int, family: str | None, rng: np.random.Generator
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
    elif task.scoring == "balanced_accuracy" and family is None:
        # The sample's weights restore the sizes of the classes, under which a rare one would be outvoted. A
        # family's model leaves that to ``balances``.
        train = dataset.weights[fold.train] * (train > 0)
    return train, query


def _own_model(selector: Any) -> Any:
    """The family, model or evaluator that the user told the selector to choose features for, if any."""
    if not isinstance(selector, FeatureSelector):
        return None
    if selector.model is not None:
        return selector.model
    if isinstance(selector.evaluator, str) and selector.evaluator == "auto":
        return None
    if isinstance(evaluator := pair_of(selector)[1], ModelFamilies):
        return evaluator.model
    # A filter predicts nothing, and smooth neighbours only guide a search.
    return None if evaluator.default_cv is None or isinstance(evaluator, SmoothNeighbours) else evaluator
