"""The step that the sequential searches share: move to the best subset that is one flip away."""

import numpy as np
from jaxtyping import Int

from jaxfs.searches.candidates import Flips, Genes
from jaxfs.searches.run import Losses, SearchRun, Steps


def best_flip(
    run: SearchRun, genes: Genes, flips: Int[np.ndarray, " flips"], *, to_filter: bool = False
) -> Steps[tuple[Genes, float]]:
    """Score ``genes`` with each of ``flips`` flipped, and return the best subset and its loss. The first wins a tie."""
    candidates = Flips.of([genes], [flips])
    losses = yield from run.score(candidates, to_filter=to_filter)
    if genes[flips].all() and (escape := (yield from escape_failures(run, genes, losses))):
        return escape
    return candidates.one(losses.argmin()), float(losses.min())


def escape_failures(run: SearchRun, genes: Genes, losses: Losses) -> Steps[tuple[Genes, float] | None]:
    """If the model has failed on every subset so far, find a part of ``genes`` that it works on, with its loss.

    When two features each break the model, no single removal helps, and random removals would lose good features.
    So this starts from nothing and adds the genes back in ever smaller chunks, keeping each chunk that works.
    """
    if run.answer is not None or run.stop or np.isfinite(losses).any() or genes.sum() < 2:
        return None
    kept, kept_loss, chunks = np.zeros_like(genes), np.inf, [np.flatnonzero(genes)]
    while chunks:
        chunk, tried = chunks.pop(0), kept.copy()
        tried[chunk] = True
        if (loss := (yield from run.score_one(tried))) < np.inf:
            kept, kept_loss = tried, loss
        elif len(chunk) > 1:
            chunks += np.array_split(chunk, 2)
    return None if kept_loss == np.inf or (kept == genes).all() else (kept, kept_loss)
