"""k nearest neighbours, by the rules of Weka's IBk."""

from jaxfs._utils.options import check_count
from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator


class KNN(NeighbourEvaluator):
    """Scores a subset by a k-nearest-neighbour model, with the rules of Weka's IBk.

    The k nearest training rows vote, and so does every row that ties with the k-th. A tied vote goes to the
    first class. For a numeric target, the prediction is the weighted mean over those rows. With ``cv="auto"``,
    subsets are scored by leave-one-out.

    Args:
        n_neighbors: How many rows vote. A row's weight scales its vote, but it still counts as one neighbour.
        scale: How numeric columns are made comparable, as for ``EDT``. The default is Weka's.
        missing: How far a missing value is from others, as for ``EDT``. The default is Weka's.
        backend: Where the scores are computed, as for ``EDT``.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> sepals, petals = [1, 1, 0, 0], [0, 0, 1, 1]
        >>> jaxfs.score_subsets(X, y, [sepals, petals], jaxfs.KNN(n_neighbors=3)).round(2)
        array([0.75, 0.96])

        A numeric target is scored by R2. Here it is the petal's width, which its length predicts best.

        >>> jaxfs.score_subsets(X[:, :3], X[:, 3], [[1, 1, 0], [0, 0, 1]], jaxfs.KNN()).round(1)
        array([0.8, 0.9])

    References:
        Aha, Kibler and Albert, "Instance-Based Learning Algorithms", Machine Learning 6, 1991.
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
