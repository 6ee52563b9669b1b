"""The contract of a stepper, which joins a search to an objective so that the driver can advance it."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.arrays import AnyArray
from jaxfs.engine.best_by_size import BestBySize
from jaxfs.searches.base import Standing


class Trace(NamedTuple):
    """The history of each run's best subset, with a row for each generation. A stopped run repeats its last row."""

    generation: Int[AnyArray, "steps runs"]
    trials: Int[AnyArray, "steps runs"]
    loss: Float[AnyArray, "steps runs"]
    size: Int[AnyArray, "steps runs"]

    @classmethod
    def of(cls, standing: Standing) -> Self:
        """A trace of one row, from the status of all runs."""
        sizes = standing.mask.sum(axis=1, dtype="int32")
        return cls(standing.generations[None], standing.trials[None], standing.loss[None], sizes[None])


class Stepper(ABC):
    """Independent runs of one search on one objective."""

    @abstractmethod
    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        """Take from one to ``max_steps`` generations. Return each run's status and new history, as NumPy arrays."""

    @abstractmethod
    def shares(self) -> Float[np.ndarray, " features"] | None:
        """The share of the population that holds each feature, over all runs, if the search has a population."""

    @abstractmethod
    def best_by_size(self) -> BestBySize:
        """The best subset that any run has scored at each size or cost."""

    def finish(self, standing: Standing) -> Standing:
        """Complete any runs that the driver cut short, given its last status, and return their final status."""
        return standing
