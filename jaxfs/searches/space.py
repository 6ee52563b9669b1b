"""What a search may propose. Constraints live here, once.

A search works on genes, one bit for each free feature. ``expand`` turns genes into masks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxfs.kernels.arrays import SameArray
from jaxfs.options import check_count
from jaxfs.searches.sampling import choose


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Space:
    """The subsets that hold every included feature, and from ``min_genes`` to ``max_genes`` free ones.

    Attributes:
        included: The features that every subset holds.
        free: The features that the search decides on.
        gene_of: Each free feature's place among the genes.
        ranks: In a shortlist, each gene's place by merit, the best being 0.
    """

    included: Bool[np.ndarray, " features"]
    free: Bool[np.ndarray, " features"]
    gene_of: Int[np.ndarray, " features"]
    n_genes: int = field(metadata={"static": True})
    min_genes: int = field(metadata={"static": True})
    max_genes: int = field(metadata={"static": True})
    ranks: Int[np.ndarray, " genes"] | None = None

    @classmethod
    def of(
        cls,
        n_features: int,
        *,
        min_features: int = 1,
        max_features: int | None = None,
        include: Sequence[int] = (),
        exclude: Sequence[int] = (),
    ) -> Self:
        """Build a space from feature indices, or say why no subset could meet the constraints."""
        included, excluded = (np.isin(np.arange(n_features), indices) for indices in (include, exclude))
        if (both := included & excluded).any():
            raise ValueError(f"Feature {both.argmax()} is in both include and exclude.")
        free = ~(included | excluded)
        n_genes, n_included = int(free.sum()), int(included.sum())
        if n_genes == 0:
            raise ValueError("include and exclude cover every feature, so there is nothing to search.")
        check_count("min_features", min_features, 1, n_genes + n_included)
        max_features = n_features if max_features is None else max_features
        check_count("max_features", max_features, max(min_features, n_included))
        least, most = max(0, min_features - n_included), min(n_genes, max_features - n_included)
        gene_of = np.maximum(np.cumsum(free, dtype=np.int32) - 1, 0)
        return cls(included, free, gene_of, n_genes, int(least), int(most))

    @property
    def n_features(self) -> int:
        return len(self.free)

    def expand(self, genes: Bool[SameArray, "*batch genes"]) -> Bool[SameArray, "*batch features"]:
        """The masks that the genes stand for."""
        if self.n_genes == self.n_features:
            return genes
        batch = (None,) * (genes.ndim - 1)
        return cast(SameArray, genes[..., self.gene_of] & self.free[batch] | self.included[batch])

    def of_size(self, size: int) -> Self:
        """The subsets of exactly ``size`` features."""
        n_included = int(self.included.sum())
        check_count("size", size, n_included + self.min_genes, n_included + self.max_genes)
        return replace(self, min_genes=int(size) - n_included, max_genes=int(size) - n_included)

    def shortlist(self, merits: Float[np.ndarray, " features"], count: int) -> Self:
        """Leave only the ``count`` best free features free, or as many as the least size needs."""
        count = min(max(count, self.min_genes), self.n_genes)
        best = np.flatnonzero(self.free)[np.argsort(-merits[self.free], kind="stable")[:count]]
        n_included = int(self.included.sum())
        space = self.of(
            self.n_features,
            min_features=max(1, n_included + self.min_genes),
            max_features=n_included + self.max_genes,
            include=np.flatnonzero(self.included).tolist(),
            exclude=np.setdiff1d(np.flatnonzero(~self.included), best).tolist(),
        )
        return replace(space, ranks=np.argsort(best).astype(np.int32))

    def holds(self, genes: Bool[np.ndarray, " genes"]) -> bool:
        return bool(self.min_genes <= np.count_nonzero(genes) <= self.max_genes)

    def neighbours(
        self, genes: Bool[np.ndarray, " genes"], *, add: bool, remove: bool
    ) -> Int[np.ndarray, " flips"]:
        """The genes whose flip keeps to the size limits or nears them: additions, then removals."""
        size = np.count_nonzero(genes)
        additions = np.flatnonzero(~genes & (add and size < self.max_genes))
        removals = np.flatnonzero(genes & (remove and size > self.min_genes))
        return np.concatenate([additions, removals])

    def sample(self, key: PRNGKeyArray, count: int) -> Bool[Array, "count genes"]:
        """Fair random bits, repaired."""
        bits_key, repair_key = jax.random.split(key)
        bits = jax.random.bits(bits_key, (count, self.n_genes), jnp.uint32)
        return self.repair(repair_key, bits % 2 == 1)

    def repair(self, key: PRNGKeyArray, genes: Bool[Array, "count genes"]) -> Bool[Array, "count genes"]:
        """Bring each row within the size limits by the fewest flips, chosen at random."""
        sizes = genes.sum(axis=1, dtype=jnp.int32)
        if self.min_genes <= 1 and self.max_genes == self.n_genes:  # the usual case needs only one draw a row
            lucky = jax.random.randint(key, (len(genes), 1), 0, self.n_genes, jnp.int32)
            return genes | (sizes[:, None] < self.min_genes) & (lucky == jnp.arange(self.n_genes)[None])
        surplus = sizes - jnp.clip(sizes, self.min_genes, self.max_genes)
        return genes ^ choose(key, genes == (surplus > 0)[:, None], jnp.abs(surplus))
