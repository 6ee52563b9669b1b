"""Records what a search's population held, for ``plot_population``."""

import numpy as np
import pandas as pd

from jaxfs.engine.progress import Progress

_MAX_SNAPSHOTS = 128


class PopulationLog:
    """A callback that records which features a search favours as it goes.

    A genetic search keeps a population of subsets. At evenly spaced generations, this records the share of them
    that hold each feature. For a search with no population, it counts each run's best subset.

    Pass it as a selector's ``callbacks``, and then to ``plot_population`` or ``write_report``. It holds only the
    latest fit, and at most 129 generations however long the search runs.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> log = jaxfs.PopulationLog()
        >>> selector = jaxfs.FeatureSelector("forward", "knn", callbacks=log).fit(X, y)
        >>> log.shares.iloc[0].tolist()
        [0.0, 0.0, 0.0, 1.0]
    """

    def __init__(self) -> None:
        self._kept: dict[int, np.ndarray] = {}
        self._latest: dict[int, np.ndarray] = {}
        self._stride = 1

    def __call__(self, progress: Progress) -> None:
        """Record one generation. The search calls this."""
        generation = progress.generation
        if generation < max(self._latest, default=0):  # A new fit has begun.
            self._kept, self._stride = {}, 1
        self._latest = {generation: progress.shares.astype(np.float16)}
        if self._is_due(generation):
            self._kept |= self._latest
        while len(self._kept) > _MAX_SNAPSHOTS:
            self._stride *= 2
            self._kept = {each: shares for each, shares in self._kept.items() if self._is_due(each)}

    @property
    def shares(self) -> pd.DataFrame:
        """The share of the subsets that held each feature, from 0 to 1.

        There is a row for each recorded generation, including the last, and a column for each feature's position.
        """
        snapshots = self._kept | self._latest
        values = np.array(list(snapshots.values()), np.float32)
        return pd.DataFrame(values, pd.Index(list(snapshots), name="generation"))

    def _is_due(self, generation: int) -> bool:
        return (generation - 1) % self._stride == 0
