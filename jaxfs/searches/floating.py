"""Sequential floating selection (Pudil, Novovicova and Kittler, 1994)."""

from dataclasses import dataclass

import numpy as np

from jaxfs._utils.options import check_choice
from jaxfs.searches.greedy import best_flip
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Floating(StepwiseSearch):
    """After each addition, take earlier ones back while that beats the score and the smaller size's record.

    It goes on to the largest size allowed and answers with the best subset on the way, so on a wide table
    give it a size limit or ``patience``. The lowest index wins ties. See ``StepwiseSearch`` for the other
    options.

    Args:
        direction: ``"forward"``, or ``"backward"`` for the mirror image, which starts from all features.
    """

    direction: str = "forward"

    @property
    def _adds(self) -> bool:
        return self.direction == "forward"

    @property
    def _removes(self) -> bool:
        return self.direction == "backward"

    def check(self, space: Space) -> None:
        check_choice("direction", self.direction, ("forward", "backward"))
        super().check(space)

    def explore(self, run: SearchRun) -> Steps[None]:
        genes, forward = run.position, self._adds
        records = np.full(len(genes) + 1, np.inf)  # the least loss at each size
        records[genes.sum()] = yield from run.begin()
        while len(flips := run.space.neighbours(genes, add=forward, remove=not forward)):
            moved, loss = yield from best_flip(run, genes, flips)
            older, genes = moved == genes, moved
            while True:
                records[genes.sum()] = min(records[genes.sum()], loss)
                run.offer(genes, loss)
                if len(flips := np.flatnonzero((genes == forward) & older)) < 2:
                    break
                undone, undone_loss = yield from best_flip(run, genes, flips)
                if undone_loss >= min(loss, records[undone.sum()]):
                    break
                genes, loss = undone, undone_loss
            run.end_step()
