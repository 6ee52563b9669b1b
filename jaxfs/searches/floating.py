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
    """Sequential floating selection: forward or backward selection that can undo its earlier steps.

    After each addition, it removes earlier features for as long as a removal beats both the current score and
    the best score yet seen at the smaller size. The lowest index wins a tie. It continues to the largest size
    allowed and returns the best subset on the way, so on a wide table give it a size limit or ``patience``.

    It also takes the options of ``StepwiseSearch``.

    Args:
        direction: ``"forward"``, or ``"backward"`` to start from all features, with additions and removals
            exchanged.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(jaxfs.Floating(size=2), "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        P. Pudil, J. Novovicova and J. Kittler, "Floating search methods in feature selection", Pattern
        Recognition Letters, 1994.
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
        best_loss_at = np.full(len(genes) + 1, np.inf)  # It is indexed by size.
        best_loss_at[genes.sum()] = yield from run.begin()
        while len(flips := run.space.neighbours(genes, add=forward, remove=not forward)):
            moved, loss = yield from best_flip(run, genes, flips)
            older, genes = moved == genes, moved
            while True:
                best_loss_at[genes.sum()] = min(best_loss_at[genes.sum()], loss)
                run.offer(genes, loss)
                if len(flips := np.flatnonzero((genes == forward) & older)) < 2:
                    break
                undone, undone_loss = yield from best_flip(run, genes, flips)
                if undone_loss >= min(loss, best_loss_at[undone.sum()]):
                    break
                genes, loss = undone, undone_loss
            run.end_step()
