"""Fits another library's selector, and gives it the groups and weights in whichever way it takes them."""

import inspect
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Bool
from sklearn import config_context, get_config
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.metrics import get_scorer
from sklearn.utils.validation import has_fit_parameter

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import DEFAULT_FOLDS, make_validation
from jaxfs.evaluators.sklearn_compat import fit_any_classes
from jaxfs.evaluators.sklearn_names import aliases_for, renamed


def fit_other(
    selector: Any, dataset: Dataset, options: dict[str, np.ndarray]
) -> tuple[Bool[np.ndarray, " features"], list[str]]:
    """Fit the selector, and return its subset with a notice for each option that it cannot take.

    Args:
        selector: A clone, since its options may be changed.
        options: ``groups`` and ``sample_weight``, if the table has them.
    """
    options, parameters = dict(options), selector.get_params(deep=False)
    if "cv" in parameters and dataset.blocks is not None:
        selector.set_params(cv=_splits(parameters["cv"], dataset))
        if not has_fit_parameter(selector, "groups"):
            options.pop("groups", None)
    taken = {name: value for name, value in options.items() if _takes(selector, name)}
    # RFECV and SequentialFeatureSelector pass weights on only by metadata routing, so it is switched on for them.
    # If the user has switched it on already, the user's own requests are left as they are.
    is_routed = get_config()["enable_metadata_routing"]
    if not is_routed and "sample_weight" in taken and isinstance(selector, RFECV | SequentialFeatureSelector):
        is_routed = True
        taken.pop("groups", None)
        with config_context(enable_metadata_routing=True):
            _request_weights(selector)
    frame = renamed(dataset.frame, aliases_for(selector, dataset.frame.columns))
    with config_context(enable_metadata_routing=is_routed):
        fitted = fit_any_classes(selector, frame, dataset.target.as_y(), **taken)
    return np.asarray(fitted.get_support()), [
        f"{type(selector).__name__} takes no {name}, so only the outer folds and the final model heed them."
        for name in options
        if not _takes(selector, name)
    ]


def _splits(cv: Any, dataset: Dataset) -> list[Any]:
    """The selector's own folds, with no group or related rows on both sides of one."""
    if cv is None or isinstance(cv, Integral):
        cv = DEFAULT_FOLDS if cv is None else cv
    elif hasattr(cv, "get_metadata_routing") and not cv.get_metadata_routing().consumes("split", ["groups"]):
        dataset = replace(dataset, groups=None, related=dataset.blocks)
    validation = make_validation(cv, dataset)
    return [fit for fold in validation.folds for fit, _ in validation.fits(fold)]


def _takes(model: Any, name: str) -> bool:
    """Whether ``fit`` accepts this option.

    If it has only ``**kwargs``, that depends on the inner model to which they are passed.
    """
    if has_fit_parameter(model, name):
        return True
    if not any(each.kind is each.VAR_KEYWORD for each in inspect.signature(model.fit).parameters.values()):
        return False
    if get_config()["enable_metadata_routing"] and type(model).__module__.startswith("sklearn."):
        return bool(model.get_metadata_routing().consumes("fit", [name]))
    inner = getattr(model, "estimator", None)
    return inner is None or has_fit_parameter(inner, name)


def _request_weights(selector: RFECV | SequentialFeatureSelector) -> None:
    selector.estimator.set_fit_request(sample_weight=True)
    scorer = get_scorer(selector.scoring or "accuracy")
    if hasattr(scorer, "set_score_request"):
        selector.set_params(scoring=scorer.set_score_request(sample_weight=True))
