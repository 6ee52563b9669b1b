"""ReliefF (Kononenko, 1994), which finds features that matter only together."""

import numpy as np
from jaxtyping import Float

from jaxfs._utils.threads import run_ranges
from jaxfs._utils.tiling import tiles
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import to_unit_range
from jaxfs.rankings.relieff_kernel import QUERIES_PER_TILE, ReliefRows, add_margins

_N_NEIGHBORS = 10
_MISSING = -1.0  # This differs by at least 1 from every scaled number and every code.


def relieff(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """How much more a feature differs between near rows of different classes than between those of one.

    Every row is compared with its ten nearest rows of each class, outside its own block.
    """
    rows = _sorted_by_class(dataset.counted())
    n_tiles = -(-len(rows.weights) // QUERIES_PER_TILE)
    # Each tile has its own sums, so that the total does not depend on the threads.
    margins, query_weights = np.zeros((n_tiles, dataset.n_features)), np.zeros(n_tiles)

    def work(start: int, stop: int) -> None:
        for tile in range(start, stop):
            query_weights[tile] = add_margins(rows, tile, _N_NEIGHBORS, margins[tile])

    run_ranges(work, n_tiles, n_threads)
    return margins.sum(axis=0) / (query_weights.sum() or 1)


def _sorted_by_class(dataset: Dataset) -> ReliefRows:
    order = np.argsort(dataset.labels, kind="stable")
    columns, nominal = np.empty(dataset.values.T.shape), dataset.schema.n_levels > 0
    for tile in tiles(dataset.n_features, 4 * 8 * dataset.n_rows):
        values = dataset.values[order, tile]
        values = np.where(nominal[tile], values, to_unit_range(values))
        columns[tile] = np.where(np.isnan(values), _MISSING, values).T
    return ReliefRows(
        columns,
        dataset.weights[order],
        order if dataset.blocks is None else dataset.blocks[order],
        np.searchsorted(dataset.labels[order], np.arange(dataset.n_classes + 1)),
        dataset.class_weights,
    )
