"""Reads each input column's importance from a fitted scikit-learn model."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion

from jaxfs.evaluators.sklearn_compat import parts

# A grid search and a ``TransformedTargetRegressor`` hold their fitted model under these names.
_INNER_MODELS = "best_estimator_", "regressor_"


def importances_of(model: Any, n_columns: int) -> Float[np.ndarray, " columns"] | None:
    """The model's ``feature_importances_``, or the size of its ``coef_``, or ``None`` if it has neither.

    Raises:
        ValueError: A step of a pipeline does not keep the columns apart.
    """
    for name in _INNER_MODELS:
        if hasattr(model, name):
            return importances_of(getattr(model, name), n_columns)
    if hasattr(model, "steps"):
        sources = _sources([step for _, step in model.steps[:-1]], n_columns)
        inner = importances_of(model.steps[-1][1], len(sources))
        return None if inner is None else np.bincount(sources, inner, n_columns)
    if (importances := getattr(model, "feature_importances_", None)) is None:
        if (coefficients := getattr(model, "coef_", None)) is None:
            return None
        coefficients = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
        importances = np.hypot.reduce(np.abs(np.atleast_2d(coefficients)), axis=0)
    if len(importances) != n_columns:
        raise _untraceable(
            f"{type(model).__name__} has {len(importances)} importances for {n_columns} columns"
        )
    return np.asarray(importances, float)


def _sources(steps: list[Any], n_columns: int) -> Int[np.ndarray, " outputs"]:
    """The input column that each output of these steps comes from. Steps may drop columns, or reorder them."""
    sources = np.arange(n_columns)
    for step in steps:
        if hasattr(step, "steps"):
            sources = sources[_sources([inner for _, inner in step.steps], len(sources))]
        elif hasattr(step, "fit"):  # Otherwise it is "passthrough".
            sources = sources[_sources_by_name(step, len(sources))]
    return sources


def _sources_by_name(step: Any, n_columns: int) -> Int[np.ndarray, " outputs"]:
    problem = f"{type(step).__name__} does not keep one column for each feature"
    given = getattr(step, "feature_names_in_", [f"x{position}" for position in range(n_columns)])
    if len(given) != n_columns or getattr(step, "n_features_in_", n_columns) != n_columns:
        raise _untraceable(f"The step before {type(step).__name__} changes the number of columns")
    try:
        names = step.get_feature_names_out(given)
    except AttributeError as error:
        # A step that cannot name its output is taken to keep the columns in place, unless it is made to move them.
        if any(isinstance(part, ColumnTransformer | FeatureUnion) for _, part, _ in parts(step)):
            raise _untraceable(f"{type(step).__name__} cannot name its output ({error})") from error
        return np.arange(n_columns)
    positions, sources = {name: position for position, name in enumerate(given)}, []
    for name in names:
        while name not in positions and "__" in name:  # A ColumnTransformer puts its part's name in front.
            name = name.partition("__")[2]
        if name not in positions:
            raise _untraceable(problem)
        sources.append(positions[name])
    return np.array(sources, np.intp)


def _untraceable(problem: str) -> ValueError:
    return ValueError(
        f"{problem}, so the model's importances cannot be traced to the features. Use only steps that keep each "
        "column whole, such as a scaler, an imputer or OrdinalEncoder."
    )
