"""Beam search."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxfs._utils.options import check_count
from jaxfs.searches.candidates import Batch, Flips
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Beam(StepwiseSearch):
    """Extend every kept subset by one feature and keep the best few, until a level brings nothing better.

    Ties go to the better parent, then the lowest index. See ``StepwiseSearch`` for the other options.

    Args:
        width: How many subsets each level keeps. A width of 1 is forward selection.
    """

    width: int = 5
    patience: int | None = 1

    @property
    def _removes(self) -> bool:
        return False

    def check(self, space: Space) -> None:
        check_count("width", self.width, 1)
        super().check(space)

    def explore(self, run: SearchRun) -> Steps[None]:
        beam = run.position[None]
        yield from run.begin()
        while children := Flips.of(
            list(beam), [_new_additions(run.space, beam, i) for i in range(len(beam))]
        ):
            losses = yield from run.score(children)
            beam = np.stack([children.one(child) for child in losses.argsort(kind="stable")[: self.width]])
            run.offer(beam[0], losses.min())
            run.end_step()


def _new_additions(space: Space, beam: Batch, parent: int) -> Int[np.ndarray, " flips"]:
    """A parent's additions, less those that give a child of an earlier parent."""
    lacking = beam[:parent] & ~beam[parent]
    repeats = lacking[lacking.sum(axis=1) == 1].any(axis=0)
    additions = space.neighbours(beam[parent], add=True, remove=False)
    return additions[~repeats[additions]]
