"""Weighted sums over each class's rows, as sparse products.

The time does not grow with the number of classes, and a column's sums do not depend on the other columns.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxfs._utils.tiling import tiles

BYTES_PER_CELL = 48  # The temporary arrays take this much for each value that is summed.


class ClassSums:
    """Computes weighted sums for each class that has rows.

    Attributes:
        labels: The classes that have rows.
        members: Each row's index into ``labels``.
    """

    def __init__(self, labels: Int[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"]) -> None:
        self.labels, self.members = np.unique(labels, return_inverse=True)
        # The matrix has a column for each row, so that a product reads the table once, in order.
        self._matrix = sparse.csc_array((weights, self.members, np.arange(len(labels) + 1)))

    def moments(self, values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "3 classes features"]:
        """The weight, mean and sum of squared deviations of each class's known values, or 0 if it has none."""
        values = np.ascontiguousarray(values)
        known = ~np.isnan(values)
        counts = self._matrix @ known
        means = ratio(self._matrix @ np.where(known, values, 0), counts)
        squares = self._matrix @ np.where(known, values - means[self.members], 0) ** 2
        return np.stack([counts, means, squares])

    def level_weights(
        self, values: Float[np.ndarray, "rows features"], n_levels: Int[np.ndarray, " features"]
    ) -> sparse.csr_array:
        """Each level's weight in each class. The matrix has a row for each level of each nominal column in turn."""
        nominal, n_rows = np.flatnonzero(n_levels), len(values)
        parts = [sparse.csr_array((0, len(self.labels)))]
        for tile in tiles(len(nominal), BYTES_PER_CELL * n_rows):
            codes, sizes = values[:, nominal[tile]], n_levels[nominal[tile]]
            known = ~np.isnan(codes)
            levels = (codes + (np.cumsum(sizes) - sizes))[known].astype(np.intp)
            edges = np.append(0, np.count_nonzero(known, axis=1).cumsum())
            indicators = sparse.csr_array((np.ones(len(levels)), levels, edges), (n_rows, sizes.sum()))
            parts.append((self._matrix.tocsr() @ indicators).T.tocsr())
        return sparse.vstack(parts, format="csr")


def pool(moments: Float[np.ndarray, "3 classes *rest"]) -> Float[np.ndarray, "3 *rest"]:
    """The moments of all classes together."""
    counts, means, squares = moments
    count = _total(counts)
    mean = ratio(_total(counts * means), count)
    return np.stack([count, mean, _total(squares + counts * (means - mean) ** 2)])


def ratio(above: Float[np.ndarray, "..."], below: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    """Divide, giving 0 where the divisor is not positive."""
    return above / np.where(below > 0, below, np.inf)


def _total(terms: Float[np.ndarray, "classes *rest"]) -> Float[np.ndarray, "*rest"]:
    """Sum over the classes in a fixed order. NumPy's ``sum`` would choose it by the shape of the tile."""
    return terms.cumsum(axis=0)[-1]
