"""Fits a selector or a pipeline through its own ``fit``, with the groups and weights in whichever way it takes them."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.feature_selection import RFECV, SequentialFeatureSelector, chi2, f_classif, mutual_info_classif
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.data.splits import DEFAULT_FOLDS, make_validation
from jaxfs.data.targets import CLASSIFICATION, REGRESSION
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.sklearn_compat import fit_any_classes, name_of, unfitted
from jaxfs.evaluators.sklearn_names import aliases_for, renamed
from jaxfs.evaluators.sklearn_pipelines import is_selector, sources_of, support_of
from jaxfs.selection.encoding import Need


def needs_of_other(selector: Any) -> Iterator[Need]:
    """A selector needs classes if it is built on a classifier, or on one of scikit-learn's tests of classes.

    One that is built on a regressor needs nothing, since it is common to select for classes with the lasso.
    """
    name, inner = type(selector).__name__, getattr(selector, "estimator", None)
    if hasattr(inner, "__sklearn_tags__") and is_classifier(inner):
        yield Need("selector", f"{name}'s {name_of(inner)}", (CLASSIFICATION,))
    if getattr(selector, "score_func", None) in (chi2, f_classif, mutual_info_classif):
        yield Need("selector", f"{name}'s {selector.score_func.__name__}", (CLASSIFICATION,))


def fit_steps(
    steps: list[Any], dataset: Dataset, options: dict[str, np.ndarray]
) -> tuple[Bool[np.ndarray, " features"], list[str]]:
    """Fit each step on the output of the one before. Return the columns behind the last output, and any notices.

    Args:
        steps: Clones, since their options may be changed. The last is a selector.
        options: ``groups`` and ``sample_weight``, if the table has them. Only the selectors get them.
    """
    table, fitted = table_for(steps, dataset), []
    notices: list[str] = []
    for step in steps:
        n_inputs = table.shape[1]
        if not is_selector(step):
            table = step.fit_transform(table, dataset.target.as_y())
            fitted.append((step, n_inputs))
            continue
        if isinstance(step, FeatureSelector):
            selector = fit_own(step.set_params(checkpoint=None), table, dataset, options)
            notices += selector.result_.notices
        else:
            selector, own_notices = _fit_other(step, table, dataset, options)
            notices += own_notices
        fitted.append((selector, n_inputs))
        if not len(kept := np.flatnonzero(support_of(selector, n_inputs))):
            return np.zeros(dataset.n_features, bool), notices
        table = table.iloc[:, kept] if isinstance(table, pd.DataFrame) else table[:, kept]
    used = np.ones(table.shape[1], bool)
    for step, n_inputs in reversed(fitted):
        sources = compress(sources_of(step, n_inputs), used)
        used = np.isin(np.arange(n_inputs), list(chain.from_iterable(sources)))
    return used, notices


def table_for(steps: list[Any], dataset: Dataset) -> Any:
    """The table to fit these steps on. A sparse one is made dense, or refused, unless they take sparse input."""
    if not isinstance(dataset, SparseDataset):
        return dataset.frame
    if isinstance(steps[0], FeatureSelector):
        return dataset.sparse_frame()
    takes_sparse = all(
        hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.sparse for step in steps
    )
    if takes_sparse and dataset.is_sparse.all():
        return dataset.values.tocsr()
    return dataset.to_dense(np.arange(dataset.n_features)).frame


def fit_own(
    selector: FeatureSelector, table: Any, dataset: Dataset, options: dict[str, np.ndarray]
) -> FeatureSelector:
    """Fit a clone on a fold, for the task that was decided on the whole target."""
    if dataset.is_regression:
        selector.task, y = REGRESSION, pd.Series(dataset.target.as_y())
    else:
        y = pd.Series(pd.Categorical.from_codes(dataset.labels, dataset.classes))
    selector.fit(table, y, **options)
    return selector


def _fit_other(
    selector: Any, table: Any, dataset: Dataset, options: dict[str, np.ndarray]
) -> tuple[Any, list[str]]:
    """Fit another library's selector, and return it with a notice for each option that it cannot take."""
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
    with config_context(enable_metadata_routing=is_routed):
        fitted = _fit(selector, table, dataset, taken)
    return fitted, [
        f"{type(selector).__name__} takes no {name}, so only the outer folds and the final model heed them."
        for name in options
        if not _takes(selector, name)
    ]


def _fit(selector: Any, table: Any, dataset: Dataset, options: dict[str, np.ndarray]) -> Any:
    def fit(X: Any) -> Any:
        y = dataset.target.as_y()
        return (
            unfitted(selector).fit(X, y, **options)
            if dataset.is_regression
            else fit_any_classes(selector, X, y, **options)
        )

    if not isinstance(table, pd.DataFrame):
        return fit(table)
    # A selector from outside scikit-learn's interface may index the table as an array, which a DataFrame can
    # misread silently. One that wants a DataFrame fails on an array at once.
    if not hasattr(selector, "get_support"):
        with suppress(AttributeError, IndexError, TypeError):
            return fit(table.to_numpy(copy=True))
    return fit(renamed(table, aliases_for(selector, table.columns)))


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
    scorer = get_scorer(selector.scoring or ("accuracy" if is_classifier(selector.estimator) else "r2"))
    if hasattr(scorer, "set_score_request"):
        selector.set_params(scoring=scorer.set_score_request(sample_weight=True))
