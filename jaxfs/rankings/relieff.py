"""ReliefF (Kononenko, 1994) and RReliefF (Robnik-Šikonja and Kononenko, 1997), which find interacting features."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.threads import run_ranges
from jaxfs._utils.tiling import tiles
from jaxfs.data.class_sums import ratio
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import to_unit_range
from jaxfs.rankings.relieff_kernel import QUERIES_PER_TILE, ReliefRows, add_differences, add_margins

_N_NEIGHBORS = 10
_MISSING = -1.0  # This differs by at least 1 from every scaled number and every code.


def relieff(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """How much more a feature differs between near rows whose targets differ than between those whose targets agree.

    Every row is compared with its ten nearest rows outside its own block: ten of each class, if there are classes.
    """
    dataset = dataset.counted()
    if dataset.is_regression:
        return _for_numbers(dataset, n_threads)
    rows = _sorted_by_class(dataset, dataset.labels, dataset.n_classes)
    margins, weight = _sum_over_tiles(
        lambda tile, sums: add_margins(rows, tile, _N_NEIGHBORS, sums),
        dataset,
        (dataset.n_features,),
        n_threads,
    )
    return margins / (weight or 1)


def _for_numbers(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """RReliefF, in which a pair of rows is a miss by the difference of their targets, and otherwise a hit."""
    rows = _sorted_by_class(dataset, np.zeros(dataset.n_rows, int), 1)
    targets = to_unit_range(dataset.target.numbers()[:, None]).ravel()
    sums, _ = _sum_over_tiles(
        lambda tile, sums: add_differences(rows, targets, tile, _N_NEIGHBORS, sums),
        dataset,
        (2, dataset.n_features + 1),
        n_threads,
    )
    of_misses, of_hits = ratio(sums[:, :-1], sums[:, -1:])
    return of_misses - of_hits


def _sum_over_tiles(
    add: Callable[[int, np.ndarray], float], dataset: Dataset, shape: tuple[int, ...], n_threads: int
) -> tuple[Float[np.ndarray, "*shape"], float]:
    """Total what ``add`` writes to an array of this shape for each tile of queries, and the weights that it returns."""
    n_tiles = -(-dataset.n_rows // QUERIES_PER_TILE)
    # Each tile has its own sums, so that the total does not depend on the threads.
    sums, query_weights = np.zeros((n_tiles, *shape)), np.zeros(n_tiles)

    def work(start: int, stop: int) -> None:
        for tile in range(start, stop):
            query_weights[tile] = add(tile, sums[tile])

    run_ranges(work, n_tiles, n_threads)
    return sums.sum(axis=0), query_weights.sum()


def _sorted_by_class(dataset: Dataset, labels: Int[np.ndarray, " rows"], n_classes: int) -> ReliefRows:
    order = np.argsort(labels, kind="stable")
    columns, nominal = np.empty(dataset.values.T.shape), dataset.schema.n_levels > 0
    for tile in tiles(dataset.n_features, 4 * 8 * dataset.n_rows):
        values = dataset.values[order, tile]
        values = np.where(nominal[tile], values, to_unit_range(values))
        columns[tile] = np.where(np.isnan(values), _MISSING, values).T
    return ReliefRows(
        columns,
        dataset.weights[order],
        order if dataset.blocks is None else dataset.blocks[order],
        np.searchsorted(labels[order], np.arange(n_classes + 1)),
        np.bincount(labels, dataset.weights, n_classes),
    )
