"""Hill climbing by single additions and removals."""

from dataclasses import dataclass

import numpy as np

from jaxfs.searches.candidates import to_number
from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Bidirectional(StepwiseSearch):
    """From no features, make the best single addition or removal while the score strictly rises.

    Additions win ties, then the lowest index. It never returns to a subset, so with more ``patience`` it
    leaves a local optimum instead of circling it. See ``StepwiseSearch`` for the options.
    """

    patience: int | None = 1

    def explore(self, run: SearchRun) -> Steps[None]:
        genes, visited = run.position, set()
        yield from run.begin()
        while True:
            visited.add(number := to_number(genes))
            flips = run.space.neighbours(genes, add=True, remove=True).tolist()
            if not (flips := [gene for gene in flips if number ^ 1 << gene not in visited]):
                return
            genes, loss = yield from best_flip(run, genes, np.array(flips))
            run.offer(genes, loss, margin=0)
            run.end_step()
