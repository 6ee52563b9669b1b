"""Lists the fits that a validation needs: one for each fold, or for each block under leave-one-out."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from jaxfs._utils.arrays import pad_to
from jaxfs.data.splits import Validation
from jaxfs.evaluators.linear.design import padded_length


class Fits:
    """A validation's fits, as arrays over the design's padded rows.

    Attributes:
        folds: The fold that each fit belongs to.
        positions: Where each fit's queries are among those of its fold.
        queries: The rows that each fit predicts, of shape ``[fits, queries]``, padded with its last row.
        query_weights: The weights of those rows, which are zero for the padding.
    """

    def __init__(self, validation: Validation, weights: Float[np.ndarray, " padded_rows"]) -> None:
        self._validation, self._weights = validation, weights
        self.folds, self.positions, queries = zip(
            *(
                (index, positions, fit.query)
                for index, fold in enumerate(validation.folds)
                for fit, positions in validation.fits(fold)
            ),
            strict=True,
        )
        length = padded_length(max(map(len, queries)))
        self.queries = np.stack([pad_to(rows, length, fill=rows[-1]) for rows in queries])
        self.query_weights = np.stack([pad_to(weights[rows], length) for rows in queries])

    def __len__(self) -> int:
        return len(self.folds)

    def training_weights(self) -> Iterator[Float[np.ndarray, " padded_rows"]]:
        """Yield each row's weight in each fit. Under leave-one-out, they would be too many to keep."""
        for fold in self._validation.folds:
            for fit, _ in self._validation.fits(fold):
                yield np.bincount(fit.train, self._weights[fit.train], len(self._weights))
