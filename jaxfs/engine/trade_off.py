"""The best subsets that a search saw, from the smallest or cheapest up."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, UInt8

from jaxfs._utils.options import check_choice

_DIGITS = 12  # Costs are rounded to this many significant digits, so that 0.1 + 0.2 is the point 0.3.
_MAX_LISTED = 20


@dataclass(frozen=True, eq=False)
class TradeOff:
    """One subset for each size, or for each cost if there are costs.

    Attributes:
        points: The sizes or costs, ascending.
        selected: The index of the search's answer among the points.
    """

    points: pd.Index
    packed_masks: UInt8[np.ndarray, "points bytes"]
    scores: Float[np.ndarray, " points"]
    standard_errors: Float[np.ndarray, " points"]
    selected: int

    @classmethod
    def of(
        cls,
        masks: Bool[np.ndarray, "subsets features"],
        scores: Float[np.ndarray, " subsets"],
        standard_errors: Float[np.ndarray, " subsets"],
        costs: Float[np.ndarray, " features"] | None,
    ) -> Self:
        """Keep the first subset of each size or cost. The very first must be the search's answer."""
        totals = (
            masks.sum(axis=1) if costs is None else [float(f"{cost:.{_DIGITS}g}") for cost in masks @ costs]
        )
        points, kept = np.unique(totals, return_index=True)
        index = pd.Index(points, name="size" if costs is None else "cost")
        return cls(
            index, np.packbits(masks[kept], axis=1), scores[kept], standard_errors[kept], int(kept.argmin())
        )

    @property
    def smallest(self) -> int:
        """The index of the first subset within one standard error of the best score."""
        best = self.scores.argmax()
        return int(np.argmax(self.scores >= self.scores[best] - np.nan_to_num(self.standard_errors[best])))

    def mask(self, point: float | str, n_features: int) -> Bool[np.ndarray, " features"]:
        """The subset at a size or cost, or the one marked ``"smallest"`` or ``"selected"``."""
        if not isinstance(point, Real):
            check_choice("point", point, ("smallest", "selected"))
            place = self.smallest if point == "smallest" else self.selected
        elif (found := np.isclose(self.points, float(point), rtol=1e-9, atol=0)).any():
            place = int(found.argmax())
        else:
            nearest = self.points[np.sort(np.argsort(abs(self.points - point))[:_MAX_LISTED])]
            raise ValueError(
                f"The search saw no subset of {self.points.name} {point}. "
                f"The nearest are {', '.join(f'{each:.{_DIGITS}g}' for each in nearest)}."
            )
        return np.unpackbits(self.packed_masks[place], count=n_features).astype(bool)

    def subsets(self) -> list[Int[np.ndarray, " size"]]:
        """The indices of each subset's features. One mask is unpacked at a time, since a table may be very wide."""
        return [np.flatnonzero(np.unpackbits(mask)) for mask in self.packed_masks]

    def table(self, labels: Sequence[Hashable]) -> pd.DataFrame:
        names, places = np.fromiter(labels, object), np.arange(len(self.points))
        subsets = self.subsets()
        columns = {
            **({} if self.points.name == "size" else {"size": list(map(len, subsets))}),
            "score": self.scores,
            "standard_error": self.standard_errors,
            "selected": places == self.selected,
            "smallest": places == self.smallest,
            "features": [names[subset].tolist() for subset in subsets],
        }
        return pd.DataFrame(columns, self.points)
