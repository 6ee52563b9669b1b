"""Scores columns by their best product with another, which finds pairs that say nothing apart."""

import numpy as np
from jaxtyping import Float, UInt8

from jaxfs._utils.tiling import slices
from jaxfs.relevant.codes import centred

_MAX_OUTPUTS = (
    4  # Each output costs two matrix products, so the outputs of many classes are added in a few sums.
)
_TILE_ROWS = 2048  # A fixed shape makes the products the same whatever the budget.


def pair_scores(
    codes: UInt8[np.ndarray, "columns rows"], residuals: Float[np.ndarray, "rows outputs"]
) -> Float[np.ndarray, " columns"]:
    """The greatest squared z-score for the covariance of the weighted residuals with a product of two columns.

    A greedy tree finds such a pair only after it has split on one of the two by luck.
    """
    bins, best = centred(codes), np.zeros(len(codes))
    for output in range(min(residuals.shape[1], _MAX_OUTPUTS)):
        residual = residuals[:, output::_MAX_OUTPUTS].sum(axis=1).astype(np.float32)
        sums, squares = np.zeros((2, len(codes), len(codes)), np.float32)
        for tile in slices(len(residual), _TILE_ROWS):
            left, right = bins[:, tile] * residual[tile], bins[:, tile]
            sums += left @ right.T
            squares += np.square(left) @ np.square(right).T
        np.fill_diagonal(sums, 0)
        best = np.maximum(best, (np.square(sums) / (squares + np.float32(1e-9))).max(axis=1))
    return best
