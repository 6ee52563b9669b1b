"""The nearest-neighbour classifiers. They predict on the CPU."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from jaxfs._utils.arrays import whole_weights
from jaxfs.estimators.classifier import WrapperClassifier
from jaxfs.evaluators.edt import EDT
from jaxfs.evaluators.knn import KNN


class EDTClassifier(WrapperClassifier):
    """A Euclidean Decision Table: each row gets the majority class of the nearest training rows.

    This is the model by which ``EDT`` scores a subset. It takes numeric, nominal and missing values.
    ``predict_proba`` gives each class's share of the vote.

    Args:
        scale: How numeric columns are made comparable, as for ``EDT``.
        missing: How far a missing value is from others, as for ``EDT``.
        n_jobs: How many threads predict. ``None`` uses every core, and -2 all but one.

    Attributes:
        classes_: The classes seen in ``fit``, sorted.

    Example:
        >>> model = jaxfs.EDTClassifier(scale="none").fit([[0], [0], [0], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[1], [4]]).tolist()
        ['a', 'b']
        >>> model.entries()["weight of a"].tolist()
        [2.0, 0.0]

    References:
        Guerra-Salcedo and Whitley, "Genetic Search for Feature Subset Selection: A Comparison Between CHC and
        GENESIS", 1998.
    """

    def __init__(self, *, scale: str = "robust", missing: str = "equal", n_jobs: int | None = None) -> None:
        self.scale = scale
        self.missing = missing
        self.n_jobs = n_jobs

    def _wrapper(self) -> EDT:
        return EDT(scale=self.scale, missing=self.missing)

    def entries(self) -> pd.DataFrame:
        """The decision table itself.

        Returns:
            A frame indexed by the distinct training rows. The column ``"class"`` holds each entry's majority
            class, and a column ``"weight of ..."`` for each class holds that class's total weight in the
            entry.
        """
        check_is_fitted(self)
        train = self._train
        entry_of = (
            pd.DataFrame(train.values)
            .groupby(list(range(train.n_features)), sort=False, dropna=False)
            .ngroup()
        )
        votes, whole_votes = np.zeros((2, entry_of.max() + 1, train.n_classes))
        cells = entry_of.to_numpy(), train.labels
        np.add.at(votes, cells, train.weights)
        # The majority is taken over integer weights, so that ties fall as they do in predict.
        np.add.at(whole_votes, cells, whole_weights(train.weights))
        weights = {f"weight of {train.classes[label]}": votes[:, label] for label in self._columns}
        index = pd.MultiIndex.from_frame(train.frame.iloc[np.unique(entry_of, return_index=True)[1]])
        return pd.DataFrame({"class": train.classes[whole_votes.argmax(axis=1)], **weights}, index)


class KNNClassifier(WrapperClassifier):
    """A k-nearest-neighbour classifier in which every row that ties with the k-th votes too.

    This is the model by which ``KNN`` scores a subset. It takes numeric, nominal and missing values.
    ``predict_proba`` gives each class's share of the vote.

    Args:
        n_neighbors: How many rows vote. A row's weight scales its vote, but it still counts as one neighbour.
        scale: How numeric columns are made comparable, as for ``EDT``.
        missing: How far a missing value is from others, as for ``EDT``.
        n_jobs: How many threads predict. ``None`` uses every core, and -2 all but one.

    Attributes:
        classes_: The classes seen in ``fit``, sorted.

    Example:
        >>> model = jaxfs.KNNClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[0]]).round(2)
        array([[0.67, 0.33]])

    References:
        Aha, Kibler and Albert, "Instance-Based Learning Algorithms", Machine Learning 6, 1991.
    """

    def __init__(
        self, n_neighbors: int = 5, *, scale: str = "minmax", missing: str = "far", n_jobs: int | None = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.missing = missing
        self.n_jobs = n_jobs

    def _wrapper(self) -> KNN:
        return KNN(self.n_neighbors, scale=self.scale, missing=self.missing)
