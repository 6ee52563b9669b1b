"""One fit of ridge regression."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfs.evaluators.linear.model import Coefficients, Model, solve

_SOFTNESS = 0.01  # A fitted indicator of zero becomes about this probability.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RidgeModel(Model):
    """Minimises the weighted sum of squared errors, plus the penalty times the squared slopes."""

    def fit(
        self,
        columns: Float[Array, "columns rows"],
        targets: Float[Array, "outputs rows"],
        weights: Float[Array, " rows"],
    ) -> Coefficients:
        total, weighted = weights.sum(), (columns * weights[None]).T
        means = targets @ weights / total
        return self.slopes(columns @ weighted, (targets - means[:, None]) @ weighted, total), means

    def slopes(
        self,
        gram: Float[Array, "columns columns"],
        moments: Float[Array, "outputs columns"],
        total_weight: Float[Array, ""],
    ) -> Float[Array, "outputs columns"]:
        """Solve the normal equations."""
        return solve(gram + self.penalty_for(total_weight) * jnp.eye(len(gram)), moments)

    def log_odds(self, decisions: Float[Array, "outputs queries"]) -> Float[Array, "classes queries"]:
        """Take the log of a smooth positive part of each fitted indicator. Unlike clipping, it makes no ties."""
        indicators = jnp.concatenate([1 - decisions, decisions]) if len(decisions) == 1 else decisions
        # The largest indicator is the likeliest class, so labels need no transform.
        return indicators if self.needs == "labels" else jnp.arcsinh(indicators / (2 * _SOFTNESS))
