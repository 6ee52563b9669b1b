"""One fit of logistic regression, by Newton's method with conjugate gradients.

The Hessian is never formed, so a step's time is linear in the number of classes. The columns' Gram matrix is the
preconditioner, so collinear columns need no more steps than others do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxfs.evaluators.linear.model import Coefficients, Model, solve

_TOLERANCE = 1e-6  # The last Newton step is the first that promises less than this share of the loss.
# Conjugate gradients shrink the squared residual to a share between these. It is less near the minimum, where a
# rough solve would overlook the flat directions of nearly separable classes, and so end the fit too soon.
_FORCING = 1e-4, 1e-2
_NEGLIGIBLE = 1e-24  # A squared gradient below this share of the total weight is rounding error.
_SUFFICIENT = 1e-4  # A step must gain this share of what it promises (Armijo's rule).
_MAX_STEPS, _MAX_GRADIENTS, _MIN_LENGTH = 100, 250, 2.0**-30
_MIN_CURVATURE = 1e-6
_ABSENT = -1e3  # This logit gives a class that has no training rows a probability of exactly 0.

Parameters = Float[Array, "outputs columns+1"]


class _Point(NamedTuple):
    """Parameters, and what follows from them."""

    parameters: Parameters
    logits: Float[Array, "outputs rows"]
    probabilities: Float[Array, "outputs rows"]
    loss: Float[Array, ""]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LogisticModel(Model):
    """Minimises the weighted sum of log losses, plus half the penalty times the squared slopes."""

    def fit(
        self,
        columns: Float[Array, "columns rows"],
        targets: Float[Array, "outputs rows"],
        weights: Float[Array, " rows"],
    ) -> Coefficients:
        total, is_binary = weights.sum(), len(targets) == 1
        counts = (jnp.concatenate([1 - targets, targets]) if is_binary else targets) @ weights
        priors = jnp.where(counts > 0, jnp.log(counts / total), _ABSENT)
        intercepts, penalty = priors[1:] - priors[:1] if is_binary else priors, self.penalty_for(total)
        if not is_binary:
            # Where a fold has only two classes, each holds half of the slope, which would halve its penalty.
            penalty *= jnp.where((counts > 0).sum() == 2, 2.0, 1.0)

        # This is a class's mean curvature at the start. The addition keeps it positive if a fold has one class.
        curvature = (1 - jnp.square(counts / total).sum()) / len(counts) + _MIN_CURVATURE
        gram = curvature * (columns @ (columns * weights[None]).T)
        inverse = solve(gram + penalty * jnp.eye(len(gram)), jnp.eye(len(gram)))
        with_ones = jnp.concatenate([columns, jnp.ones((1, len(weights)))])
        problem = _Problem(
            with_ones,
            with_ones.T,
            targets,
            weights[None],
            jnp.append(jnp.full(len(columns), penalty), 0.0)[None],
            jnp.pad(inverse, (0, 1)).at[-1, -1].set(1 / (curvature * total)),
        )
        parameters = problem.minimise(jnp.pad(intercepts[:, None], [(0, 0), (len(columns), 0)]))
        return parameters[:, :-1], parameters[:, -1]

    def log_odds(self, decisions: Float[Array, "outputs queries"]) -> Float[Array, "classes queries"]:
        return jnp.concatenate([jnp.zeros_like(decisions), decisions]) if len(decisions) == 1 else decisions


class _Problem(NamedTuple):
    """One fit's loss. The last column is all ones, and has no penalty."""

    columns: Float[Array, "columns+1 rows"]
    rows: Float[Array, "rows columns+1"]
    targets: Float[Array, "outputs rows"]
    weights: Float[Array, "1 rows"]
    penalties: Float[Array, "1 columns+1"]
    preconditioner: Float[Array, "columns+1 columns+1"]

    def minimise(self, start: Parameters) -> Parameters:
        def unfinished(state: tuple[_Point, Array, Array]) -> Array:
            point, promised, n_steps = state
            return (promised > _TOLERANCE * point.loss) & (n_steps < _MAX_STEPS)

        def step(state: tuple[_Point, Array, Array]) -> tuple[_Point, Array, Array]:
            point, promised, n_steps = state
            descent = -self._pull_back(point.probabilities - self.targets, point.parameters)
            direction = _conjugate_gradients(
                lambda vector: self._hessian_times(point, vector),
                descent,
                self.preconditioner,
                jnp.clip(promised / point.loss, *_FORCING),
                _NEGLIGIBLE * self.weights.sum(),
            )
            promised = (descent * direction).sum()
            return self._line_search(point, direction, promised), promised, n_steps + 1

        first = self._point(start, start @ self.columns)
        return lax.while_loop(unfinished, step, (first, jnp.array(jnp.inf), jnp.array(0)))[0].parameters

    def _point(self, parameters: Parameters, logits: Float[Array, "outputs rows"]) -> _Point:
        if len(logits) == 1:
            peaks, smaller = jnp.maximum(logits, 0), jnp.exp(-jnp.abs(logits))
            odds, totals = jnp.where(logits > 0, 1.0, smaller), 1 + smaller
        else:
            peaks = logits.max(axis=0, keepdims=True)
            odds = jnp.exp(logits - peaks)
            totals = odds.sum(axis=0, keepdims=True)
        losses = peaks - (self.targets * logits).sum(axis=0, keepdims=True) + jnp.log(totals)
        loss = losses[0] @ self.weights[0] + (self.penalties * jnp.square(parameters)).sum() / 2
        return _Point(parameters, logits, odds / totals, loss)

    def _pull_back(self, by_row: Float[Array, "outputs rows"], parameters: Parameters) -> Parameters:
        """Turn derivatives by the logits into derivatives by the parameters, and add those of the penalty."""
        weighted = by_row * self.weights
        # Each form reads its matrix in the order that the CPU multiplies fastest.
        sums = (self.columns @ weighted[0])[None] if len(weighted) == 1 else weighted @ self.rows
        return sums + self.penalties * parameters

    def _hessian_times(self, point: _Point, vector: Parameters) -> Parameters:
        change = point.probabilities * (vector @ self.columns)
        return self._pull_back(change - point.probabilities * change.sum(axis=0, keepdims=True), vector)

    def _line_search(self, point: _Point, direction: Parameters, promised: Float[Array, ""]) -> _Point:
        """Halve the step until the loss falls enough."""
        change = direction @ self.columns

        def too_long(state: tuple[_Point, Array]) -> Array:
            trial, length = state
            return (trial.loss > point.loss - _SUFFICIENT * length * promised) & (length > _MIN_LENGTH)

        def halve(state: tuple[_Point, Array]) -> tuple[_Point, Array]:
            length = state[1] / 2
            return self._point(point.parameters + length * direction, point.logits + length * change), length

        return lax.while_loop(too_long, halve, (point._replace(loss=jnp.array(jnp.inf)), jnp.array(2.0)))[0]


def _conjugate_gradients(
    times: Callable[[Parameters], Parameters],
    side: Parameters,
    preconditioner: Float[Array, "columns+1 columns+1"],
    forcing: Float[Array, ""],
    negligible: Float[Array, ""],
) -> Parameters:
    """Solve ``times(x) = side`` roughly. The residual is measured in the preconditioner's norm."""
    first = side @ preconditioner
    enough = jnp.maximum(forcing * (side * first).sum(), negligible)

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        solution, residual, direction, norm, n_steps = state
        image = times(direction)
        length = norm / jnp.maximum((direction * image).sum(), negligible * _NEGLIGIBLE)
        residual -= length * image
        preconditioned = residual @ preconditioner
        new_norm = (residual * preconditioned).sum()
        conjugate = preconditioned + new_norm / norm * direction
        return solution + length * direction, residual, conjugate, new_norm, n_steps + 1

    start: tuple[Array, ...] = jnp.zeros_like(side), side, first, (side * first).sum(), jnp.array(0)
    return lax.while_loop(lambda state: (state[3] > enough) & (state[4] < _MAX_GRADIENTS), step, start)[0]
