"""Lets the evaluator add features to each run's answer, as CFS does with its locally predictive features."""

import numpy as np

from jaxfs.evaluators.base import Objective
from jaxfs.searches.base import Standing
from jaxfs.searches.space import Space


def refine(standing: Standing, space: Space, objective: Objective, validation_per_run: bool) -> Standing:
    """Add the features that the objective wants, as far as the space allows, and score what changed."""
    masks, losses = np.array(standing.mask), np.array(standing.loss)
    for run, mask in enumerate(masks):
        room, genes = space.size_limits[1] - int(mask[space.free].sum()), space.by_gene(mask)
        for feature in objective.refine(mask, space.free, room) if room > 0 else []:
            if space.holds(larger := genes | (np.arange(space.n_genes) == space.gene_of[feature])):
                genes = larger
        if (space.expand(genes) != mask).any():
            mask[:] = space.expand(genes)
            losses[run] = 1 - objective.score(mask[None], run if validation_per_run else 0)[0]
    return standing._replace(mask=masks, loss=losses)
