"""Splits the work on a large table into chunks, which keeps the temporary arrays small."""

import numpy as np
from jaxtyping import Shaped

_CELLS_PER_CHUNK = 2**21


def in_chunks(
    items: Shaped[np.ndarray, "items *rest"], cells_per_item: int
) -> list[Shaped[np.ndarray, "chunk *rest"]]:
    """Split the items, such as rows or the indices of features, along their first axis."""
    return np.array_split(items, 1 + len(items) * cells_per_item // _CELLS_PER_CHUNK)
