"""Correlation-based feature selection (Hall, 1999)."""

import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs._utils.options import check_choice, check_flag
from jaxfs._utils.tiling import BATCH, how_many_fit, slices
from jaxfs.data.targets import TASKS
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.flips import list_flips
from jaxfs.evaluators.redundancy import PAIR_BITS, Redundancy
from jaxfs.rankings.association import Associations
from jaxfs.rankings.correlations import Correlations

_ONE = 2**PAIR_BITS  # Correlations are held as whole multiples of 1 / _ONE, so that their sums are exact.
_NEGLIGIBLE = 1e-6
_BYTES_PER_FLIP = 64  # Each feature in which a mask differs from the parent takes this much temporary memory.


class CFS(Evaluator):
    """Correlation-based feature selection, a filter that favours relevant features that are not redundant.

    Numeric features are first binned by the class. Correlation is then measured by the symmetrical uncertainty
    SU, which is mutual information scaled to lie between 0 and 1. The score, or merit, of k features is
    ``sum(SU(feature, class)) / sqrt(k + 2 * sum(SU(pair)))``. The empty subset scores 0.

    For a numeric target, the absolute value of Pearson's correlation replaces SU, and nothing is binned. Each
    level of a nominal feature then stands for its mean target.

    Args:
        locally_predictive: Whether to add features after the search. The others are taken in order of their
            correlation with the target. Each is added if that is above chance, and at least as high as its
            correlation with every feature chosen so far.
        independent_is_redundant: Whether to count a correlation of 0 between two features as 1, as Weka does.
        missing: ``"spread"`` shares a missing value out among the known values, and ``"separate"`` treats it
            as a value of its own. For a numeric target it has no effect: a missing number takes its column's
            mean, and a missing level is a level of its own.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> selector = jaxfs.FeatureSelector("best_first", jaxfs.CFS()).fit(*load_iris(return_X_y=True))
        >>> selector.get_support(indices=True).tolist()
        [2, 3]

    References:
        M. A. Hall. Correlation-based feature selection for machine learning. PhD thesis, University of
        Waikato, 1999.
    """

    default_cv: ClassVar[str | None] = None

    def __init__(
        self,
        *,
        locally_predictive: bool = True,
        independent_is_redundant: bool = False,
        missing: str = "spread",
    ) -> None:
        self.locally_predictive = locally_predictive
        self.independent_is_redundant = independent_is_redundant
        self.missing = missing

    @property
    def tasks(self) -> tuple[str, ...]:
        return TASKS

    def bind(self, task: Task) -> Objective:
        check_choice("missing", self.missing, ("spread", "separate"))
        for option in ("locally_predictive", "independent_is_redundant"):
            check_flag(option, getattr(self, option))
        if task.dataset.is_regression:
            measured = _Measured.by_pearson(task)
        else:
            measured = _Measured.by_uncertainty(task, self.missing == "separate")
        return _CFSObjective(measured, self.locally_predictive, self.independent_is_redundant)


class _Measured(NamedTuple):
    """A table's correlations, each from 0 to 1.

    Attributes:
        relevance: Each feature's correlation with the target.
        between: Computes the correlations of pairs of features.
        chance: A relevance of this or less may be due to chance.
    """

    relevance: Float[np.ndarray, " features"]
    varies: Bool[np.ndarray, " features"]
    between: Callable[[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]], Float[np.ndarray, " pairs"]]
    chance: float

    @classmethod
    def by_uncertainty(cls, task: Task, missing_is_value: bool) -> Self:
        """The binning already gives a relevance of 0 to most features that are related only by chance."""
        associations = Associations(task.dataset, task.n_threads, missing_is_value)
        with_class = associations.with_class()
        return cls(with_class.symmetrical_uncertainty, with_class.first_entropy > 0, associations.between, 0)

    @classmethod
    def by_pearson(cls, task: Task) -> Self:
        """A feature is above chance if it alone lowers the extended Bayesian information criterion."""
        pearson = Correlations(task.dataset, task.n_threads)
        n_rows = pearson.fits.n_rows
        chance = math.sqrt(-math.expm1(-math.log(n_rows * task.dataset.n_features**2) / n_rows))
        return cls(
            pearson.fits.correlation, pearson.varies, lambda *pairs: abs(pearson.between(*pairs)), chance
        )


class _CFSObjective(Objective):
    """Computes merits from the flips of each mask: the features in which it differs from a parent mask.

    Most features of a wide table have a single bin, and so correlate with nothing. Only the features that vary
    are passed to ``Redundancy``, and the pairs of the others are just counted.
    """

    def __init__(self, measured: _Measured, locally_predictive: bool, independent_is_redundant: bool) -> None:
        self._measured, self._locally_predictive = measured, locally_predictive
        self._if_independent = _ONE if independent_is_redundant else 0
        self._relevance, self._varies = _to_fixed_point(measured.relevance, 0), measured.varies
        self._varying, self._position = np.flatnonzero(self._varies), np.cumsum(self._varies) - 1
        self._redundancy = Redundancy(self._correlate, len(self._varying))
        self._parent = np.zeros_like(self._varies)
        self._batch_size = how_many_fit(_BYTES_PER_FLIP * len(self._varies), BATCH)

    def score(
        self, masks: Bool[np.ndarray, "masks features"], validation: int = 0
    ) -> Float[np.ndarray, " masks"]:
        if len(masks) == 0:
            return np.empty(0)
        self._parent = parent = _common_parent(masks, self._parent)
        batches = slices(len(masks), self._batch_size)
        return np.concatenate([self._merits(masks[batch], parent) for batch in batches])

    def refine(
        self,
        mask: Bool[np.ndarray, " features"],
        allowed: Bool[np.ndarray, " features"],
        limit: int | None = None,
    ) -> list[int]:
        if not self._locally_predictive:
            return []
        ranking = np.argsort(-self._relevance, kind="stable")
        candidates = ranking[(allowed & ~mask & (self._relevance > self._measured.chance * _ONE))[ranking]]
        for feature in np.flatnonzero(mask).tolist():
            candidates = self._not_explained_by(feature, candidates)
        additions: list[int] = []
        while len(candidates) and (limit is None or len(additions) < limit):
            additions.append(int(candidates[0]))
            candidates = self._not_explained_by(candidates[0], candidates[1:])
        return additions

    def _merits(
        self, masks: Bool[np.ndarray, "masks features"], parent: Bool[np.ndarray, " features"]
    ) -> Float[np.ndarray, " masks"]:
        (mask_indices, features), inherited = list_flips(masks, parent), np.flatnonzero(parent)
        signs, varies = np.where(parent[features], -1, 1), self._varies[features]

        def total(terms: np.ndarray) -> np.ndarray:
            """Each mask's sum of a term for each feature."""
            return terms[inherited].sum() + np.bincount(mask_indices, signs * terms[features], len(masks))

        size, n_varying = total(np.ones_like(parent)), total(self._varies)
        flips = mask_indices[varies], self._position[features[varies]]
        pairs = self._redundancy.sums(parent[self._varying], len(masks), flips)
        pairs = pairs + self._if_independent * (size * (size - 1) - n_varying * (n_varying - 1)) / 2
        return total(self._relevance) / _ONE / np.sqrt(np.maximum(size, 1) + 2 * pairs / _ONE)

    def _correlate(
        self, firsts: Int[np.ndarray, " pairs"], seconds: Int[np.ndarray, " pairs"]
    ) -> Int[np.ndarray, " pairs"]:
        correlations = self._measured.between(self._varying[firsts], self._varying[seconds])
        return _to_fixed_point(correlations, self._if_independent)

    def _not_explained_by(
        self, feature: int, candidates: Int[np.ndarray, " before"]
    ) -> Int[np.ndarray, " after"]:
        """The candidates that correlate no more with this feature than with the target."""
        correlations = (
            self._redundancy.between(self._position[feature], self._position[candidates])
            if self._varies[feature]
            else self._if_independent
        )
        return candidates[correlations <= self._relevance[candidates]]


def _to_fixed_point(
    correlations: Float[np.ndarray, " pairs"], if_negligible: int
) -> Int[np.ndarray, " pairs"]:
    return np.where(correlations < _NEGLIGIBLE, if_negligible, np.round(correlations * _ONE)).astype(np.int64)


def _common_parent(
    masks: Bool[np.ndarray, "masks features"], last: Bool[np.ndarray, " features"]
) -> Bool[np.ndarray, " features"]:
    """Guess the mask that a stepwise search changed by a feature or two to make these candidates.

    Each candidate then costs only the correlations of its flips, and not those of all its pairs. Candidates
    differ from their parent in different features, so a majority vote of three of them recovers it. A wrong
    guess costs time, but changes no score.

    Args:
        last: The previous guess. It is kept for a batch too small to vote, if it is nearer than the empty mask.
    """
    if len(masks) < 3:
        return last if np.count_nonzero(masks != last) < np.count_nonzero(masks) else np.zeros_like(last)
    first, middle, final = masks[0], masks[len(masks) // 2], masks[-1]
    return (first & middle) | (final & (first | middle))
