"""The move that the sequential searches share: to the best subset one flip away."""

import numpy as np
from jaxtyping import Int

from jaxfs.searches.candidates import Flips, Genes
from jaxfs.searches.walk import Steps, Walk


def best_flip(
    walk: Walk, genes: Genes, flips: Int[np.ndarray, " flips"], *, to_filter: bool = False
) -> Steps[tuple[Genes, float]]:
    """The best of these neighbours and its loss; the first listed on a tie."""
    candidates = Flips.of([genes], [flips])
    losses = yield from walk.score(candidates, to_filter=to_filter)
    return candidates.one(losses.argmin()), float(losses.min())
