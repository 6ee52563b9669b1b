"""What trees and a linear model would lose without each gene, beyond what chance would explain."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import softmax

from jaxfs.boosting.booster import Booster
from jaxfs.boosting.layout import Settings, Trees
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.linear.tuned import Downdates, RidgeFit
from jaxfs.searches.space import Space

Importances = Float[np.ndarray, " genes"]
Outputs = Float[np.ndarray, "queries outputs"]

_MEMORY = 0.5  # The trees' importances are noisy, so the earlier fits keep this share of them.
_BELOW_CHANCE = 0.02  # Importance that chance would explain counts for this much, which keeps its order.


class TreeGains:
    """One fold's boosted trees.

    Attributes:
        shares: Each gene's share of the gain of their splits, as a moving average over the fits.
    """

    def __init__(
        self,
        train: Dataset,
        queries: Float[np.ndarray, "queries features"],
        space: Space,
        settings: Settings,
        n_threads: int,
    ) -> None:
        self._booster, self._space = Booster(train, queries, settings, n_threads), space
        self._is_regression, self.shares = train.is_regression, np.zeros(space.n_genes)
        # Most words are too rare to fill a leaf. Leaving them out changes no tree, and saves most of the time.
        self._can_split = (
            np.count_nonzero(train.values, axis=0) * train.weights.max() >= settings.min_leaf_rows
        )

    def fit(self, mask: Bool[np.ndarray, " features"]) -> Outputs:
        """Fit one subset, and return each query's number or its probability of each class."""
        (trees, scores), link = self._booster.fit(mask & self._can_split), self._booster.link
        gains = self._space.totals(_gains_above_chance(trees, len(mask)))
        memory = _MEMORY if self.shares.any() else 0
        self.shares = memory * self.shares + (1 - memory) * gains / (gains.sum() or 1)
        return link.numbers(scores).T if self._is_regression else softmax(link.logits(scores)[0], axis=1)


class LinearCosts:
    """What dropping each gene would cost a linear model, as other genes are dropped.

    The cost of a gene with several columns takes a solve. So it is brought up to date only when the gene is
    about to be dropped.
    """

    def __init__(self, fit: RidgeFit, genes: Int[np.ndarray, " columns"], n_genes: int, noise: float) -> None:
        self._downdates, self._genes, self._n_genes = Downdates(fit), genes, n_genes
        widths = np.bincount(genes, minlength=n_genes)[:n_genes]
        # By Mallows's Cp, a column earns its place only if it explains twice what noise would.
        self._chance = 2 * noise * np.maximum(widths - 1, 1)
        self._is_group, self._is_stale = widths > 1, np.zeros(n_genes, bool)
        self._group_costs = np.zeros(n_genes)
        for gene in np.flatnonzero(self._is_group):
            self._group_costs[gene] = self._downdates.cost(np.flatnonzero(genes == gene))

    def above_chance(self) -> Importances:
        singles = np.bincount(self._genes, self._downdates.single_costs(), self._n_genes)[: self._n_genes]
        return _above(np.where(self._is_group, self._group_costs, singles), self._chance)

    def refresh(self, gene: int) -> bool:
        """Bring a gene's cost up to date, and return whether it was stale."""
        if was_stale := bool(self._is_stale[gene]):
            self._group_costs[gene] = self._downdates.cost(np.flatnonzero(self._genes == gene))
            self._is_stale[gene] = False
        return was_stale

    def drop(self, gene: int) -> None:
        self._downdates.drop(np.flatnonzero(self._genes == gene))
        self._is_stale = self._is_group.copy()


def _gains_above_chance(trees: Trees, n_features: int) -> Float[np.ndarray, " features"]:
    """Each feature's total gain. Most of a tree's splits fit noise, so its median gain is taken for chance."""
    gains = -np.sort(-trees.splits["gain"].astype(float), axis=1)
    chance = np.take_along_axis(gains, np.count_nonzero(gains, axis=1, keepdims=True) // 2, axis=1)
    return np.bincount(
        trees.splits["feature"].ravel(), _above(trees.splits["gain"], chance).ravel(), n_features
    )


def _above(
    values: Float[np.ndarray, "*shape"], chance: Float[np.ndarray, "..."]
) -> Float[np.ndarray, "*shape"]:
    return np.maximum(values - chance, 0) + _BELOW_CHANCE * values
