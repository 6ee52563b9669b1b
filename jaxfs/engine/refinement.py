"""The evaluator's last word on each run's answer, such as CFS's locally predictive step."""

import numpy as np

from jaxfs.evaluators.base import Objective
from jaxfs.searches.base import Standing
from jaxfs.searches.space import Space


def refine(standing: Standing, space: Space, objective: Objective, validation_per_run: bool) -> Standing:
    """Add the features that the objective wants, as far as the space allows, and score what changed."""
    masks, losses = np.array(standing.mask), np.array(standing.loss)
    for run, mask in enumerate(masks):
        room = space.max_genes - int(mask[space.free].sum())
        if room > 0 and (additions := objective.refine(mask, space.free, room)):
            mask[additions] = True
            losses[run] = 1 - objective.score(mask[None], run if validation_per_run else 0)[0]
    return standing._replace(mask=masks, loss=losses)
