"""Turns a selector's constraints into the ``Space`` of subsets that a search may propose."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.searches.space import Space
from jaxfs.selection.columns import aligned, each_index, feature_indices, is_listing


@dataclass(frozen=True)
class Constraints:
    """A selector's constraints, with every column given by its position."""

    n_features: int
    min_features: int
    max_features: int | None
    include: list[int]
    exclude: list[int]
    groups: Int[np.ndarray, " features"] | None
    costs: Float[np.ndarray, " features"] | None
    max_cost: float | None
    cost_penalty: float

    @classmethod
    def of(cls, selector: Any, labels: pd.Index) -> Self:
        """Read a ``FeatureSelector``'s options, for a table with these column labels."""
        return cls(
            len(labels),
            selector.min_features,
            selector.max_features,
            feature_indices("include", selector.include, labels),
            feature_indices("exclude", selector.exclude, labels),
            _group_codes(selector.feature_groups, labels),
            _costs(selector.costs, labels),
            selector.max_cost,
            selector.cost_penalty,
        )

    def space(self, set_aside: Iterable[int] = ()) -> Space:
        """The subsets that the constraints allow, without the columns that are set aside."""
        options: dict[str, Any] = vars(self) | {"exclude": [*self.exclude, *set_aside]}
        return Space.of(**options)


def _group_codes(groups: Any, labels: pd.Index) -> Int[np.ndarray, " features"] | None:
    if groups is None:
        return None
    groups, codes = aligned(groups, labels), np.full(len(labels), -1)
    entries = (
        list(groups.values() if isinstance(groups, Mapping) else groups) if is_listing(groups) else [groups]
    )
    if all(map(is_listing, entries)):
        entries = [list(group) for group in entries]
        members = each_index("feature_groups", (each for group in entries for each in group), labels)
        owners = (code for code, group in enumerate(entries) for _ in group)
        for code, indices in zip(owners, members, strict=True):
            if codes[indices[0]] not in (-1, code):
                raise ValueError(
                    f"{labels.tolist()[indices[0]]!r} is in two feature_groups. Join them into one."
                )
            codes[indices] = code
    elif len(entries) == len(labels) and not (isinstance(groups, Mapping) or any(map(is_listing, entries))):
        codes = pd.factorize(pd.Series(entries, dtype=object))[0]
    else:
        raise ValueError(
            "feature_groups must hold lists of features, such as [['a', 'b'], ['c', 'd']], "
            f"or one label for each of the {len(labels)} features."
        )
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(labels)), codes)


def _costs(costs: Any, labels: pd.Index) -> Float[np.ndarray, " features"] | None:
    if costs is None:
        return None
    named = isinstance(costs, Mapping | pd.Series)
    try:
        values = np.array(list(dict(costs).values()) if named else costs, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be numbers: {error}") from error
    if not named:
        return values
    by_feature = np.zeros(len(labels))
    for indices, cost in zip(each_index("costs", dict(costs), labels), values, strict=True):
        by_feature[indices] = cost
    return by_feature
