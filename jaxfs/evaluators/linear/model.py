"""The contract of a penalised linear model, and the algebra that the models share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float, Shaped

# Up to this size, a batch of systems is solved faster by elimination than by a library call for each.
MAX_ELIMINATED = 32
_MIN_PENALTY = 1e-11  # This share of the total weight keeps the Gram matrix of copied columns invertible.

Coefficients = tuple[Float[Array, "outputs columns"], Float[Array, " outputs"]]  # The slopes and intercepts.


@dataclass(frozen=True)
class Model(ABC):
    """A linear model with an L2 penalty on its slopes. A subclass must be a pytree.

    Its targets are one row of numbers, the indicator of the second of two classes, or an indicator for each of
    three or more classes.

    Attributes:
        penalty: The weight of the squared slopes in the loss.
        needs: What the metric needs, as in ``Metric``, or ``"errors"`` for each fit's sum of squared errors.
    """

    penalty: float
    needs: str = field(metadata={"static": True})

    @abstractmethod
    def fit(
        self,
        columns: Float[Array, "columns rows"],
        targets: Float[Array, "outputs rows"],
        weights: Float[Array, " rows"],
    ) -> Coefficients:
        """Fit on columns whose weighted means are zero."""

    @abstractmethod
    def log_odds(self, decisions: Float[Array, "outputs queries"]) -> Float[Array, "classes queries"]:
        """The log of each class's probability, up to a constant for each query."""

    def outputs(self, decisions: Float[Array, "outputs queries"]) -> Shaped[Array, "queries *classes"]:
        """Turn the linear predictions into numbers, classes or probabilities, whichever the metric needs."""
        if self.needs == "numbers":
            return decisions[0]
        log_odds = self.log_odds(decisions)
        return log_odds.argmax(axis=0) if self.needs == "labels" else jax.nn.softmax(log_odds, axis=0).T

    def penalty_for(self, total_weight: Float[Array, ""]) -> Float[Array, ""]:
        return jnp.maximum(self.penalty, _MIN_PENALTY * total_weight)


def solve(matrix: Float[Array, "size size"], sides: Float[Array, "sides size"]) -> Float[Array, "sides size"]:
    """Solve a symmetric positive definite system for each right-hand side."""
    size = len(matrix)
    if size > MAX_ELIMINATED:
        return cho_solve(cho_factor(matrix, lower=True), sides.T).T

    def eliminate(index: Array, system: Array) -> Array:
        """Take one step of Gauss-Jordan elimination, by columns. Such a matrix needs no pivoting."""
        pivot = system[:, index, None] / system[index, index]
        return jnp.where(jnp.arange(size)[None] == index, pivot, system - pivot * system[None, index])

    return lax.fori_loop(0, size, eliminate, jnp.concatenate([matrix, sides]))[size:]


def for_each(function: Callable[[Any], Array], items: Any, vectorised: bool) -> Array:
    """Map over the leading axis: all at once, or in turn, which keeps a large fit in a CPU's cache."""
    return jax.vmap(function)(items) if vectorised else lax.map(function, items)
