"""Fits a model on a mask's columns alone, so that its time does not depend on the table's width."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Int, Shaped

from jaxfs._utils.compiling import jit_recent
from jaxfs.evaluators.linear.design import standardise
from jaxfs.evaluators.linear.model import Coefficients, Model, for_each

_JITTER = 1e-11  # This share of the diagonal keeps the products of repeated rows positive definite.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowFits:
    """Some fits of a validation, with the whole table.

    Attributes:
        vectorised: Whether to make all the fits of a tile at once, as suits an accelerator.
    """

    values: Float[Array, "columns rows"]
    targets: Float[Array, "outputs rows"]
    weights: Float[Array, "fits rows"]
    queries: Int[Array, "fits queries"]
    query_weights: Float[Array, "fits queries"]
    vectorised: bool = field(metadata={"static": True})


@jit_recent
def outputs_from_rows(
    model: Model, fits: RowFits, tile: Int[Array, "masks width"]
) -> Shaped[Array, "masks fits ..."]:
    """Fit each mask in each fit, and return what the metric needs."""

    def of_mask(chosen: Array) -> Array:
        values = fits.values[chosen]

        def of_fit(fit: tuple[Array, Array, Array]) -> Array:
            weights, queries, query_weights = fit
            columns = standardise(values, weights)
            slopes, intercepts = _fit(model, columns, fits.targets, weights)
            decisions = (slopes @ columns + intercepts[:, None])[:, queries]
            if model.needs == "errors":
                return jnp.square(decisions[0] - fits.targets[0, queries]) @ query_weights
            return model.outputs(decisions)

        return for_each(of_fit, (fits.weights, fits.queries, fits.query_weights), fits.vectorised)

    return for_each(of_mask, tile, fits.vectorised)


@jit_recent
def slopes_from_rows(
    model: Model,
    values: Float[Array, "width rows"],
    targets: Float[Array, "outputs rows"],
    weights: Float[Array, " rows"],
) -> Float[Array, "outputs width"]:
    """The slopes of the standardised columns in one fit."""
    return _fit(model, standardise(values, weights), targets, weights)[0]


def _fit(
    model: Model,
    columns: Float[Array, "width rows"],
    targets: Float[Array, "outputs rows"],
    weights: Float[Array, " rows"],
) -> Coefficients:
    """Fit in the smaller of two spaces, so that the time is only linear in the larger of width and rows.

    The penalty does not change under rotation, and the slopes lie in the span of the training rows. So wide
    columns can be replaced by the rows' coordinates in that span, which a Cholesky factor holds.
    """
    width, n_rows = columns.shape
    if width <= n_rows:
        return model.fit(columns, targets, weights)
    trained = jnp.where(weights[None] > 0, columns, 0.0)
    products = trained.T @ trained
    factor = jnp.linalg.cholesky(products + jnp.diag(_JITTER * (jnp.diag(products) + 1)))
    centred = factor - (weights @ factor / weights.sum())[None]
    slopes, intercepts = model.fit(centred.T, targets, weights)
    return solve_triangular(factor, slopes.T, trans="T", lower=True).T @ trained.T, intercepts
