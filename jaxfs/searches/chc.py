"""CHC (Eshelman 1991), as Guerra-Salcedo and Whitley use it for feature selection."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxfs._utils.options import check_choice, check_count, check_flag, check_number
from jaxfs.searches.base import Stop
from jaxfs.searches.genetic import GeneticSearch, Proposal, State
from jaxfs.searches.sampling import ascending_order, choose, count_set, permutation, whole_part
from jaxfs.searches.space import Space


class CHCPool(NamedTuple):
    """The population, best first, and the mating threshold. A negative threshold calls for a restart."""

    genes: Bool[Array, "population genes"]
    fitness: Float[Array, " population"]
    threshold: Int[Array, ""]


@dataclass(kw_only=True, eq=False, repr=False)
class CHC(GeneticSearch[CHCPool]):
    """CHC, a genetic algorithm that mates only dissimilar parents, and restarts when it has converged.

    Each generation pairs the population at random. Parents that differ in enough genes swap exactly half of
    those genes, which is called half-uniform crossover (HUX). There is no mutation. The best of the parents and
    children together survive. If no child survives, the mating threshold falls by one. When it falls below zero,
    the population is rebuilt from mutated copies of its best member.

    Below, ``L`` is the number of genes: the features, or groups of features, that the search decides on. The
    first subsets hold about half of them, so on a very wide table set ``max_features`` or use ``GeneticHybrid``.

    Args:
        population: How many subsets are kept.
        trials: How many subsets are scored, counting the first population and restarts. It is never exceeded.
        divergence: The share ``r`` of the genes that a restart flips in each copy, and at least one.
            The threshold then becomes ``r * (1 - r) * L``.
        threshold: The first mating threshold. ``None`` means ``L / 4``. Under tight limits on size or cost,
            thresholds and restarts replace ``L`` by the most genes in which two allowed subsets can differ.
        mating: What must exceed the threshold for parents that differ in ``H`` genes to mate: ``H // 2``
            under ``"half"``, or ``H`` under ``"full"``.
        children_win_ties: Whether a child replaces a parent of equal loss, which postpones restarts.
        size_penalty: This times the share of the features that a subset keeps is added to its loss.
        max_generations: Stop after this many generations, even if trials are left.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.CHC(population=10, trials=100), "cfs", random_state=0)
        >>> selector.fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        L. J. Eshelman, "The CHC adaptive search algorithm: how to have safe search when engaging in
        nontraditional genetic recombination", Foundations of Genetic Algorithms, 1991.

        C. Guerra-Salcedo and D. Whitley, "Genetic search for feature subset selection: a comparison between
        CHC and GENESIS", Genetic Programming 1998.
    """

    population: int = 50
    trials: int = 15_000
    divergence: float = 0.35
    threshold: int | None = None
    mating: str = "half"
    children_win_ties: bool = False
    size_penalty: float = 0.0
    max_generations: int = 1_000_000

    def check(self, space: Space) -> None:
        super().check(space)
        check_number("divergence", self.divergence, 0, 1)
        check_choice("mating", self.mating, ("half", "full"))
        check_flag("children_win_ties", self.children_win_ties)
        if self.threshold is not None:
            check_count("threshold", self.threshold, 0)

    def _start(self, genes: Bool[Array, "population genes"], space: Space) -> CHCPool:
        threshold = space.n_genes // 4 if self.threshold is None else self.threshold
        return CHCPool(genes, jnp.full(self.population, jnp.inf, jnp.float32), jnp.int32(threshold))

    def _breed(self, key: PRNGKeyArray, state: State[CHCPool], space: Space) -> tuple[Proposal, CHCPool]:
        pool, n_pairs, rows = state.pool, self.population // 2, jnp.arange(self.population)
        if space.span < space.n_genes and self.threshold is None:
            # With 3 of 2,000 bits set, a threshold of L / 4 would take 500 generations to let a pair mate.
            pool = pool._replace(threshold=jnp.minimum(pool.threshold, space.span // 4))
        pairing_key, flip_key, repair_key = jax.random.split(key, 3)
        first, restarting = jnp.equal(state.standing.generations, 0), pool.threshold < 0

        parents = pool.genes[permutation(pairing_key, self.population)]
        pair_of = rows % n_pairs
        differing = parents[pair_of] ^ parents[pair_of + n_pairs]
        distances = count_set(differing)
        mates = (distances // 2 if self.mating == "half" else distances) > pool.threshold

        # HUX and a restart both flip an exact number of random genes, so one draw serves either.
        n_restart_flips = max(1, whole_part(self.divergence * space.span))
        n_swaps = jnp.where(mates & (rows < n_pairs) & ~first, distances // 2, 0)
        flips = choose(flip_key, differing | restarting, jnp.where(restarting, n_restart_flips, n_swaps))
        genes = jnp.where(restarting, self._restart(flip_key, pool, flips, space), parents ^ flips[pair_of])
        genes = jnp.where(first, pool.genes, space.repair(repair_key, genes))

        live = first | jnp.where(restarting, rows > 0, mates & (rows < 2 * n_pairs))
        earlier = (live[None] & (rows[None] < rows[:, None])).sum(axis=1, dtype=jnp.int32)
        return Proposal(genes, live & (state.standing.trials + earlier < self.trials)), pool

    def _restart(
        self, key: PRNGKeyArray, pool: CHCPool, flips: Bool[Array, "population genes"], space: Space
    ) -> Bool[Array, "population genes"]:
        """A new population around the best member."""
        return pool.genes[:1] ^ flips

    def _survive(
        self,
        state: State[CHCPool],
        proposal: Proposal,
        fitness: Float[Array, " population"],
        trials: Int[Array, ""],
    ) -> tuple[CHCPool, Int[Array, ""]]:
        pool, rows = state.pool, jnp.arange(self.population)
        first, restarting = jnp.equal(state.standing.generations, 0), pool.threshold < 0
        parents = (
            pool.genes,
            jnp.where(restarting & (rows > 0), jnp.inf, pool.fitness),
            jnp.zeros_like(rows, bool),
        )
        children = proposal.genes, fitness, proposal.live
        sides = (children, parents) if self.children_win_ties else (parents, children)
        genes, fitness, is_child = (jnp.concatenate(both) for both in zip(*sides, strict=True))
        kept = ascending_order(fitness)[: self.population]

        fresh_threshold = whole_part(self.divergence * (1 - self.divergence) * genes.shape[1])
        threshold = jnp.where(first | is_child[kept].any(), pool.threshold, pool.threshold - 1)
        threshold = jnp.where(restarting, fresh_threshold, threshold)
        return CHCPool(genes[kept], fitness[kept], threshold), jnp.int32(Stop.RUNNING)
