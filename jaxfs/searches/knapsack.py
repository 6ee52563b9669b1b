"""Limits on size and cost, for genes that differ in either. All sums are of integers, and so are exact."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxfs._utils.compiling import jit_recent

Genes = Bool[np.ndarray, " genes"]
Amounts = Int[np.ndarray, " genes"]

_MAX_BUDGET = 2**29  # A sum that passes the budget by one gene must still fit in 32 bits.
_ROUNDING = 1e-6  # This share of a unit is forgiven, so that 0.1 + 0.2 is within a budget of 0.3.


def whole_costs(
    costs: Float[np.ndarray, " features"], budget: float
) -> tuple[Int[np.ndarray, " features"], int]:
    """Convert the costs and the budget to integers, rounding the costs up and the budget down.

    The unit is the power of ten that gives the budget eight or nine digits.
    """
    if budget == 0:
        return (costs > 0).astype(np.int64), 0
    unit = 10.0 ** math.ceil(math.log10(budget / _MAX_BUDGET))
    wholes = np.ceil(np.minimum(costs, 2 * budget) / unit - _ROUNDING)
    return wholes.astype(np.int64), math.floor(budget / unit + _ROUNDING)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Knapsack:
    """The sets of genes that hold from ``least`` to ``most`` features, and cost at most ``budget``.

    Attributes:
        sizes: How many features each gene stands for.
        cheapest: Take a set that is ``lacking`` features short of ``least``. Entry ``[gene, lacking]`` is the
            lowest cost of bringing it within the size limits, using only that gene and later ones. It is above
            the budget if that is impossible.
    """

    sizes: Amounts
    costs: Amounts
    budget: Int[np.ndarray, ""]
    cheapest: Int[np.ndarray, "genes+1 least+1"]
    least: int = field(metadata={"static": True})
    most: int = field(metadata={"static": True})

    @classmethod
    def of(cls, sizes: Amounts, costs: Amounts, budget: int, least: int, most: int) -> Self:
        sizes, costs = sizes.astype(np.int32), np.minimum(costs, budget + 1).astype(np.int32)
        cheapest = _cheapest(sizes, costs, budget, least, most - least)
        return cls(sizes, costs, np.asarray(budget, np.int32), cheapest, least, most)

    def take(self, genes: Int[np.ndarray, " taken"]) -> Self:
        return self.of(self.sizes[genes], self.costs[genes], int(self.budget), self.least, self.most)

    def of_size(self, size: int) -> Self:
        return self.of(self.sizes, self.costs, int(self.budget), size, size)

    @property
    def is_possible(self) -> bool:
        return bool(self.cheapest[0, self.least] <= self.budget)

    @property
    def fits_alone(self) -> Genes:
        """Whether each gene, by itself, is within the upper limits on size and cost."""
        return (self.sizes <= self.most) & (self.costs <= self.budget)

    @property
    def gene_limits(self) -> tuple[int, int]:
        """Bounds on the number of genes in a set."""
        sizes, costs = np.sort(self.sizes), np.sort(self.costs)
        fewest = (np.cumsum(np.append(0, sizes[::-1])) < self.least).sum()
        return int(fewest), int(((np.cumsum(sizes) <= self.most) & (np.cumsum(costs) <= self.budget)).sum())

    def overflows(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        return (genes @ self.sizes > self.most) | (genes @ self.costs.astype(np.int64) > self.budget)

    def falls_short(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        return genes @ self.sizes < self.least

    def additions(self, genes: Genes) -> Int[np.ndarray, " flips"]:
        """The genes that can be added so that the set is within the limits, or can get there by adding more."""
        size, left = self.sizes[genes].sum(), self.budget - self.costs[genes].sum()
        pool = np.flatnonzero(~genes & (self.sizes <= self.most - size) & (self.costs <= left))
        if size >= self.least or not len(pool):
            return pool
        return pool[
            self.costs[pool] + self._cheapest_without(pool, self.least - size - self.sizes[pool]) <= left
        ]

    def removals(self, genes: Genes) -> Int[np.ndarray, " flips"]:
        """The genes that can be removed so that the set is within the limits, or can get there by removing more."""
        pool = np.flatnonzero(genes)
        if not self.overflows(genes):
            return pool[self.sizes[pool].sum() - self.sizes[pool] >= self.least]
        if self.least <= 1:  # This shortcut saves building the tables at every step of a backward search.
            return pool[self.fits_alone[pool].sum() - self.fits_alone[pool] >= self.least]
        return pool[self._cheapest_without(pool, np.full(len(pool), self.least)) <= self.budget]

    def first_fitting(self) -> Genes:
        """Take the genes in order, skipping each one that would make the limits impossible to meet."""
        taken, size, cost = np.zeros(len(self.sizes), bool), 0, 0
        for gene, (own_size, own_cost) in enumerate(zip(self.sizes, self.costs, strict=True)):
            if self._can_finish(gene, size + own_size, cost + own_cost):
                taken[gene], size, cost = True, size + own_size, cost + own_cost
        return taken

    @jit_recent
    def repair(self, key: PRNGKeyArray, genes: Bool[Array, "count genes"]) -> Bool[Array, "count genes"]:
        """Drop random genes from rows that are too large or costly, and add some to rows that are too small."""
        order = jnp.argsort(jax.random.bits(key, genes.shape, jnp.uint32), axis=1)
        sizes, costs = self.sizes[order], self.costs[order]

        def running(amounts: Array | np.ndarray, chosen: Array) -> Array:
            return jnp.where(chosen, amounts, 0).cumsum(axis=1, dtype=jnp.int32)

        def leading(candidates: Array, room: Array | int, left: Array | np.ndarray) -> Array:
            """The longest prefix of the candidates that fits in this much size and cost."""
            candidates &= (sizes <= room) & (costs <= left)
            over = (running(sizes, candidates) > room) | (running(costs, candidates) > left)
            # Drop everything after the first excess, since a later sum may overflow and seem to fit.
            return candidates & (over.cumsum(axis=1) == 0)

        held = leading(jnp.take_along_axis(genes, order, axis=1), self.most, self.budget)
        size, cost = (running(amounts, held)[:, -1:] for amounts in (sizes, costs))
        spare = leading(~held, self.most - size, self.budget - cost)
        held |= spare & (size + running(sizes, spare) - sizes < self.least)
        genes = jnp.put_along_axis(genes, order, held, axis=1, inplace=False)
        if self.least <= 1:  # Any gene that fits is then enough.
            return genes
        return self._enforce(genes, (jnp.where(held, sizes, 0).sum(axis=1) < self.least).any())

    def _enforce(
        self, genes: Bool[Array, "count genes"], needed: Bool[Array, ""]
    ) -> Bool[Array, "count genes"]:
        """Go through the genes in order, and flip one only if the limits could not be met otherwise."""

        def decide(carry: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
            gene, genes, size, cost = carry
            can_finish = partial(self._can_finish, gene)
            own_size, own_cost = self.sizes[gene], self.costs[gene]
            taken = can_finish(size + own_size, cost + own_cost) & (genes[:, gene] | ~can_finish(size, cost))
            size, cost = size + jnp.where(taken, own_size, 0), cost + jnp.where(taken, own_cost, 0)
            return gene + 1, genes.at[:, gene].set(taken), size, cost

        # Under ``vmap`` a ``cond`` always runs its branch, whereas a loop of no steps costs nothing.
        n_steps, zeros = jnp.where(needed, len(self.sizes), 0), jnp.zeros(len(genes), jnp.int32)
        start = jnp.int32(0), genes, zeros, zeros
        return lax.while_loop(lambda carry: carry[0] < n_steps, decide, start)[1]

    def _can_finish(self, gene: Any, size: Any, cost: Any) -> Any:
        """Whether the genes after this one can bring a set of this size and cost within the limits."""
        rest = self.cheapest[gene + 1, (self.least - size).clip(min=0)]
        return (size <= self.most) & (rest <= self.budget - cost)

    def _cheapest_without(
        self, pool: Int[np.ndarray, " pool"], lacking: Int[np.ndarray, " pool"]
    ) -> Int[np.ndarray, " pool"]:
        """For each gene of the pool, the lowest cost at which the other genes supply its ``lacking`` features."""
        sizes, costs = self.sizes[pool], self.costs[pool]
        budget, slack = int(self.budget), self.most - self.least
        reach = max(0, int(lacking.max())) + int(sizes.max())
        later = _cheapest(sizes, costs, budget, reach, slack)[1:]
        earlier = _cheapest(sizes[::-1], costs[::-1], budget, reach, 0)[:0:-1]
        rest = lacking[:, None] - np.arange(reach + 1)
        totals = earlier + np.take_along_axis(later, np.maximum(rest, 0), axis=1)
        return np.where(rest < -slack, budget + 1, totals).min(axis=1)


def _cheapest(
    sizes: Amounts, costs: Amounts, budget: int, max_lacking: int, slack: int
) -> Int[np.ndarray, "genes+1 max_lacking+1"]:
    """Tabulate the lowest cost of ``lacking`` to ``lacking + slack`` features, using each gene and later ones."""
    table = np.full((len(sizes) + 1, max_lacking + 1), budget + 1, np.int32)
    table[:, 0], lacking = 0, np.arange(max_lacking + 1)
    for gene in reversed(range(len(sizes))):
        rest = lacking - sizes[gene]
        taking = np.where(rest < -slack, budget + 1, costs[gene] + table[gene + 1, np.maximum(rest, 0)])
        table[gene] = np.minimum(table[gene + 1], taking)
    return table
