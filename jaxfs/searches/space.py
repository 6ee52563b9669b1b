"""What a search may propose. Constraints live here, once.

A search works on genes, one bit for each free feature or group of features. ``expand`` turns genes into masks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxfs._utils.arrays import LOSS_STEP, SameArray
from jaxfs._utils.forks import check_jax_can_run
from jaxfs._utils.options import check_count, check_number
from jaxfs.searches.knapsack import Knapsack, whole_costs
from jaxfs.searches.sampling import choose, count_set


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Space:
    """The subsets that hold every included feature, and from ``min_genes`` to ``max_genes`` genes.

    Attributes:
        included: The features that every subset holds.
        free: The features that the search decides on.
        gene_of: Each free feature's place among the genes, which are in the order of their first features.
        ranks: In a shortlist, each gene's place by merit, the best being 0.
        knapsack: The exact limits, where groups or a budget make the numbers of genes mere bounds.
        costs: Each feature's cost, if the user gave any.
        charges: What each gene adds to a subset's loss for its cost, in multiples of ``LOSS_STEP``.
    """

    included: Bool[np.ndarray, " features"]
    free: Bool[np.ndarray, " features"]
    gene_of: Int[np.ndarray, " features"]
    n_genes: int = field(metadata={"static": True})
    min_genes: int = field(metadata={"static": True})
    max_genes: int = field(metadata={"static": True})
    ranks: Int[np.ndarray, " genes"] | None = None
    knapsack: Knapsack | None = None
    costs: Float[np.ndarray, " features"] | None = None
    charges: Float[np.ndarray, " genes"] | None = None

    @classmethod
    def of(
        cls,
        n_features: int,
        *,
        min_features: int = 1,
        max_features: int | None = None,
        include: Sequence[int] = (),
        exclude: Sequence[int] = (),
        groups: Int[np.ndarray, " features"] | None = None,
        costs: Float[np.ndarray, " features"] | None = None,
        max_cost: float | None = None,
        cost_penalty: float = 0.0,
    ) -> Self:
        """Build a space from feature indices, or say why no subset could meet the constraints.

        Features with the same code in ``groups`` enter and leave together, also by ``include`` and ``exclude``.
        """
        codes = np.arange(n_features) if groups is None else np.asarray(groups)
        included, excluded = (np.isin(codes, codes[np.array(each, int)]) for each in (include, exclude))
        if (both := included & excluded).any():
            through = "" if groups is None else ", itself or through its group"
            raise ValueError(f"Feature {both.argmax()} is in both include and exclude{through}.")
        free = ~(included | excluded)
        n_free, n_included = int(free.sum()), int(included.sum())
        if n_free == 0:
            raise ValueError("include and exclude cover every feature, so there is nothing to search.")
        check_count("min_features", min_features, 1, n_free + n_included)
        max_features = n_features if max_features is None else max_features
        check_count("max_features", max_features, max(min_features, n_included))
        least, most = int(max(0, min_features - n_included)), int(min(n_free, max_features - n_included))
        gene_of = np.zeros(n_features, np.int32)
        gene_of[free] = pd.factorize(codes[free])[0]
        costs = _check_costs(costs, max_cost, cost_penalty, n_features)
        space = cls(included, free, gene_of, int(gene_of.max()) + 1, least, most, costs=costs)
        space = space.charging(cost_penalty)
        if space.n_genes < n_free:
            knapsack = Knapsack.of(space.sizes, np.zeros_like(space.sizes), 0, least, most)
            space = space._within(
                knapsack, "No choice of whole feature_groups is within min_features and max_features."
            )
        if costs is not None and max_cost is not None:
            wholes, budget = whole_costs(costs, max_cost)
            if (budget := budget - int(wholes[included].sum())) < 0:
                raise ValueError(
                    f"include alone costs {costs[included].sum():g}, above max_cost={max_cost:g}."
                )
            knapsack = Knapsack.of(space.sizes, space.totals(wholes), budget, least, most)
            space = space._within(
                knapsack,
                f"Every allowed subset of min_features={min_features} or more is above max_cost={max_cost:g}.",
            )
        return space

    @property
    def n_features(self) -> int:
        return len(self.free)

    @property
    def sizes(self) -> Int[np.ndarray, " genes"]:
        """How many features each gene stands for."""
        return np.bincount(self.gene_of[self.free])

    @property
    def size_limits(self) -> tuple[int, int]:
        """The fewest and the most free features in a subset."""
        return (
            (self.min_genes, self.max_genes)
            if self.knapsack is None
            else (self.knapsack.least, self.knapsack.most)
        )

    @property
    def span(self) -> int:
        """The most genes in which two subsets can differ."""
        return min(self.n_genes, 2 * self.max_genes, 2 * (self.n_genes - self.min_genes))

    def expand(self, genes: Bool[SameArray, "*batch genes"]) -> Bool[SameArray, "*batch features"]:
        """The masks that the genes stand for."""
        if self.n_genes == self.n_features:
            return genes
        batch = (None,) * (genes.ndim - 1)
        by_feature = genes.take(self.gene_of, axis=-1, mode="clip")  # several times faster than indexing
        return cast(SameArray, by_feature & self.free[batch] | self.included[batch])

    def by_gene(self, values: Shaped[np.ndarray, " features"]) -> Shaped[np.ndarray, " genes"]:
        """The greatest value among each gene's features: a group's merit, or whether a mask touches it."""
        order = np.argsort(self.gene_of[self.free], kind="stable")
        return np.fmax.reduceat(values[self.free][order], np.cumsum(self.sizes) - self.sizes)

    def totals(self, values: Shaped[np.ndarray, " features"]) -> Float[np.ndarray, " genes"]:
        """The sum over each gene's features."""
        return np.bincount(self.gene_of[self.free], values[self.free])

    def charge(self, genes: Bool[SameArray, "*batch genes"]) -> Float[SameArray, "*batch"] | float:
        """What the subsets' costs add to their losses."""
        if self.charges is None:
            return 0.0
        charges = self.charges[(None,) * (genes.ndim - 1)]
        return cast(SameArray, (genes.astype(np.float32) * charges).sum(axis=-1))

    def charging(self, cost_penalty: float) -> Self:
        """The same subsets, with this much added to their losses for each unit of cost."""
        if self.costs is None or not cost_penalty:
            return self
        steps = np.round(self.totals(self.costs) * cost_penalty / LOSS_STEP)
        return replace(self, charges=(steps * LOSS_STEP).astype(np.float32))

    def of_size(self, size: int) -> Self:
        """The subsets of exactly ``size`` features."""
        n_included, (least, most) = int(self.included.sum()), self.size_limits
        check_count("size", size, n_included + least, n_included + most)
        n_free = int(size) - n_included
        if self.knapsack is None:
            return replace(self, min_genes=n_free, max_genes=n_free)
        return self._within(
            self.knapsack.of_size(n_free), f"No subset of size={size} keeps feature_groups and max_cost."
        )

    def shortlist(self, merits: Float[np.ndarray, " features"], count: int) -> Self:
        """Leave only the ``count`` best genes free, or as many as the limits need."""
        merits = self.by_gene(merits)
        order = np.argsort(-merits, kind="stable")
        count, knapsack = max(count, self.min_genes), None
        if self.knapsack is not None:
            order = order[np.argsort(~self.knapsack.fits_alone[order], kind="stable")]
            count = min(count, max(1, int((self.knapsack.fits_alone & (merits > -np.inf)).sum())))
            # In the reverse of that order, the table tells how many of the best are enough.
            needs = self.knapsack.take(order[::-1]).cheapest[::-1, -1]
            count = max(count, int(np.argmax(needs <= self.knapsack.budget)))
            knapsack = self.knapsack.take(np.sort(order[:count]))
        best, kept = order[:count], np.sort(order[:count])
        free = self.free & np.isin(self.gene_of, kept)
        limits = (
            (self.min_genes, min(self.max_genes, len(kept))) if knapsack is None else knapsack.gene_limits
        )
        return type(self)(
            self.included,
            free,
            (np.searchsorted(kept, self.gene_of) * free).astype(np.int32),
            len(kept),
            *limits,
            ranks=np.argsort(best).astype(np.int32),
            knapsack=knapsack,
            costs=self.costs,
            charges=None if self.charges is None else self.charges[kept],
        )

    def prefixes(self, order: Int[np.ndarray, " genes"]) -> tuple[Int[np.ndarray, " genes"], int, int]:
        """A ranking with the genes that do not fit moved last, and the lengths of its allowed prefixes."""
        if self.knapsack is None:
            return order, self.min_genes, self.max_genes
        ranked = self.knapsack.take(order)
        fitting = ranked.first_fitting()
        fewest = (np.cumsum(np.append(0, ranked.sizes[fitting])) < ranked.least).sum()
        return order[np.argsort(~fitting, kind="stable")], int(fewest), int(fitting.sum())

    def overflows(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        """Whether subsets are too large or too costly."""
        if self.knapsack is None:
            return np.count_nonzero(genes, axis=-1) > self.max_genes
        return self.knapsack.overflows(genes)

    def falls_short(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        if self.knapsack is None:
            return np.count_nonzero(genes, axis=-1) < self.min_genes
        return self.knapsack.falls_short(genes)

    def holds(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        return ~(self.overflows(genes) | self.falls_short(genes))

    def neighbours(
        self, genes: Bool[np.ndarray, " genes"], *, add: bool, remove: bool
    ) -> Int[np.ndarray, " flips"]:
        """The genes whose flip keeps to the limits or leads on to them: additions, then removals."""
        if self.knapsack is not None:
            none = np.arange(0)
            return np.append(
                self.knapsack.additions(genes) if add else none,
                self.knapsack.removals(genes) if remove else none,
            )
        size = np.count_nonzero(genes)
        additions = np.flatnonzero(~genes & (add and size < self.max_genes))
        removals = np.flatnonzero(genes & (remove and size > self.min_genes))
        return np.concatenate([additions, removals])

    def repaired(
        self, rng: np.random.Generator, genes: Bool[np.ndarray, " genes"]
    ) -> Bool[np.ndarray, " genes"]:
        """As ``repair``, for one subset on the host."""
        if self.knapsack is not None:
            check_jax_can_run()
            key = jax.random.key(rng.integers(2**31), impl="threefry2x32")
            return np.array(self.knapsack.repair(key, genes[None]))[0]
        size = int(np.count_nonzero(genes))
        surplus, genes = size - min(max(size, self.min_genes), self.max_genes), genes.copy()
        if surplus:
            genes[rng.choice(np.flatnonzero(genes == (surplus > 0)), abs(surplus), replace=False)] ^= True
        return genes

    def sample(self, key: PRNGKeyArray, count: int) -> Bool[Array, "count genes"]:
        """Fair random bits, repaired."""
        bits_key, repair_key = jax.random.split(key)
        bits = jax.random.bits(bits_key, (count, self.n_genes), jnp.uint32)
        return self.repair(repair_key, bits % 2 == 1)

    def repair(self, key: PRNGKeyArray, genes: Bool[Array, "count genes"]) -> Bool[Array, "count genes"]:
        """Bring each row within the limits by random flips: the fewest, unless genes differ in size or cost."""
        if self.knapsack is not None:
            return self.knapsack.repair(key, genes)
        sizes = count_set(genes)
        if self.min_genes <= 1 and self.max_genes == self.n_genes:  # the usual case needs only one draw a row
            lucky = jax.random.randint(key, (len(genes), 1), 0, self.n_genes, jnp.int32)
            places = jnp.arange(self.n_genes, dtype=jnp.int32)[None]
            return genes | (sizes[:, None] < self.min_genes) & (lucky == places)
        surplus = sizes - jnp.clip(sizes, self.min_genes, self.max_genes)
        return genes ^ choose(key, genes == (surplus > 0)[:, None], jnp.abs(surplus))

    def _within(self, knapsack: Knapsack, if_impossible: str) -> Self:
        if not knapsack.is_possible:
            raise ValueError(if_impossible)
        fewest, most = knapsack.gene_limits
        return replace(self, min_genes=fewest, max_genes=most, knapsack=knapsack)


def _check_costs(
    costs: Float[np.ndarray, " features"] | None, max_cost: float | None, cost_penalty: float, n_features: int
) -> Float[np.ndarray, " features"] | None:
    check_number("cost_penalty", cost_penalty, 0)
    if max_cost is not None:
        check_number("max_cost", max_cost, 0)
    if costs is None:
        if max_cost is not None or cost_penalty:
            raise ValueError("max_cost and cost_penalty need costs, one for each feature.")
        return None
    if (costs := np.asarray(costs, float)).shape != (n_features,):
        raise ValueError(
            f"costs must hold one number for each of {n_features} features, not shape {costs.shape}."
        )
    if (bad := ~(np.isfinite(costs) & (costs >= 0))).any():
        raise ValueError(
            f"costs must be finite and not negative, but feature {bad.argmax()} costs {costs[bad][0]:g}."
        )
    return costs
