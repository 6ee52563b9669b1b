"""GENESIS 5.0 (Grefenstette, 1990), the simple genetic algorithm that Guerra-Salcedo and Whitley compare with CHC."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxfs._utils.arrays import FIXED_POINT_BITS
from jaxfs._utils.options import check_count, check_flag, check_number
from jaxfs.searches.base import Stop
from jaxfs.searches.genetic import GeneticSearch, Proposal, State
from jaxfs.searches.sampling import permutation, ranks, whole_part
from jaxfs.searches.space import Space

_NUDGE = 1e-4  # The worst loss is raised by this share, so that its subset has some chance of offspring.


class GENESISPool(NamedTuple):
    """The population and its counters.

    Attributes:
        worst: The worst fitness of each recent generation, newest first.
        spin: How many generations in a row have scored no subset.
    """

    genes: Bool[Array, "population genes"]
    fitness: Float[Array, " population"]
    worst: Float[Array, " window"]
    spin: Int[Array, ""]


@dataclass(kw_only=True, eq=False, repr=False)
class GENESIS(GeneticSearch[GENESISPool]):
    """GENESIS, the classic genetic algorithm: proportional selection, two-point crossover and mutation.

    Only the subsets that a generation changed are scored. As in the original program, the budget is checked
    after each generation, so a run can overshoot it. A run also often converges and stops well short of it.

    Args:
        population: How many subsets are kept.
        trials: How many subsets are scored, counting repeats.
        crossover_rate: The share of the population that is paired for crossover.
        mutation_rate: The chance that a gene is drawn afresh, which flips it half of the time.
        generation_gap: The share of the population that offspring replace in each generation.
        window: A subset's expected offspring are proportional to how far its loss is below the worst loss of
            this many recent generations. 0 means all generations.
        elitism: Whether each generation keeps the best subset of the one before.
        ranking: Whether expected offspring depend on a subset's rank in the population instead of its loss.
        rank_min: The expected offspring of the worst subset, if ``ranking`` is true.
        evaluate_all: Whether unchanged subsets are also scored and counted as trials.
        max_spin: Stop after this many generations in a row that scored nothing. ``None`` turns this off.
        max_bias: Stop when the bias is above this. The bias is the share of the population that has a gene's
            commoner value, averaged over the genes. ``None`` turns this off.
        report_interval: The bias is checked whenever the number of trials passes a multiple of this.
        size_penalty: This times the share of the features that a subset keeps is added to its loss.
        max_generations: Stop after this many generations, even if trials are left.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.GENESIS(trials=200), "cfs", random_state=0)
        >>> selector.fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        J. J. Grefenstette, "GENESIS: a system for using genetic search procedures", Conference on Intelligent
        Systems and Machines, 1984. The rules and defaults here are those of version 5.0, from 1990.

        C. Guerra-Salcedo and D. Whitley, "Genetic search for feature subset selection: a comparison between
        CHC and GENESIS", Genetic Programming 1998.
    """

    population: int = 50
    trials: int = 15_000
    crossover_rate: float = 0.6
    mutation_rate: float = 0.001
    generation_gap: float = 1.0
    window: int = 5
    elitism: bool = True
    ranking: bool = False
    rank_min: float = 0.75
    evaluate_all: bool = False
    max_spin: int | None = 2
    max_bias: float | None = 0.99
    report_interval: int = 100
    size_penalty: float = 0.0
    max_generations: int = 100_000

    def check(self, space: Space) -> None:
        super().check(space)
        for share in ("crossover_rate", "mutation_rate", "generation_gap", "rank_min"):
            check_number(share, getattr(self, share), 0, 1)
        for flag in ("elitism", "ranking", "evaluate_all"):
            check_flag(flag, getattr(self, flag))
        check_count("window", self.window, 0, 100_000)
        check_count("report_interval", self.report_interval, 1)
        if self.max_spin is not None:
            check_count("max_spin", self.max_spin, 1)
        if self.max_bias is not None:
            check_number("max_bias", self.max_bias, 0.5, 1)

    def _start(self, genes: Bool[Array, "population genes"], space: Space) -> GENESISPool:
        worst = jnp.full(max(1, self.window), -jnp.inf, jnp.float32)
        return GENESISPool(genes, jnp.full(self.population, jnp.inf, jnp.float32), worst, jnp.int32(0))

    def _breed(
        self, key: PRNGKeyArray, state: State[GENESISPool], space: Space
    ) -> tuple[Proposal, GENESISPool]:
        pool, rows = state.pool, jnp.arange(self.population)
        keys = jax.random.split(key, 6)
        n_offspring = whole_part(self.generation_gap * self.population)

        picks = universal_sample(keys[0], self._offspring_shares(pool))[permutation(keys[1], self.population)]
        if n_offspring < self.population:
            picks = jnp.where(rows < n_offspring, picks, permutation(keys[2], self.population))
        genes, fitness = pool.genes[picks], pool.fitness[picks]

        flips = jax.random.bits(keys[3], genes.shape, jnp.uint32) < np.uint32(self.mutation_rate * 2**31)
        flips &= (rows < n_offspring)[:, None]
        n_crossed = whole_part(self.crossover_rate * self.population * self.generation_gap - 0.5)
        genes, crossed = two_point_crossover(keys[4], genes ^ flips, (n_crossed + 1) // 2)
        genes, changed = space.repair(keys[5], genes), flips.any(axis=1) | crossed

        if self.elitism:
            elite = pool.fitness.argmin()
            lost = ~(genes == pool.genes[elite][None]).all(axis=1).any() & (rows == self.population - 1)
            genes = jnp.where(lost[:, None], pool.genes[elite][None], genes)
            fitness, changed = jnp.where(lost, pool.fitness[elite], fitness), changed & ~lost

        first = jnp.equal(state.standing.generations, 0)
        genes = jnp.where(first, pool.genes, genes)
        return Proposal(genes, changed | first | bool(self.evaluate_all)), pool._replace(fitness=fitness)

    def _offspring_shares(self, pool: GENESISPool) -> Int[Array, " population"]:
        """Weights in proportion to the expected offspring. They are integers, so that every device samples alike."""
        bits = FIXED_POINT_BITS - 1 - int(self.population).bit_length()
        if self.ranking:
            expected = np.linspace(2 - self.rank_min, self.rank_min, self.population)
            return jnp.asarray(np.round(expected * 2**bits), jnp.int32)[ranks(pool.fitness)]
        margins = jnp.where(jnp.isfinite(pool.fitness), pool.worst.max() - pool.fitness, 0)
        _, exponent = jnp.frexp(margins.max())
        # Writing the exponent's bits gives an exact power of two on every device.
        scale = ((127 + bits - exponent).clip(1, 254).astype(jnp.int32) << 23).view(jnp.float32)
        return jnp.maximum((margins * scale).astype(jnp.int32), 1)

    def _survive(
        self,
        state: State[GENESISPool],
        proposal: Proposal,
        fitness: Float[Array, " population"],
        trials: Int[Array, ""],
    ) -> tuple[GENESISPool, Int[Array, ""]]:
        pool = state.pool
        fitness = jnp.where(proposal.live, fitness, pool.fitness)
        worst = jnp.where(jnp.isfinite(fitness), fitness, -jnp.inf).max(keepdims=True)
        worst = jnp.where(worst == 0, _NUDGE, jnp.maximum(worst * (1 + _NUDGE), worst * (1 - _NUDGE)))
        worst = jnp.concatenate([worst, pool.worst[:-1]]) if self.window else jnp.maximum(worst, pool.worst)
        spin = jnp.where(proposal.live.any(), 0, pool.spin + 1)

        stop = jnp.int32(Stop.RUNNING)
        if self.max_spin is not None:
            stop = jnp.where(spin >= self.max_spin, Stop.STALLED.value, stop)
        if self.max_bias is not None:
            ones = proposal.genes.sum(axis=0)
            n_agreeing = jnp.maximum(ones, self.population - ones).sum()
            biased = n_agreeing > whole_part(self.max_bias * proposal.genes.size)
            n_reported = jnp.floor_divide(state.standing.trials, self.report_interval)
            reporting = trials // self.report_interval > n_reported
            stop = jnp.where(biased & reporting, Stop.CONVERGED.value, stop)
        return GENESISPool(proposal.genes, fitness, worst, spin), stop


def universal_sample(key: PRNGKeyArray, shares: Int[Array, " population"]) -> Int[Array, " population"]:
    """Stochastic universal sampling (Baker, 1987), which picks each row its expected number of times, rounded."""
    rows = jnp.arange(len(shares), dtype=jnp.int32)
    ends = jnp.where(rows[None] <= rows[:, None], shares[None], 0).sum(axis=1, dtype=jnp.int32)
    spacing = ends[-1] // len(shares)
    pointers = jax.random.randint(key, (), 0, spacing, jnp.int32) + spacing * rows
    return (ends[None] <= pointers[:, None]).sum(axis=1, dtype=jnp.int32)


def two_point_crossover(
    key: PRNGKeyArray, genes: Bool[Array, "population genes"], n_pairs: int
) -> tuple[Bool[Array, "population genes"], Bool[Array, " population"]]:
    """Swap a random segment within each of the first ``n_pairs`` pairs of rows, and flag the rows that changed.

    A pair is left alone unless the swap makes two new subsets.
    """
    population, n_genes = genes.shape
    rows, places = np.arange(population), jnp.arange(n_genes, dtype=jnp.int32)[None]
    paired = rows < 2 * min(n_pairs, population // 2)
    n_choices = jnp.array([[n_genes + 1, n_genes]])
    draws = jax.random.randint(key, (population, 2), 0, n_choices, jnp.int32)[rows // 2]
    cut, other_cut = draws[:, :1], draws[:, 1:] + (draws[:, 1:] >= draws[:, :1]).astype(jnp.int32)
    inside = (places >= cut) ^ (places >= other_cut)
    differing = genes ^ genes[np.where(paired, rows ^ 1, rows)]
    crossed = (differing & inside).any(axis=1) & (differing & ~inside).any(axis=1)
    return genes ^ (differing & inside & crossed[:, None]), crossed
