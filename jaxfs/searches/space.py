"""The subsets that a search may propose. Every constraint is implemented here, for all searches."""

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
    """The subsets that the constraints allow. Build one with ``Space.of``.

    A search works on *genes*, not features. There is one gene for each free feature or group of features, and
    none for a feature that is always included or excluded. A subset is a boolean array over the genes, and
    ``expand`` turns it into a mask over all features. A space is a pytree, so jitted functions can take one.

    Attributes:
        included: A mask of the features that every subset holds.
        free: A mask of the features that the search decides on.
        gene_of: The index of each free feature's gene. Genes are in the order of their first features.
        n_genes: How many genes there are.
        min_genes: The fewest genes in an allowed subset.
        max_genes: The most genes in an allowed subset.
        ranks: Each gene's place in the ranking, with 0 for the best, if the space is a ``shortlist``.
        knapsack: The exact limits, if there are groups or a ``max_cost``. A subset may then be within
            ``min_genes`` and ``max_genes`` and still not be allowed, so test it with ``holds``.
        costs: Each feature's cost, if any were given.
        charges: What each gene adds to a subset's loss, if there is a ``cost_penalty``.

    Example:
        >>> import numpy as np
        >>> space = jaxfs.Space.of(5, include=[0], exclude=[4], max_features=3)
        >>> space.n_genes, space.min_genes, space.max_genes
        (3, 0, 2)
        >>> space.expand(np.array([False, True, False]))
        array([ True, False,  True, False, False])
        >>> bool(space.holds(np.array([True, True, True])))
        False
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
        """Build a space from constraints.

        Args:
            n_features: How many features the table has.
            min_features: The fewest features in a subset, counting those in ``include``.
            max_features: The most features in a subset, or ``None`` for no limit.
            include: The indices of the features that every subset holds.
            exclude: The indices of the features that no subset holds.
            groups: A code for each feature. Features with the same code are selected together, and naming one
                in ``include`` or ``exclude`` names them all.
            costs: The cost of each feature.
            max_cost: The highest total cost of a subset, or ``None`` for no limit.
            cost_penalty: What is added to a subset's loss for each unit of cost.

        Returns:
            The space of the subsets that meet all of these.

        Raises:
            ValueError: An argument is invalid, or no subset meets the constraints.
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
        """How many features the table has, whether or not they are free."""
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
        """Turn subsets of genes into masks over all features. It takes NumPy or JAX arrays."""
        if self.n_genes == self.n_features:
            return genes
        batch = (None,) * (genes.ndim - 1)
        # ``take`` is several times faster than indexing.
        by_feature = genes.take(self.gene_of, axis=-1, mode="clip")
        return cast(SameArray, by_feature & self.free[batch] | self.included[batch])

    def by_gene(self, values: Shaped[np.ndarray, " features"]) -> Shaped[np.ndarray, " genes"]:
        """Turn a value for each feature into one for each gene, by taking the largest in each group."""
        order = np.argsort(self.gene_of[self.free], kind="stable")
        return np.fmax.reduceat(values[self.free][order], np.cumsum(self.sizes) - self.sizes)

    def totals(self, values: Shaped[np.ndarray, " features"]) -> Float[np.ndarray, " genes"]:
        """Turn a value for each feature into one for each gene, by summing each group."""
        return np.bincount(self.gene_of[self.free], values[self.free])

    def charge(self, genes: Bool[SameArray, "*batch genes"]) -> Float[SameArray, "*batch"] | float:
        """What the cost penalty adds to each subset's loss."""
        if self.charges is None:
            return 0.0
        charges = self.charges[(None,) * (genes.ndim - 1)]
        return cast(SameArray, (genes.astype(np.float32) * charges).sum(axis=-1))

    def charging(self, cost_penalty: float) -> Self:
        """The same space, with ``cost_penalty`` added to the loss for each unit of cost."""
        if self.costs is None or not cost_penalty:
            return self
        # Multiples of ``LOSS_STEP`` add exactly, so every device gets the same sum.
        steps = np.round(self.totals(self.costs) * cost_penalty / LOSS_STEP)
        return replace(self, charges=(steps * LOSS_STEP).astype(np.float32))

    def of_size(self, size: int) -> Self:
        """The part of this space whose subsets have exactly ``size`` features."""
        n_included, (least, most) = int(self.included.sum()), self.size_limits
        check_count("size", size, n_included + least, n_included + most)
        n_free = int(size) - n_included
        if self.knapsack is None:
            return replace(self, min_genes=n_free, max_genes=n_free)
        return self._within(
            self.knapsack.of_size(n_free), f"No subset of size={size} keeps feature_groups and max_cost."
        )

    def shortlist(self, ranking: Float[np.ndarray, " features"], count: int) -> Self:
        """The part of this space in which only the best-ranked genes are free.

        Args:
            ranking: A score for each feature. Higher is better, and a group has its best feature's score.
            count: How many genes to keep. More are kept if the limits need them.

        Returns:
            A space with fewer genes, numbered anew, and with their ``ranks``.
        """
        ranking = self.by_gene(ranking)
        order = np.argsort(-ranking, kind="stable")
        count, knapsack = max(count, self.min_genes), None
        if self.knapsack is not None:
            order = order[np.argsort(~self.knapsack.fits_alone[order], kind="stable")]
            count = min(count, max(1, int((self.knapsack.fits_alone & (ranking > -np.inf)).sum())))
            # ``cheapest`` covers suffixes, so in reverse order it tells how many of the best genes suffice.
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
        """Find which prefixes of a ranking are allowed subsets.

        Args:
            order: The indices of the genes, best first.

        Returns:
            The order, with the genes that would break the limits moved to the end, and the lengths of its
            shortest and longest allowed prefixes.
        """
        if self.knapsack is None:
            return order, self.min_genes, self.max_genes
        ranked = self.knapsack.take(order)
        fitting = ranked.first_fitting()
        fewest = (np.cumsum(np.append(0, ranked.sizes[fitting])) < ranked.least).sum()
        return order[np.argsort(~fitting, kind="stable")], int(fewest), int(fitting.sum())

    def overflows(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        """Whether each subset is too large or too costly."""
        if self.knapsack is None:
            return np.count_nonzero(genes, axis=-1) > self.max_genes
        return self.knapsack.overflows(genes)

    def falls_short(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        """Whether each subset has too few features."""
        if self.knapsack is None:
            return np.count_nonzero(genes, axis=-1) < self.min_genes
        return self.knapsack.falls_short(genes)

    def holds(self, genes: Bool[np.ndarray, "*batch genes"]) -> Bool[np.ndarray, "*batch"]:
        """Whether each subset is allowed. It takes one subset or a batch."""
        return ~(self.overflows(genes) | self.falls_short(genes))

    def neighbours(
        self, genes: Bool[np.ndarray, " genes"], *, add: bool, remove: bool
    ) -> Int[np.ndarray, " flips"]:
        """List the genes that may be flipped in a subset.

        Args:
            genes: The subset.
            add: Whether to list the genes that may be added.
            remove: Whether to list the genes that may be removed.

        Returns:
            The indices of the genes whose flip stays within the limits or leads towards them, additions first.
        """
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
        """A copy of one subset, brought within the limits by random flips. It is ``repair`` for NumPy."""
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
        """Draw ``count`` subsets in which each gene has an even chance, and ``repair`` them."""
        bits_key, repair_key = jax.random.split(key)
        bits = jax.random.bits(bits_key, (count, self.n_genes), jnp.uint32)
        return self.repair(repair_key, bits % 2 == 1)

    def repair(self, key: PRNGKeyArray, genes: Bool[Array, "count genes"]) -> Bool[Array, "count genes"]:
        """Bring each row within the limits by random flips, in JAX. Allowed rows stay as they are.

        It flips as few genes as possible, unless they differ in size or cost.
        """
        if self.knapsack is not None:
            return self.knapsack.repair(key, genes)
        sizes = count_set(genes)
        # Only an empty row can be wrong here, so one draw for each row is enough.
        if self.min_genes <= 1 and self.max_genes == self.n_genes:
            added = jax.random.randint(key, (len(genes), 1), 0, self.n_genes, jnp.int32)
            places = jnp.arange(self.n_genes, dtype=jnp.int32)[None]
            return genes | (sizes[:, None] < self.min_genes) & (added == places)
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
