"""Fits ridge from each fold's Gram matrix, after which a squared error needs no pass over the rows."""

from dataclasses import dataclass, field
from typing import Self

import jax
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from jaxfs._utils.compiling import jit_recent
from jaxfs._utils.tiling import in_pieces
from jaxfs.evaluators.linear.design import standardise
from jaxfs.evaluators.linear.folds import Fits
from jaxfs.evaluators.linear.model import MAX_ELIMINATED, for_each
from jaxfs.evaluators.linear.ridge import RidgeModel


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GramFits:
    """What ridge needs of all the fits of a validation. Columns and targets are centred as in training.

    Attributes:
        grams: The weighted products of the standardised columns, over the training rows.
        moments: The same of the targets with the columns.
        means: The targets' means.
        totals: The weight of the training rows.
        held_out: The queries' standardised columns. For squared errors it is their Gram matrix instead, with
            the target as a last column.
        vectorised: Whether to make all the fits of a tile at once even if they are large.
    """

    grams: Float[Array, "fits columns columns"]
    moments: Float[Array, "fits outputs columns"]
    means: Float[Array, "fits outputs"]
    totals: Float[Array, " fits"]
    held_out: Float[Array, "fits columns queries"] | Float[Array, "fits columns+1 columns+1"]
    vectorised: bool = field(metadata={"static": True})

    @classmethod
    def of(
        cls,
        values: Float[np.ndarray, "columns rows"],
        targets: Float[np.ndarray, "outputs rows"],
        fits: Fits,
        needs: str,
        vectorised: bool,
    ) -> Self:
        """Form the matrices on the host."""
        (n_columns, n_rows), parts = values.shape, []
        both = np.empty((n_columns + len(targets), n_rows))
        for weights, queries, query_weights in zip(
            fits.training_weights(), fits.queries, fits.query_weights, strict=True
        ):
            for piece in in_pieces(n_columns, n_rows):
                both[piece] = standardise(values[piece], weights)
            means = targets @ weights / weights.sum()
            both[n_columns:] = targets - means[:, None]
            held_out = (
                _gram(both[:, queries], query_weights) if needs == "errors" else both[:n_columns, queries]
            )
            products = _gram(both, weights)[:, :n_columns]
            parts.append((products[:n_columns], products[n_columns:], means, weights.sum(), held_out))
        return cls(*map(np.stack, zip(*parts, strict=True)), vectorised=vectorised)  # type: ignore[misc,arg-type]


def _gram(
    columns: Float[np.ndarray, "columns rows"], weights: Float[np.ndarray, " rows"]
) -> Float[np.ndarray, "columns columns"]:
    """Weight the columns in place, and return their products."""
    columns *= np.sqrt(weights)
    return columns @ columns.T


@jit_recent
def outputs_from_grams(
    model: RidgeModel, fits: GramFits, tile: Int[Array, "masks width"]
) -> Shaped[Array, "masks fits ..."]:
    """Fit each mask in each fit, and return what the metric needs."""
    vectorised = fits.vectorised or tile.shape[1] <= MAX_ELIMINATED

    def of_mask(chosen: Array) -> Array:
        rows, columns = chosen[:, None], chosen[None]

        def of_fit(fit: Array) -> Array:
            slopes = model.slopes(
                fits.grams[fit, rows, columns], fits.moments[fit][:, chosen], fits.totals[fit]
            )
            if model.needs != "errors":
                return model.outputs(slopes @ fits.held_out[fit, chosen] + fits.means[fit, :, None])
            # The sum of (y - Xw)^2 is y'y + w'(X'X w - 2 X'y).
            fitted = (fits.held_out[fit, rows, columns] * slopes).sum(axis=1)
            return (
                fits.held_out[fit, -1, -1] + (slopes[0] * (fitted - 2 * fits.held_out[fit, -1, chosen])).sum()
            )

        return for_each(of_fit, np.arange(len(fits.totals)), vectorised)

    return for_each(of_mask, tile, vectorised)
