"""CHC that starts from a ranking, and departs from it only for a clear gain."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxfs._utils.arrays import LOSS_STEP, round_up
from jaxfs._utils.options import check_count, check_number
from jaxfs._utils.placement import Workload
from jaxfs.searches.base import SMALL_SIZE, Measure, Relative, typical_size
from jaxfs.searches.chc import CHC, CHCPool
from jaxfs.searches.genetic import Proposal, State
from jaxfs.searches.space import Space

_FRESH_EVERY = 4  # In a restart, one row in this many is drawn afresh instead of from the best subset.
# Fresh rows are sized as if there were at most this many genes, as neighbours predict badly from more.
_MAX_FRESH_GENES = 40
_GENES_PER_THRESHOLD = 8


class SeededPool(NamedTuple):
    """The fields of ``CHCPool``, and the anchor, which is the best prefix of the ranking."""

    genes: Bool[Array, "population genes"]
    fitness: Float[Array, " population"]
    threshold: Int[Array, ""]
    anchor: Bool[Array, " genes"]


@dataclass(kw_only=True, eq=False, repr=False)
class SeededCHC(CHC):
    """CHC that starts from the top of a ranking, and departs from it only for a clear gain.

    The default selector uses it under constraints, and with ``model="neighbours"``. Its first generation scores
    prefixes of the ranking, which are its top ``k`` features for several ``k``. The best prefix becomes the
    *anchor*. From then on a subset is penalised for each feature in which it differs from the anchor, which keeps
    a long search from fitting the noise of a small table.

    Restarts keep about the best subset's size and favour well-ranked features. A quarter of their subsets are
    drawn afresh instead, to find features that matter only together. After a restart, the mating threshold is
    set from the size of the best subset.

    It also takes the options of ``CHC``.

    Args:
        measure: The ``Ranking`` function, or its name, that orders the features. Those that do not score above
            0 are left out, except for a few that round up the length of the shortlist.
        shortlist: How many features are searched at most. It is raised if ``min_features`` needs more.
        departure_penalty: What is added to the loss for each feature that differs from the anchor. With
            ``None``, the default selector sets it from the number of rows, and otherwise it is 0.
        first_size: The length of a prefix that the first generation must hold. The default selector sets it.
        population: How many subsets are kept.
        trials: How many subsets are scored.
        divergence: The largest share of the best subset's features that a restart is expected to swap.
        size_penalty: This times the share of the features that a subset keeps is added to its loss.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> search = jaxfs.SeededCHC(measure="info_gain", departure_penalty=0.01, trials=100)
        >>> jaxfs.FeatureSelector(search, "cfs", random_state=0).fit(X, y).get_support(indices=True)
        array([2, 3])
    """

    population: int = 32
    trials: int = 1_500
    divergence: float = 0.5
    size_penalty: float = Relative(0.02)
    measure: Measure = "gates_and_anova"
    shortlist: int = 256
    departure_penalty: float | None = None
    first_size: int | None = None

    _traced = (*CHC._traced, "departure_penalty", "first_size")

    @property
    def score_options(self) -> tuple[str, ...]:
        return *super().score_options, "departure_penalty"

    def check(self, space: Space) -> None:
        super().check(space)
        if self.measure is None:
            raise ValueError("SeededCHC needs a measure, such as 'gates'. Without one, use CHC.")
        check_count("shortlist", self.shortlist, 1)
        if self.departure_penalty is not None:
            check_number("departure_penalty", self.departure_penalty, 0)
        if self.first_size is not None:
            check_count("first_size", self.first_size, 0)

    def work(self, space: Space) -> Workload:
        return Workload(self.trials, min(typical_size(space), SMALL_SIZE))

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        if ranking is None:
            raise ValueError(f"SeededCHC needs each feature's {self.measure} as its ranking.")
        n_promising, n_allowed = (
            max(1, len(np.unique(space.gene_of[space.free & (ranking > bar)]))) for bar in (0, -np.inf)
        )
        # Round up to one of a few lengths, so that folds can share compiled code.
        step = 2 ** max(0, n_promising.bit_length() - 2)
        return space.shortlist(ranking, min(round_up(n_promising, step), n_allowed, self.shortlist))

    def _first_genes(self, key: PRNGKeyArray, space: Space) -> Bool[Array, "population genes"]:
        """Prefixes of the ranking. ``space`` must come from ``limit``."""
        spaced = np.geomspace(space.min_genes + 1, space.max_genes + 1, self.population)
        sizes = jnp.asarray(spaced.round().astype(np.int32) - 1)
        if self.first_size is not None:
            sizes = jnp.roll(sizes, 1).at[0].set(jnp.clip(self.first_size, space.min_genes, space.max_genes))
        prefixes = _ranks(space)[None] < sizes[:, None]
        return prefixes if space.knapsack is None else space.repair(key, prefixes)

    def _start(self, genes: Bool[Array, "population genes"], space: Space) -> Any:
        return SeededPool(*super()._start(genes, space), anchor=genes[0])

    def _restart(
        self, key: PRNGKeyArray, pool: Any, flips: Bool[Array, "population genes"], space: Space
    ) -> Bool[Array, "population genes"]:
        best, n_genes = pool.genes[0], space.n_genes
        draws = jax.random.uniform(key, (self.population, n_genes + 1), jnp.float32)
        shares, draws = self.divergence * (0.2 + 0.8 * draws[:, :1]), draws[:, 1:]
        size = jnp.maximum(best.sum(dtype=jnp.float32), 2)
        weights = jnp.where(best, 0, 1 / (_ranks(space).astype(jnp.float32) + size))
        chances = jnp.where(best, 1, size * weights / jnp.maximum(weights.sum(), 1e-9))
        fresh = jnp.arange(self.population)[:, None] % _FRESH_EVERY == _FRESH_EVERY - 1
        density = shares * min(1, _MAX_FRESH_GENES / n_genes)
        return jnp.where(fresh, draws < density, best[None] ^ (draws < shares * chances[None]))

    def _extra_penalties(self, state: State[Any], proposal: Proposal) -> Float[Array, " population"]:
        penalty = 0.0 if self.departure_penalty is None else self.departure_penalty
        departures = (proposal.genes ^ state.pool.anchor[None]).sum(axis=1, dtype=jnp.float32)
        anchored = jnp.greater(state.standing.generations, 0)
        return jnp.where(anchored, departures * jnp.round(penalty / LOSS_STEP) * LOSS_STEP, 0)

    def _survive(
        self,
        state: State[Any],
        proposal: Proposal,
        fitness: Float[Array, " population"],
        trials: Int[Array, ""],
    ) -> tuple[Any, Int[Array, ""]]:
        pool: CHCPool
        pool, stop = super()._survive(state, proposal, fitness, trials)
        first, best = jnp.equal(state.standing.generations, 0), pool.genes[0]
        fresh_threshold = jnp.maximum(best.sum(dtype=jnp.int32) // _GENES_PER_THRESHOLD, 1)
        threshold = jnp.where(
            state.pool.threshold < 0,
            fresh_threshold if self.threshold is None else self.threshold,
            pool.threshold,
        )
        # The prefixes were scored without the departure penalty, so restart at once and keep only the best.
        threshold = jnp.where(first, -1, threshold)
        anchor = jnp.where(first, best, state.pool.anchor)
        return SeededPool(pool.genes, pool.fitness, threshold, anchor), stop


def _ranks(space: Space) -> Int[Array, " genes"]:
    if space.ranks is None:
        raise ValueError("SeededCHC searches a shortlist: pass it search.limit(space, ranking).")
    return jnp.asarray(space.ranks)
