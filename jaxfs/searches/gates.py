"""Selection by feature weights that are trained by gradient descent."""

from dataclasses import dataclass

from jaxfs.searches.base import Measure
from jaxfs.searches.ranker import Ranker


@dataclass(kw_only=True, eq=False, repr=False)
class Gates(Ranker):
    """Rank the features by weights that are learned together, and keep the top ones.

    A gate is a feature's weight in the distance between rows. All gates are trained at once, to minimise a soft
    nearest-neighbour loss with an L1 penalty. So unlike a ranking that judges each feature alone, they find
    features that matter only together. The evaluator then chooses how many of the top features to keep.

    This is ``Ranker`` with other defaults, and it takes the same options.

    Args:
        measure: The ``Ranking`` function, or its name, that orders the features.
        prefixes: How many sizes the evaluator tries at most.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(jaxfs.Gates(size=2), "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])
    """

    measure: Measure | None = "gates"
    prefixes: int = 32
