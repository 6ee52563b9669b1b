"""Keeps the best subset seen at each size, or at each cost, for the result's trade-off table."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxfs._utils.arrays import AnyArray, count_selected
from jaxfs.searches.space import Space

_MAX_BINS = 512  # With more sizes than this, and always for costs, the bins are spaced geometrically.
_EDGE_MARGIN = 1 + 1e-5  # This keeps a rounding error from moving a cost across the edge of its bin.
_CELLS_PER_MERGE = 2**20


class BestBySize(NamedTuple):
    """The best subset in each bin of size or cost, over all runs. The first to be seen wins a tie.

    Attributes:
        weights: Each gene's size or cost.
        edges: Bin ``i`` holds the totals above ``edges[i]``, and up to ``edges[i + 1]``.
        genes: Each bin's best subset.
        losses: Each bin's lowest loss, which is infinite if the bin is empty.
    """

    weights: Float[AnyArray, " genes"]
    edges: Float[AnyArray, " bins+1"]
    genes: Bool[AnyArray, "bins genes"]
    losses: Float[AnyArray, " bins"]

    @classmethod
    def blank(cls, space: Space) -> Self:
        if space.costs is None:
            weights, most = space.sizes.astype(float), space.size_limits[1]
            spaced = np.geomspace(1, most, _MAX_BINS).round() if most > _MAX_BINS else np.arange(most)
            tops = np.union1d(spaced, [0, most]) + 0.5
        else:
            weights = space.totals(space.costs)
            weights = weights / (weights.sum() or 1)
            spaced = np.geomspace(weights[weights > 0].min(initial=1), 1, _MAX_BINS) * _EDGE_MARGIN
            tops = np.concatenate([[0], spaced[:-1], [np.inf]])
        weights, edges = weights.astype(np.float32), np.append(-1, tops).astype(np.float32)
        return cls(weights, edges, np.zeros((len(tops), space.n_genes), bool), np.full(len(tops), np.inf))

    def merged(
        self, genes: Bool[Array, "*batch genes"], losses: Float[Array, "*batch"], live: Bool[Array, "*batch"]
    ) -> Self:
        """A copy that also takes the live subsets into account. It is for use inside a compiled loop."""
        genes, losses, live = genes.reshape(-1, genes.shape[-1]), losses.ravel(), live.ravel()
        totals = jnp.where(genes, self.weights[None], 0).sum(axis=1)[None]
        belongs = (self.edges[:-1, None] < totals) & (totals <= self.edges[1:, None])
        improvements = jnp.where(
            belongs & live[None] & (losses[None] < self.losses[:, None]), losses[None], jnp.inf
        )
        least = improvements.min(axis=1)
        return self._replace(
            genes=jnp.where((least < jnp.inf)[:, None], genes[improvements.argmin(axis=1)], self.genes),
            losses=jnp.minimum(least, self.losses),
        )


class BestBySizeTracker:
    """Updates a ``BestBySize`` on the host. Small batches are collected and merged together, which is faster."""

    def __init__(self, space: Space, earlier: BestBySize | None = None) -> None:
        self._space, self._n_cells = space, 0
        self._best = BestBySize.blank(space) if earlier is None else BestBySize(*map(np.array, earlier))
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, genes: Bool[np.ndarray, "subsets genes"], losses: Float[np.ndarray, " subsets"]) -> None:
        """Add scored subsets. Those outside the space are ignored. The arrays must not be changed afterwards."""
        self._waiting.append((genes, losses))
        self._n_cells += genes.size
        if self._n_cells > _CELLS_PER_MERGE:
            self.best_by_size()

    def best_by_size(self) -> BestBySize:
        waiting, self._waiting, self._n_cells = self._waiting, [], 0
        if not waiting:
            return self._best
        genes, losses = waiting[0] if len(waiting) == 1 else map(np.concatenate, zip(*waiting, strict=True))
        weights, edges, best_genes, best_losses = map(np.asarray, self._best)
        if self._space.knapsack is None and self._space.costs is None:
            totals = count_selected(genes)
            allowed = (self._space.min_genes <= totals) & (totals <= self._space.max_genes)
        else:
            totals, allowed = np.einsum("sg,g->s", genes, weights), self._space.holds(genes)
        rows = np.flatnonzero(allowed)
        bins = np.searchsorted(edges, totals[rows]) - 1
        better = losses[rows] < best_losses[bins]
        order = np.argsort(losses[rows[better]], kind="stable")
        bins, firsts = np.unique(bins[better][order], return_index=True)
        rows = rows[better][order][firsts]
        best_genes[bins], best_losses[bins] = genes[rows], losses[rows]
        return self._best
