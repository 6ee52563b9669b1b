"""The decision table as a scikit-learn classifier."""

from jaxfs.estimators.classifier import WrapperClassifier
from jaxfs.evaluators.dtm import DTM


class DTMClassifier(WrapperClassifier):
    """Decision Table Majority (Kohavi, 1995).

    A row takes the majority class of the training rows that equal it in every column, or of all training rows
    if none does. A missing value equals a missing value. Numbers are not binned: select a few columns with
    few distinct values first, or most rows will match nothing.

    Args:
        n_jobs: The number of threads; ``None`` is every core.
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _wrapper(self) -> DTM:
        return DTM()
