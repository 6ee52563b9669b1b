"""The features that an assessment compares each subset with."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.rankings.nonzeros import GAINS_THEN_COUNTS, gains_then_counts


@dataclass(frozen=True)
class Baseline:
    """All the usable features, or of a large sparse table as many as a final model can be given dense.

    Attributes:
        columns: The usable features.
    """

    dataset: Dataset
    columns: Bool[np.ndarray, " features"]
    _by_fold: dict[int, Bool[np.ndarray, " features"]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """How many features it has in each fold."""
        if not isinstance(self.dataset, SparseDataset):
            return int(self.columns.sum())
        n_dense = np.sum(self.columns & ~self.dataset.is_sparse)
        return int(min(self.columns.sum(), n_dense + self.dataset.n_listed))

    def notices(self) -> list[str]:
        if self.size == self.columns.sum():
            return []
        return [
            f'The table is sparse, so "all features" are only the best {self.size:,} of {self.columns.sum():,}. '
            f"They are ranked in each fold's training rows, by {GAINS_THEN_COUNTS}. A model that takes them all "
            "may score higher."
        ]

    def mask(self, index: int, train: Int[np.ndarray, " train"]) -> Bool[np.ndarray, " features"]:
        """Its features in the fold of this index, which has these training rows."""
        if not isinstance(self.dataset, SparseDataset):
            return self.columns
        if index not in self._by_fold:
            scores = np.where(self.dataset.is_sparse, gains_then_counts(self.dataset.take(train)), np.inf)
            best = np.lexsort((-scores, ~self.columns))[: self.size]
            self._by_fold[index] = np.isin(np.arange(len(scores)), best)
        return self._by_fold[index]
