"""Finds the columns that users name in options, by label or by position."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool
from pandas.api.types import is_hashable, is_number

from jaxfs._utils.options import check_choice, check_count


def feature_indices(option: str, features: Any, labels: pd.Index) -> list[int]:
    """The columns meant by a label, a position or a list of either."""
    if features is None:
        return []
    if isinstance(features, Iterator):
        raise ValueError(f"{option} is read more than once, so it must be a list, not {features!r}.")
    listed = [features] if _is_one(features, labels) else features
    return [index for indices in each_index(option, listed, labels) for index in indices]


def recorded_columns(selector: Any, search: Any, labels: pd.Index) -> dict[str, Any]:
    """The options that name columns, in a form that names the same columns after a round trip through JSON.

    A label's text names its column, so it stands in for each key, and for each label that JSON would change.
    """
    named = {option: getattr(selector, option) for option in ("include", "exclude", "keep")}
    named["start"] = getattr(search, "start", None)
    recorded = {option: _as_recorded(option, features, labels) for option, features in named.items()}
    groups, costs = aligned(selector.feature_groups, labels), selector.costs
    if is_listing(groups):
        members = {
            name: _as_recorded("feature_groups", list(group), labels)
            for name, group in (groups.items() if isinstance(groups, Mapping) else enumerate(groups))
            if is_listing(group)
        }
        if not members:  # it names each feature's group
            groups = [str(name) if isinstance(name, pd.Period | pd.Interval) else name for name in groups]
        else:
            groups = members if isinstance(groups, Mapping) else list(members.values())
    if isinstance(costs, Mapping | pd.Series):
        listed, given = labels.tolist(), dict(costs)
        places = zip(each_index("costs", given, labels), given.values(), strict=True)
        costs = {str(listed[index]): cost for indices, cost in places for index in indices}
    return recorded | {"feature_groups": groups, "costs": costs}


def _as_recorded(option: str, features: Any, labels: pd.Index) -> Any:
    if features is None or _survives_json(features):
        return features
    listed = [features] if _is_one(features, labels) else list(features)
    if all(map(_survives_json, listed)):
        return sorted(listed, key=str) if isinstance(features, Set) else listed
    texts = [str(label) for label in labels[feature_indices(option, listed, labels)].tolist()]
    return sorted(texts) if isinstance(features, Set) else texts


def _survives_json(label: Any) -> bool:
    return isinstance(label, str | int | np.integer) or (isinstance(label, float) and np.isfinite(label))


def _is_one(features: Any, labels: pd.Index) -> bool:
    return not is_listing(features) or (isinstance(features, tuple) and features in labels.tolist())


def aligned(groups: Any, labels: pd.Index) -> Any:
    """A Series that is indexed by the columns, put in their order."""
    is_indexed = isinstance(groups, pd.Series) and groups.index.is_unique and set(groups.index) == set(labels)
    return groups.reindex(labels) if is_indexed else groups


def kept_columns(keep: Any, labels: pd.Index) -> Bool[np.ndarray, " features"]:
    """The columns that a ``keep`` option names. ``True`` is all of them."""
    if isinstance(keep, bool):
        return np.full(len(labels), keep)
    return np.isin(np.arange(len(labels)), feature_indices("keep", keep, labels))


def excluded_by_all(excludes: Iterable[Any], labels: pd.Index) -> set[int]:
    """The columns that every one of these ``exclude`` options names."""
    return set.intersection(*(set(feature_indices("exclude", each, labels)) for each in excludes))


def names_numeric_labels(selector: Any, labels: pd.Index) -> bool:
    """Whether the options name columns of a table whose labels are numbers other than their positions."""
    options = selector.include, selector.exclude, selector.feature_groups, selector.costs
    return any(each is not None for each in options) and not _takes_positions(labels.tolist())


def _takes_positions(labels: list[Any]) -> bool:
    return labels == list(range(len(labels))) or not any(map(is_number, labels))


def each_index(option: str, features: Iterable[Any], labels: pd.Index) -> Iterable[list[int]]:
    """A whole number is a position, unless the columns are labelled by numbers. Text is a label as printed."""
    places, positions = defaultdict(list), np.arange(len(labels))
    for index, label in enumerate(listed := labels.tolist()):
        places[str(label)].append(index)
    takes_positions = _takes_positions(listed)
    for feature in features:
        if isinstance(feature, str):
            check_choice(f"column in {option}", feature, places)
            yield places[feature]
        elif takes_positions and is_number(feature):
            check_count(f"An index in {option}", feature, -len(labels), len(labels) - 1)
            yield [int(feature) % len(labels)]
        elif is_hashable(feature) and feature in labels:
            yield positions[labels.get_loc(feature)].ravel().tolist()
        else:
            hint = "" if takes_positions else " The columns are labelled by numbers, so a number is a label."
            raise ValueError(f"Unknown column in {option} {feature!r}.{hint}")


def is_listing(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
