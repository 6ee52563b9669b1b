"""Ranks the features by a ``measure``: a name, a function, a scikit-learn model, or scores that the user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.sklearn_model import fitted_importances
from jaxfs.rankings.registry import COMPETITIVE, get_ranking, is_model, rank
from jaxfs.selection.cleaning import blanked
from jaxfs.selection.columns import each_index, is_listing


def check_measure(measure: Any, labels: pd.Index) -> None:
    """Refuse an unknown name, or scores that do not fit the columns."""
    if isinstance(measure, type) and hasattr(measure, "fit"):
        raise ValueError(f"measure must be an instance of a model, not the class {measure.__name__}.")
    if given_scores(measure, labels) is None and not is_model(measure):
        get_ranking(measure)


def rank_usable(
    measure: Any, dataset: Dataset, usable: Bool[np.ndarray, " features"], n_threads: int
) -> Float[np.ndarray, " features"]:
    """Each feature's score, where minus infinity stands for NaN.

    Args:
        usable: The features that may be selected. No other may make one of them look redundant.
    """
    scores = given_scores(measure, dataset.frame.columns)
    if is_model(measure):
        scores = fitted_importances(measure, dataset, usable)
    if scores is not None:
        return np.where(np.isnan(scores), -np.inf, scores)
    competes = isinstance(measure, str) and measure in COMPETITIVE
    return rank(measure, blanked(dataset, usable) if competes else dataset, n_threads)


def given_scores(measure: Any, labels: pd.Index) -> Float[np.ndarray, " features"] | None:
    """The scores in the order of the columns, if ``measure`` holds scores. A column that it omits gets NaN."""
    if is_model(measure) or callable(measure) or not is_listing(measure):
        return None
    is_labelled = isinstance(measure, Mapping | pd.Series)
    try:
        scores = np.array([score for _, score in measure.items()] if is_labelled else measure, float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "measure must be a name, a function, a model, or a number for each feature. A model that a result's "
            f"settings describe must be supplied again. ({error})"
        ) from error
    if not is_labelled:
        if scores.shape != (len(labels),):
            raise ValueError(
                f"measure must hold one score for each of {len(labels)} features, not shape {scores.shape}."
            )
        return scores
    if isinstance(measure, pd.Series) and measure.index.equals(labels):
        return scores
    by_column = np.full(len(labels), np.nan)
    for positions, score in zip(each_index("measure", measure.keys(), labels), scores, strict=True):
        by_column[positions] = score
    return by_column
