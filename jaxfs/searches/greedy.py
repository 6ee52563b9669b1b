"""The move that the sequential searches share: to the best subset one flip away."""

import numpy as np
from jaxtyping import Int

from jaxfs.searches.candidates import Flips, Genes
from jaxfs.searches.run import Losses, SearchRun, Steps


def best_flip(
    run: SearchRun, genes: Genes, flips: Int[np.ndarray, " flips"], *, to_filter: bool = False
) -> Steps[tuple[Genes, float]]:
    """The best of these neighbours and its loss; the first listed on a tie."""
    candidates = Flips.of([genes], [flips])
    losses = yield from run.score(candidates, to_filter=to_filter)
    if genes[flips].all() and (escape := (yield from escape_failures(run, genes, losses))):
        return escape
    return candidates.one(losses.argmin()), float(losses.min())


def escape_failures(run: SearchRun, genes: Genes, losses: Losses) -> Steps[tuple[Genes, float] | None]:
    """A part of ``genes`` that the model works on and its loss, if it has so far failed on every subset.

    With two features that each break the model, no single removal helps, and removing at random would lose
    good features. So ever smaller blocks are added back, and each is kept if the model still works.
    """
    if run.answer is not None or run.stop or np.isfinite(losses).any() or genes.sum() < 2:
        return None
    kept, kept_loss, blocks = np.zeros_like(genes), np.inf, [np.flatnonzero(genes)]
    while blocks:
        block, tried = blocks.pop(0), kept.copy()
        tried[block] = True
        if (loss := (yield from run.score_one(tried))) < np.inf:
            kept, kept_loss = tried, loss
        elif len(block) > 1:
            blocks += np.array_split(block, 2)
    return None if kept_loss == np.inf or (kept == genes).all() else (kept, kept_loss)
