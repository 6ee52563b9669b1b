"""Chooses the scorer of a scikit-learn model, and the folds that it can score."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, check_scoring, f1_score, get_scorer_names, make_scorer

from jaxfs._utils.options import check_choice
from jaxfs.data.splits import Validation
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.sklearn_fits import accuracy
from jaxfs.metrics.base import FoldTargets, Metric, positive_for_f1
from jaxfs.metrics.probabilities import classes_with_curves
from jaxfs.metrics.sklearn_scorer import MetricScorer


def scorer_for(model: Any, task: Task) -> Callable[..., float]:
    """The scorer for ``task.scoring``. A name has scikit-learn's meaning wherever its scorer works."""
    scoring = task.scoring
    if isinstance(scoring, Metric):
        return MetricScorer.of(scoring, task.dataset)
    if isinstance(scoring, str):
        check_choice("scoring", scoring, get_scorer_names())
    elif not callable(scoring):
        raise ValueError(f"scoring must be one score's name or a scorer(model, X, y), not {scoring!r}.")
    if scoring in ("f1", "average_precision", "roc_auc"):
        return _class_against_rest(model, task)
    return accuracy if scoring == "accuracy" else check_scoring(model, scoring)


def scored_validations(task: Task) -> Iterator[Validation]:
    """The task's validations, without the folds that its metric leaves out of the mean."""
    for validation in task.validations:
        if task.scoring == "roc_auc" or (task.scoring == "average_precision" and _positive(task) is None):
            has_curve = classes_with_curves(FoldTargets.of(task.dataset, validation), task.scoring)
            validation = replace(validation, folds=tuple(compress(validation.folds, has_curve.any(axis=1))))
        yield validation


def _class_against_rest(model: Any, task: Task) -> Callable[..., float]:
    """The scorer for F1 or for the area under a curve, which scikit-learn's names tie to two classes, 0 and 1."""
    scoring, positive, target = task.scoring, _positive(task), task.dataset.target.as_classes()
    if scoring == "f1":
        return make_scorer(
            f1_score, pos_label=target.sklearn_classes[positive_for_f1(positive)], zero_division=0
        )
    if positive is None:
        folds = (fold for validation in task.validations for fold in validation.folds)
        if any(len(np.setxor1d(target.labels[train], target.labels[query])) for train, query in folds):
            return MetricScorer.of(task.metric, task.dataset)  # scikit-learn needs each class on both sides.
        return check_scoring(model, "roc_auc_ovr" if scoring == "roc_auc" else scoring)
    if scoring == "roc_auc":
        return check_scoring(model, scoring)
    methods, label = ("decision_function", "predict_proba"), target.sklearn_classes[positive]
    return make_scorer(average_precision_score, response_method=methods, pos_label=label)


def _positive(task: Task) -> int | None:
    return task.dataset.target.as_classes().positive(task.dataset.weights)
