"""Lets a ``Metric`` score a scikit-learn model. Worker processes run this, so it imports no JAX."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped

from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import Classes
from jaxfs.metrics.base import FoldTargets, Metric


@dataclass(frozen=True)
class MetricScorer:
    """A metric in the form of a scikit-learn scorer, for one model and one fold.

    Attributes:
        target: The table's classes, without their rows, or ``None`` for a numeric target.
        positive: The index of the table's positive class, if it has one.
    """

    metric: Metric
    target: Classes | None
    positive: int | None = None

    @classmethod
    def of(cls, metric: Metric, dataset: Dataset) -> Self:
        if dataset.is_regression:
            return cls(metric, None)
        target = dataset.target.as_classes()
        return cls(metric, target.take(np.arange(0)), target.positive(dataset.weights))

    def __call__(
        self,
        model: Any,
        X: Any,
        y: Shaped[np.ndarray, " queries"],
        sample_weight: Float[np.ndarray, " queries"] | None = None,
    ) -> float:
        weights = (np.ones(len(y)) if sample_weight is None else sample_weight)[None]
        observations = np.arange(len(y))[None]
        if self.target is None:
            outputs = np.ravel(model.predict(X))
            truth = FoldTargets(np.zeros_like(observations), weights, observations, np.empty(0), y[None])
        else:
            seen = pd.Index(self.target.sklearn_classes)
            outputs = self._class_outputs(model, X, seen)
            labels = seen.get_indexer(y)[None]
            truth = FoldTargets(labels, weights, observations, self.target.classes, positive=self.positive)
        return float(self.metric.score(outputs[None, None], truth)[0])

    def _class_outputs(self, model: Any, X: Any, classes: pd.Index) -> Shaped[np.ndarray, "queries *classes"]:
        if self.metric.needs != "probabilities":
            return classes.get_indexer(np.ravel(model.predict(X)))
        outputs = np.zeros((len(X), len(classes)))
        outputs[:, classes.get_indexer(model.classes_)] = model.predict_proba(X)
        return outputs
