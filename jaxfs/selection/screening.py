"""Screens a table as a selector's options ask, and keeps a named search off what that sets aside."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxfs._utils.options import check_flag
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening, screen
from jaxfs.searches.base import Search
from jaxfs.searches.space import Space
from jaxfs.selection.constraints import feature_indices, make_space
from jaxfs.selection.vetting import blanked


def kept_columns(keep: Any, labels: pd.Index) -> Bool[np.ndarray, " features"]:
    """The columns that a ``keep`` option names. ``True`` is all of them."""
    if isinstance(keep, bool):
        return np.full(len(labels), keep)
    return np.isin(np.arange(len(labels)), feature_indices("keep", keep, labels))


def screen_for(selector: Any, dataset: Dataset, space: Space) -> Screening:
    """Screen the table, unless the selector opts out or an enclosing assessment has screened it already."""
    kept = kept_columns(selector.keep, dataset.frame.columns) | space.included
    if isinstance(selector.screen, Screening):
        return replace(selector.screen, set_aside=selector.screen.set_aside & space.free)
    check_flag("screen", selector.screen)
    start = getattr(selector.search, "start", None)
    if isinstance(start, Iterable) and not isinstance(start, str):
        kept[feature_indices("start", start, dataset.frame.columns)] = True
    return screen(dataset, space.free | space.included, kept) if selector.screen else Screening.blank(dataset)


def narrowed_space(
    selector: Any, search: Search, labels: pd.Index, set_aside: Bool[np.ndarray, " features"]
) -> Space | None:
    """The selector's space without the columns set aside, or ``None`` if its options need some of them."""
    try:
        search.check(space := make_space(selector, labels, np.flatnonzero(set_aside)))
    except ValueError:
        return None
    return space


def without_signal(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> Dataset:
    """The table with these columns made constant, also for the models that read its frame."""
    frame = dataset.frame.copy(deep=False)
    for feature in np.flatnonzero(columns).tolist():
        frame.isetitem(feature, frame.iloc[:, feature].array.take(np.zeros(len(frame), int)))
    return replace(blanked(dataset, ~columns), frame=frame)
