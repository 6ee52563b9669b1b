"""k nearest neighbours, by the rules of Weka's IBk."""

from jaxfs._utils.options import check_count
from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator


class KNN(NeighbourEvaluator):
    """Scores a subset by a vote of the nearest rows. Every row tied with the k-th votes too.

    Args:
        n_neighbors: How many rows vote. A row's weight scales its vote; it still counts as one neighbour.
        scale, missing, backend: As for ``EDT``, but with Weka's rules as the defaults.
    """

    def __init__(
        self, n_neighbors: int = 5, *, scale: str = "minmax", missing: str = "far", backend: str = "auto"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.missing = missing
        self.backend = backend

    @property
    def k(self) -> int:
        check_count("n_neighbors", self.n_neighbors, 1)
        return int(self.n_neighbors)
