"""Reads each input column's importance from a fitted scikit-learn model."""

from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxfs.evaluators.sklearn_pipelines import sources_of

# A grid search and a ``TransformedTargetRegressor`` hold their fitted model under these names.
_INNER_MODELS = "best_estimator_", "regressor_"


def importances_of(model: Any, n_columns: int) -> Float[np.ndarray, " columns"] | None:
    """The model's ``feature_importances_``, or the size of its ``coef_``, or ``None`` if it has neither.

    A column that a pipeline encodes as several has the sum of their importances.

    Raises:
        ValueError: A step of a pipeline does not show which columns its outputs come from.
    """
    for name in _INNER_MODELS:
        if hasattr(model, name):
            return importances_of(getattr(model, name), n_columns)
    if hasattr(model, "steps"):  # A pipeline may be wrapped, to renumber its classes.
        sources = sources_of(model[:-1], n_columns)
        if (inner := importances_of(model[-1], len(sources))) is None:
            return None
        columns = np.fromiter(chain.from_iterable(sources), int)
        return np.bincount(columns, np.repeat(inner, list(map(len, sources))), n_columns)
    if (importances := getattr(model, "feature_importances_", None)) is None:
        if (coefficients := getattr(model, "coef_", None)) is None:
            return None
        coefficients = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
        importances = np.hypot.reduce(np.abs(np.atleast_2d(coefficients)), axis=0)
    if len(importances) != n_columns:
        raise ValueError(
            f"{type(model).__name__} has {len(importances)} importances for {n_columns} columns."
        )
    return np.asarray(importances, float)
