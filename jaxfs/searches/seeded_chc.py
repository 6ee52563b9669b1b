"""CHC that starts from a ranking, and leaves it only on evidence: the search behind the default selector."""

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

_FRESH_EVERY = 4  # one in this many rows of a restart owes nothing to the best subset
_MAX_FRESH_GENES = 40  # fresh rows are drawn as if there were no more, since neighbours fail among many
_GENES_PER_THRESHOLD = 8


class SeededPool(NamedTuple):
    """A ``CHCPool``, and the best prefix of the ranking."""

    genes: Bool[Array, "population genes"]
    fitness: Float[Array, " population"]
    threshold: Int[Array, ""]
    anchor: Bool[Array, " genes"]


@dataclass(kw_only=True, eq=False, repr=False)
class SeededCHC(CHC):
    """CHC anchored to the best prefix of a ranking.

    The first generation scores prefixes, and the best becomes the anchor. From then on a subset pays for each
    feature in which it differs from the anchor, which keeps a long search from fitting a small table's noise.
    Restarts keep the best subset's size and favour well-ranked features, but a quarter of their rows are
    drawn afresh, to find features that matter only together. The mating threshold follows the subset's size.
    See ``CHC`` for the other options.

    Args:
        measure: The name of the feature measure that ranks the features. Those that do not score above 0 are
            left out, but for a few that round the shortlist's length up.
        shortlist: How many features stay in the search at most. It is raised to what ``min_features`` needs.
        departure_penalty: Added to the loss for each feature that differs from the anchor. ``None`` lets the
            default selector set it from the number of rows, and is otherwise 0.
        divergence: The largest share of the best subset's features that a restart swaps.
    """

    population: int = 32
    trials: int = 1_500
    divergence: float = 0.5
    size_penalty: float = Relative(0.02)
    measure: Measure = "gates_and_anova"
    shortlist: int = 256
    departure_penalty: float | None = None

    _traced = (*CHC._traced, "departure_penalty")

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

    def work(self, space: Space) -> Workload:
        return Workload(self.trials, min(typical_size(space), SMALL_SIZE))

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        if ranking is None:
            raise ValueError(f"SeededCHC needs each feature's {self.measure} as its prior.")
        n_promising, n_allowed = (
            max(1, len(np.unique(space.gene_of[space.free & (ranking > bar)]))) for bar in (0, -np.inf)
        )
        step = 2 ** max(0, n_promising.bit_length() - 2)  # few lengths, so that folds share a compilation
        return space.shortlist(ranking, min(round_up(n_promising, step), n_allowed, self.shortlist))

    def _first_genes(self, key: PRNGKeyArray, space: Space) -> Bool[Array, "population genes"]:
        """Prefixes of the ranking. ``space`` must come from ``limit``."""
        spaced = np.geomspace(space.min_genes + 1, space.max_genes + 1, self.population)
        prefixes = _ranks(space)[None] < spaced.round().astype(np.int32)[:, None] - 1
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
        appeal = jnp.where(best, 0, 1 / (_ranks(space).astype(jnp.float32) + size))
        chances = jnp.where(best, 1, size * appeal / jnp.maximum(appeal.sum(), 1e-9))
        fresh = jnp.arange(self.population)[:, None] % _FRESH_EVERY == _FRESH_EVERY - 1
        density = shares * min(1, _MAX_FRESH_GENES / n_genes)
        return jnp.where(fresh, draws < density, best[None] ^ (draws < shares * chances[None]))

    def _surcharges(self, state: State[Any], proposal: Proposal) -> Float[Array, " population"]:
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
        # The prefixes were scored without an anchor, so a restart at once replaces all but the best.
        threshold = jnp.where(first, -1, threshold)
        anchor = jnp.where(first, best, state.pool.anchor)
        return SeededPool(pool.genes, pool.fitness, threshold, anchor), stop


def _ranks(space: Space) -> Int[Array, " genes"]:
    if space.ranks is None:
        raise ValueError("SeededCHC searches a shortlist: pass it search.limit(space, prior).")
    return jnp.asarray(space.ranks)
