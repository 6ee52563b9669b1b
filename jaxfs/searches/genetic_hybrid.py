"""The genetic hybrid of filter and wrapper that Kalpana, Saravanan and Vivekanandan (2011) call for."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxfs._utils.options import check_count
from jaxfs.searches.base import Measure, Relative
from jaxfs.searches.chc import CHC
from jaxfs.searches.space import Space

_SHORTLIST_LIMITS = 10, 64


@dataclass(kw_only=True, eq=False, repr=False)
class GeneticHybrid(CHC):
    """CHC on a shortlist of the best-ranked features, with a preference for small subsets.

    A ranking picks the shortlist and guides the first population. Up to half of that population are prefixes of
    the ranking: its top ``k`` features, for several ``k``. In the rest, a better-ranked feature is likelier to
    be present. The search cannot find a feature that misses the shortlist, so try ``measure="relieff"`` where
    features matter only together.

    It also takes the options of ``CHC``.

    Args:
        measure: What orders the features, in any form that ``Ranker`` takes but ``None``.
        shortlist: How many of the best features are searched. ``None`` means half of them, but at least 10 and
            at most 64. It is raised if ``min_features`` needs more.
        trials: How many subsets are scored.
        size_penalty: This times the share of the features that a subset keeps is added to its loss.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> search = jaxfs.GeneticHybrid(shortlist=3, population=10, trials=50)
        >>> jaxfs.FeatureSelector(search, "cfs", random_state=0).fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        B. Kalpana, V. Saravanan and K. Vivekanandan, "A review of feature selection models for
        classification", Elixir, 2011. It calls for such a hybrid, but gives no algorithm.
    """

    measure: Measure = "symmetrical_uncertainty"
    shortlist: int | None = None
    trials: int = 5_000
    size_penalty: float = Relative(0.02)

    def check(self, space: Space) -> None:
        super().check(space)
        if self.measure is None:
            raise ValueError("GeneticHybrid needs a measure, such as 'info_gain'. Without one, use CHC.")
        if self.shortlist is not None:
            check_count("shortlist", self.shortlist, 1)

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        if ranking is None:
            raise ValueError(f"GeneticHybrid needs each feature's {self.measure} as its ranking.")
        return space.shortlist(
            ranking, self.shortlist or int(np.clip(space.n_genes // 2, *_SHORTLIST_LIMITS))
        )

    def _first_genes(self, key: PRNGKeyArray, space: Space) -> Bool[Array, "population genes"]:
        """A population that follows the ranking. ``space`` must come from ``limit``."""
        if space.ranks is None:
            raise ValueError("GeneticHybrid searches a shortlist: pass it search.limit(space, ranking).")
        draw_key, repair_key = jax.random.split(key)
        ranks = jnp.asarray(space.ranks)[None]
        spaced = np.geomspace(space.min_genes + 1, space.max_genes + 1, self.population // 2)
        sizes = np.unique(spaced.round().astype(np.int32) - 1)
        shape = self.population - len(sizes), space.n_genes
        drawn = jax.random.randint(draw_key, shape, 0, space.n_genes + 1, jnp.int32) > ranks
        prefixes = ranks < sizes[:, None]
        prefixes = prefixes if space.knapsack is None else space.repair(repair_key, prefixes)
        return jnp.concatenate([prefixes, space.repair(repair_key, drawn)])
