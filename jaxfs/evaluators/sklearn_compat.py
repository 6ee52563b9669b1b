"""Supports models that depart from scikit-learn's rules, as CatBoost and XGBoost do."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Shaped
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline


def unfitted(model: Any) -> Any:
    """As ``clone``, but it also takes a model whose ``get_params`` returns copies, as CatBoost's does."""
    try:
        return clone(model, safe=False)
    except RuntimeError:
        if isinstance(model, list | tuple):
            return type(model)(map(unfitted, model))
        options = {name: unfitted(value) for name, value in model.get_params(deep=False).items()}
        copy = type(model)(**options)
        # A constructor that really changes its options is still an error.
        if repr(copy.get_params(deep=False)) != repr(options):
            raise
        return copy


def final_model_of(model: Any) -> Any:
    """The model itself, or a pipeline's last step or a transformed target's regressor."""
    inner = model.steps[-1][1] if hasattr(model, "steps") else getattr(model, "regressor", None)
    return model if inner is None else final_model_of(inner)


def name_of(model: Any) -> str:
    return type(final_model_of(model)).__name__


def parts(model: Any, prefix: str = "", sees_table: bool = True) -> Iterator[tuple[str, Any, bool]]:
    """Yield the model and each estimator inside it.

    Each comes with its prefix in ``set_params``, and with whether its input is still the table's own columns.
    """
    yield prefix, model, sees_table
    for name, part in model.get_params().items():
        if "__" not in name and hasattr(part, "get_params") and not isinstance(part, type):
            is_downstream = isinstance(model, ColumnTransformer) or (
                isinstance(model, Pipeline) and part is not model[0]
            )
            yield from parts(part, f"{prefix}{name}__", sees_table and not is_downstream)


def fit_any_classes(model: Any, X: Any, y: Shaped[np.ndarray, " rows"], **options: Any) -> Any:
    """A fitted copy of the model. If it refuses the classes, as XGBoost does, they are numbered from 0."""
    try:
        return unfitted(model).fit(X, y, **options)
    except ValueError:
        classes, codes = np.unique(y, return_inverse=True)
        if np.array_equal(classes, np.arange(len(classes))) or _names_classes(model):
            raise
    return _Renumbered(unfitted(model).fit(X, codes, **options), classes)


def _names_classes(model: Any) -> bool:
    """Whether the model has weights by class, which would go to the wrong classes if those were renumbered."""
    options = model.get_params().items()
    return any(name.endswith("class_weight") and isinstance(value, Mapping) for name, value in options)


class _Renumbered:
    """A model that was fitted on the classes' numbers, and predicts the classes themselves."""

    def __init__(self, model: Any, classes: Shaped[np.ndarray, " classes"]) -> None:
        self._model, self.classes_ = model, classes

    def __getattr__(self, name: str) -> Any:
        # Copying and unpickling look up attributes before ``_model`` is set, which must not recurse.
        return getattr(vars(self).get("_model"), name)

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def predict(self, X: Any) -> Shaped[np.ndarray, " queries"]:
        return self.classes_[np.ravel(self._model.predict(X)).astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return np.average(self.predict(X) == np.asarray(y), weights=sample_weight)
