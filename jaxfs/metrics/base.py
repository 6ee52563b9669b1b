"""The contract between wrappers and the scores of their predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float, Int, Shaped


@dataclass(frozen=True)
class Scorer(ABC):
    """Holds the true labels of each fold's queries. Shorter folds are padded with rows of no weight."""

    needs_probabilities: ClassVar[bool] = False
    labels: Int[np.ndarray, "folds queries"]

    @classmethod
    @abstractmethod
    def build(
        cls,
        labels: Int[np.ndarray, "folds queries"],
        weights: Float[np.ndarray, "folds queries"],
        n_classes: int,
    ) -> Self: ...

    @abstractmethod
    def scores(
        self, outputs: Shaped[np.ndarray, "masks folds queries *classes"]
    ) -> Float[np.ndarray, " masks"]:
        """Score predicted classes, or probabilities if the scorer needs those."""


def query_shares(weights: Float[np.ndarray, "folds queries"]) -> Float[np.ndarray, "folds queries"]:
    """Each query's part in a mean over the folds of their weighted means."""
    return weights / weights.sum(axis=1, keepdims=True) / len(weights)
