"""The Euclidean Decision Table (Guerra-Salcedo and Whitley)."""

from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator


class EDT(NeighbourEvaluator):
    """Scores a subset by a decision table that answers each query with its nearest entry.

    Training rows that are equal on the subset form one entry, labelled with their majority class. Entries at
    the same distance pool their rows, so the order of the rows never matters. A tied vote goes to the first
    class, and the empty subset predicts the majority.

    Args:
        scale: How numeric columns are made comparable, learnt from each fold's training rows: ``"robust"``
            (by rank, so one wild value does no harm), ``"tempered"``, ``"standard"``, ``"minmax"`` or ``"none"``
            (the paper's). Different nominal values are 1 apart.
        missing: ``"equal"``: a missing value equals a missing value, and is two standard deviations from any
            known number, so missingness can carry signal. ``"far"`` is Weka's rule: it is as far from every
            value as the column's range allows.
        backend: ``"auto"``, ``"cpu"``, ``"xla"`` or ``"hopper"``.
    """

    def __init__(self, *, scale: str = "robust", missing: str = "equal", backend: str = "auto") -> None:
        self.scale = scale
        self.missing = missing
        self.backend = backend

    @property
    def k(self) -> int:
        return 1
