"""Lets a ``Metric`` score a scikit-learn model. Worker processes run this, so it imports no JAX."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped

from jaxfs.metrics.base import FoldTargets, Metric


@dataclass(frozen=True)
class MetricScorer:
    """A metric in the form of a scikit-learn scorer, for one model and one fold.

    Attributes:
        classes: The classes as the model sees them, in the order of the metric's class indices.
        given_classes: The same classes as the user gave them, which differ if scikit-learn refuses their type.
    """

    metric: Metric
    classes: pd.Index
    given_classes: Shaped[np.ndarray, " classes"]

    def __call__(
        self,
        model: Any,
        X: Any,
        y: Shaped[np.ndarray, " queries"],
        sample_weight: Float[np.ndarray, " queries"] | None = None,
    ) -> float:
        indices, n_classes = self.classes.get_indexer, len(self.classes)
        if self.metric.needs == "probabilities":
            outputs = np.zeros((len(y), n_classes))
            outputs[:, indices(model.classes_)] = model.predict_proba(X)
        else:
            outputs = indices(np.ravel(model.predict(X)))
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        truth = FoldTargets(indices(y)[None], weights[None], np.arange(len(y))[None], self.given_classes)
        return float(self.metric.score(outputs[None, None], truth)[0])
