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
    """CHC over a filter's shortlist, started from the filter's ranking, and preferring fewer features.

    Up to half of the first population are prefixes of the ranking. In the rest, a feature's chance falls
    with its rank. See ``CHC`` for the other options.

    Args:
        measure: The name of the feature measure that ranks the features.
        shortlist: How many of the best features stay in the search. ``None`` is half of them, but from 10
            to 64. It is raised to what ``min_features`` needs.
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
            raise ValueError(f"GeneticHybrid needs each feature's {self.measure} as its prior.")
        return space.shortlist(
            ranking, self.shortlist or int(np.clip(space.n_genes // 2, *_SHORTLIST_LIMITS))
        )

    def _first_genes(self, key: PRNGKeyArray, space: Space) -> Bool[Array, "population genes"]:
        """A population that follows the ranking. ``space`` must come from ``limit``."""
        if space.ranks is None:
            raise ValueError("GeneticHybrid searches a shortlist: pass it search.limit(space, prior).")
        draw_key, repair_key = jax.random.split(key)
        ranks = jnp.asarray(space.ranks)[None]
        spaced = np.geomspace(space.min_genes + 1, space.max_genes + 1, self.population // 2)
        sizes = np.unique(spaced.round().astype(np.int32) - 1)
        shape = self.population - len(sizes), space.n_genes
        drawn = jax.random.randint(draw_key, shape, 0, space.n_genes + 1, jnp.int32) > ranks
        prefixes = ranks < sizes[:, None]
        prefixes = prefixes if space.knapsack is None else space.repair(repair_key, prefixes)
        return jnp.concatenate([prefixes, space.repair(repair_key, drawn)])
