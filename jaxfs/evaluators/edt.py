"""The Euclidean Decision Table (Guerra-Salcedo and Whitley)."""

from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator


class EDT(NeighbourEvaluator):
    """Scores a subset by a Euclidean Decision Table, which is a nearest-neighbour model.

    Training rows that are equal on the subset form one entry of the table, labelled with their majority
    class. A query gets the class of the nearest entry. Entries at the same distance pool their rows, so the
    order of the rows never matters. A tied vote goes to the first class, and the empty subset predicts the
    majority class. With ``cv="auto"``, subsets are scored by leave-one-out.

    For a numeric target, the prediction is the weighted mean over all the rows at the least distance. One row
    is a noisy estimate of a number, so ``KNN`` usually does better.

    Args:
        scale: How numeric columns are made comparable, learnt from each fold's training rows. ``"robust"``
            uses ranks, so that an outlier does no harm. ``"tempered"`` blends ranks with clipped standard
            scores. ``"standard"`` divides by the standard deviation, and ``"minmax"`` by the range.
            ``"none"`` keeps the values, as the paper does. Different nominal values are always 1 apart.
        missing: How far a missing value is from others. With ``"equal"``, it equals another missing value and
            is two standard deviations from any known number, so missingness can carry signal. With ``"far"``,
            which is Weka's rule, it is as far from every value as the column's range allows.
        backend: Where the scores are computed: ``"cpu"``, ``"xla"`` for any JAX device, or ``"hopper"`` for
            H100 and H200 GPUs. ``"auto"`` uses an accelerator if there is one and the job is large enough to
            gain from it. Numeric targets, and metrics that need probabilities, always run on the CPU.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> sepals, petals = [1, 1, 0, 0], [0, 0, 1, 1]
        >>> jaxfs.score_subsets(X, y, [sepals, petals], jaxfs.EDT()).round(2)
        array([0.73, 0.96])

    References:
        Guerra-Salcedo and Whitley, "Genetic Search for Feature Subset Selection: A Comparison Between CHC and
        GENESIS", 1998.
    """

    def __init__(self, *, scale: str = "robust", missing: str = "equal", backend: str = "auto") -> None:
        self.scale = scale
        self.missing = missing
        self.backend = backend

    @property
    def k(self) -> int:
        return 1
