"""Makes a search independent of the scale of a user's scorer.

Searches work on ``1 - score``, and genetic ones round that to float32, which suits only scores of about 1.
So a user's scores, and the options that are in the same units, are divided by a typical score: the *unit*.
"""

import copy
from typing import TypeVar

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.evaluators.base import Objective, WrappedObjective
from jaxfs.searches.base import Relative, Search
from jaxfs.searches.space import Space

_PROBES, _MAX_ROUNDS = 8, 8
# Mathematically equal scores can differ in their last bits, depending on the scale. Rounding to this step
# makes them tie.
_STEP = 2.0**-32

SameSearch = TypeVar("SameSearch", bound=Search)


def find_unit(
    objective: Objective, space: Space, probes: Bool[np.ndarray, "probes features"] | None = None
) -> float:
    """The magnitude of a typical score, or 1 if the objective has no scale of its own.

    It is the lower quartile over a few subsets of all sizes, since a scorer may give huge penalties to some.

    Args:
        probes: The subsets to use, if the objective can score only some.
    """
    if not objective.has_own_scale:
        return 1.0
    rng, sizes = np.random.default_rng(0), np.geomspace(1, space.max_genes or 1, _PROBES).round()
    for _ in range(_MAX_ROUNDS):
        genes = np.stack([space.repaired(rng, rng.permutation(space.n_genes) < size) for size in sizes])
        magnitudes = abs(objective.score(space.expand(genes) if probes is None else probes))
        if len(usable := magnitudes[(magnitudes > 0) & (magnitudes < np.inf)]):
            return float(np.quantile(usable, 0.25, method="lower"))
    return 1.0


def objective_in_units(objective: Objective, unit: float) -> Objective:
    """The objective, with its scores as multiples of the unit."""
    return _ScaledObjective(objective, unit) if objective.has_own_scale else objective


def search_in_units(search: SameSearch, unit: float) -> SameSearch:
    """A copy of the search, with its ``score_options`` as multiples of the unit."""
    search = copy.copy(search)
    for name in search.score_options:
        if (value := getattr(search, name)) is not None and not isinstance(value, Relative):
            setattr(search, name, float(_in_units(np.float64(value), unit)))
    return search


class _ScaledObjective(WrappedObjective):
    def __init__(self, objective: Objective, unit: float) -> None:
        super().__init__(objective)
        self._unit = unit

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        return _in_units(self._objective.score(masks, validation), self._unit)


def _in_units(scores: Float[np.ndarray | np.float64, "*shape"], unit: float) -> Float[np.ndarray, "*shape"]:
    return np.asarray(np.round(scores / unit / _STEP) * _STEP)
