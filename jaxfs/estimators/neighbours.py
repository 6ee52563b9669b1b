"""The classifiers on the neighbour kernel. They predict on the CPU."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from jaxfs._utils.arrays import whole_weights
from jaxfs.estimators.classifier import WrapperClassifier
from jaxfs.evaluators.edt import EDT
from jaxfs.evaluators.knn import KNN


class EDTClassifier(WrapperClassifier):
    """A Euclidean Decision Table: each row gets the majority class of the nearest entry.

    ``predict_proba`` gives each class's share of that vote. See ``EDT`` for the options.
    """

    def __init__(self, *, scale: str = "robust", missing: str = "equal", n_jobs: int | None = None) -> None:
        self.scale = scale
        self.missing = missing
        self.n_jobs = n_jobs

    def _wrapper(self) -> EDT:
        return EDT(scale=self.scale, missing=self.missing)

    def entries(self) -> pd.DataFrame:
        """The table, indexed by the distinct training rows: each one's class, and the weight of each class in it."""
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
        np.add.at(whole_votes, cells, whole_weights(train.weights))  # as in predict
        weights = {f"weight of {train.classes[label]}": votes[:, label] for label in self._columns}
        index = pd.MultiIndex.from_frame(train.frame.iloc[np.unique(entry_of, return_index=True)[1]])
        return pd.DataFrame({"class": train.classes[whole_votes.argmax(axis=1)], **weights}, index)


class KNNClassifier(WrapperClassifier):
    """k nearest neighbours, where every row tied with the k-th votes too.

    ``predict_proba`` gives each class's share of the vote. See ``KNN`` for the options.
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
