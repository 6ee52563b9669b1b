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
    """Beam search: forward selection that keeps several subsets of each size.

    Each step extends every kept subset by every feature, and keeps the best ``width`` of the results. A tie goes
    to the child of the better parent, and then to the lowest index.

    It also takes the options of ``StepwiseSearch``.

    Args:
        width: How many subsets each step keeps. A width of 1 is forward selection.
        patience: Stop after this many steps in a row that do not beat the best score so far.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(jaxfs.Beam(width=3), "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        W. Siedlecki and J. Sklansky, "On automatic feature selection", International Journal of Pattern
        Recognition and Artificial Intelligence, 1988.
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
    """The genes that may be added to a parent, except those that would repeat a child of an earlier parent."""
    lacking = beam[:parent] & ~beam[parent]
    repeats = lacking[lacking.sum(axis=1) == 1].any(axis=0)
    additions = space.neighbours(beam[parent], add=True, remove=False)
    return additions[~repeats[additions]]
