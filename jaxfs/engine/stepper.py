"""What the driver asks of a search and an objective that have been put together."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.arrays import AnyArray
from jaxfs.engine.best_by_size import BestBySize
from jaxfs.searches.base import Standing


class Trace(NamedTuple):
    """Each run's best subset after each of some generations. A run that has stopped repeats itself."""

    generation: Int[AnyArray, "steps runs"]
    trials: Int[AnyArray, "steps runs"]
    loss: Float[AnyArray, "steps runs"]
    size: Int[AnyArray, "steps runs"]

    @classmethod
    def of(cls, standing: Standing) -> Self:
        """One step's trace, from a standing of arrays with a leading axis of runs."""
        sizes = standing.mask.sum(axis=1, dtype="int32")
        return cls(standing.generations[None], standing.trials[None], standing.loss[None], sizes[None])


class Stepper(ABC):
    """Independent runs of one search on one objective."""

    @abstractmethod
    def advance(self, max_steps: int) -> tuple[Standing, Trace]:
        """Take from one to ``max_steps`` generations. All arrays are NumPy's, and ``Standing``'s are by run."""

    @abstractmethod
    def shares(self) -> Float[np.ndarray, " features"] | None:
        """Each feature's share of the population over all runs, if the search keeps one."""

    @abstractmethod
    def best_by_size(self) -> BestBySize:
        """The best subset that any run has scored at each size or cost."""

    def finish(self, standing: Standing) -> Standing:
        """The final standing, given the driver's last one, which may have cut the runs short."""
        return standing
