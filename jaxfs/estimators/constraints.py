"""Reads a selector's constraints, which name features as users do, into a ``Space``."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.options import check_choice, check_count
from jaxfs.searches.space import Space


def make_space(selector: Any, names: Sequence[str]) -> Space:
    """The subsets of these columns that a ``FeatureSelector``'s options allow."""
    return Space.of(
        len(names),
        min_features=selector.min_features,
        max_features=selector.max_features,
        include=feature_indices("include", selector.include, names),
        exclude=feature_indices("exclude", selector.exclude, names),
        groups=_group_codes(selector.feature_groups, names),
        costs=_costs(selector.costs, names),
        max_cost=selector.max_cost,
        cost_penalty=selector.cost_penalty,
    )


def feature_indices(option: str, features: Any, names: Sequence[str]) -> list[int]:
    """The columns meant by a name, an index or a list of either."""
    if features is None:
        return []
    listed = features if _is_listing(features) else [features]
    return [index for indices in _each_index(option, listed, names) for index in indices]


def _each_index(option: str, features: Iterable[Any], names: Sequence[str]) -> Iterable[list[int]]:
    places = defaultdict(list)
    for index, name in enumerate(names):
        places[name].append(index)
    for feature in features:
        if isinstance(feature, str):
            check_choice(f"column in {option}", feature, places)
            yield places[feature]
        else:
            check_count(f"An index in {option}", feature, -len(names), len(names) - 1)
            yield [int(feature) % len(names)]


def _is_listing(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _group_codes(groups: Any, names: Sequence[str]) -> Int[np.ndarray, " features"] | None:
    if groups is None:
        return None
    codes = np.full(len(names), -1)
    entries = (
        list(groups.values() if isinstance(groups, Mapping) else groups) if _is_listing(groups) else [groups]
    )
    if all(map(_is_listing, entries)):
        entries = [list(group) for group in entries]
        members = _each_index("feature_groups", (each for group in entries for each in group), names)
        owners = (code for code, group in enumerate(entries) for _ in group)
        for code, indices in zip(owners, members, strict=True):
            if codes[indices[0]] not in (-1, code):
                raise ValueError(f"{names[indices[0]]!r} is in two feature_groups. Join them into one.")
            codes[indices] = code
    elif len(entries) == len(names) and not (isinstance(groups, Mapping) or any(map(_is_listing, entries))):
        codes = pd.factorize(pd.Series(entries, dtype=object))[0]
    else:
        raise ValueError(
            "feature_groups must hold lists of features, such as [['a', 'b'], ['c', 'd']], "
            f"or one label for each of the {len(names)} features."
        )
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(names)), codes)


def _costs(costs: Any, names: Sequence[str]) -> Float[np.ndarray, " features"] | None:
    if costs is None:
        return None
    named = isinstance(costs, Mapping | pd.Series)
    try:
        values = np.array(list(dict(costs).values()) if named else costs, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be numbers: {error}") from error
    if not named:
        return values
    by_feature = np.zeros(len(names))
    for indices, cost in zip(_each_index("costs", dict(costs), names), values, strict=True):
        by_feature[indices] = cost
    return by_feature
