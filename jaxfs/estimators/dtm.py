"""The decision table as a scikit-learn classifier."""

from jaxfs.estimators.classifier import WrapperClassifier
from jaxfs.evaluators.dtm import DTM


class DTMClassifier(WrapperClassifier):
    """Decision Table Majority, a classifier that looks up the training rows that match a row exactly.

    A row gets the majority class of the training rows that equal it in every column, or of all training rows
    if none does. A missing value equals a missing value. Numbers are not binned: select a few columns with
    few distinct values first, or most rows will match nothing. The ``DTM`` evaluator selects for this model.

    Args:
        n_jobs: How many threads to use. ``None`` means one for each core.

    Attributes:
        classes_: The classes seen in ``fit``, sorted.

    Example:
        No training row has snow, so it gets the commonest class.

        >>> classifier = jaxfs.DTMClassifier().fit([["sun"], ["sun"], ["rain"]], ["go", "go", "stay"])
        >>> classifier.predict([["rain"], ["snow"]]).tolist()
        ['stay', 'go']

    References:
        R. Kohavi. The power of decision tables. European Conference on Machine Learning, 1995.
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _wrapper(self) -> DTM:
        return DTM()
