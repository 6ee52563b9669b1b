"""Records what a search's population held, for ``plot_population``."""

import numpy as np
import pandas as pd

from jaxfs.engine.progress import Progress

_MAX_SNAPSHOTS = 128


class PopulationLog:
    """A callback that keeps each feature's share of the population, at evenly spaced generations.

    It holds the latest fit only, and at most 129 generations however long the search runs.
    """

    def __init__(self) -> None:
        self._kept: dict[int, np.ndarray] = {}
        self._latest: dict[int, np.ndarray] = {}
        self._stride = 1

    def __call__(self, progress: Progress) -> None:
        generation = progress.generation
        if generation < max(self._latest, default=0):
            self._kept, self._stride = {}, 1
        self._latest = {generation: progress.shares.astype(np.float16)}
        if self._is_due(generation):
            self._kept |= self._latest
        while len(self._kept) > _MAX_SNAPSHOTS:
            self._stride *= 2
            self._kept = {each: shares for each, shares in self._kept.items() if self._is_due(each)}

    @property
    def shares(self) -> pd.DataFrame:
        """A row for each generation kept, the last included, and a column for each feature's position."""
        snapshots = self._kept | self._latest
        values = np.array(list(snapshots.values()), np.float32)
        return pd.DataFrame(values, pd.Index(list(snapshots), name="generation"))

    def _is_due(self, generation: int) -> bool:
        return (generation - 1) % self._stride == 0
