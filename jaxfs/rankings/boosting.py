"""Ranks features by how much boosted trees gain from them."""

import numpy as np
from jaxtyping import Float

from jaxfs.boosting.booster import Booster
from jaxfs.boosting.layout import Settings
from jaxfs.data.dataset import Dataset


def boosting(dataset: Dataset, n_threads: int) -> Float[np.ndarray, " features"]:
    """The total gain of each feature's splits, in one fit of the default ``Boosting`` on all the rows."""
    booster = Booster(dataset, dataset.values[:0], Settings(), n_threads)
    return booster.gains(np.ones(dataset.n_features, bool))
