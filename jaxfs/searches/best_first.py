"""Best-first search, with Weka's rules."""

from dataclasses import dataclass

from jaxfs.options import check_choice, check_count, check_number
from jaxfs.searches.base import Relative
from jaxfs.searches.candidates import Flips
from jaxfs.searches.greedy import escape_failures
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.searches.walk import Steps, Walk


@dataclass(kw_only=True, eq=False, repr=False)
class BestFirst(StepwiseSearch):
    """Expand the best queued subset, and queue its neighbours: hill climbing that can back up.

    As in Weka, the queue keeps only the best ``patience`` subsets, the older on a tie, and a subset may
    be expanded twice. See ``StepwiseSearch`` for the other options.

    Args:
        direction: ``"forward"``, ``"backward"`` (from all features) or ``"bidirectional"``.
        tolerance: An addition must raise the best score by more than this. A removal need only keep it.
    """

    direction: str = "forward"
    tolerance: float = Relative(1e-5)
    patience: int = 5

    @property
    def _adds(self) -> bool:
        return self.direction != "backward"

    @property
    def _removes(self) -> bool:
        return self.direction != "forward"

    @property
    def score_options(self) -> tuple[str, ...]:
        return *super().score_options, "tolerance"

    def check(self, space: Space) -> None:
        check_choice("direction", self.direction, ("forward", "backward", "bidirectional"))
        check_number("tolerance", self.tolerance, 0)
        check_count("patience", self.patience, 1)
        super().check(space)

    def explore(self, walk: Walk) -> Steps[None]:
        queue = [((yield from walk.begin()), walk.position)]
        while queue:
            loss, genes = queue.pop(0)
            if not walk.space.holds(genes):
                walk.offer(genes, loss)
                queue.clear()  # head straight for the size limits: no score outside them can be the answer
            children = Flips.of([genes], [walk.space.neighbours(genes, add=self._adds, remove=self._removes)])
            losses = yield from walk.score(children)
            if not self._adds and (escape := (yield from escape_failures(walk, genes, losses))):
                walk.offer(*escape)
                queue = [(walk.position_loss, walk.position)]
            removals = genes[children.flipped].tolist()
            for child, (removes, loss) in enumerate(zip(removals, losses.tolist(), strict=True)):
                # Building a child costs its width, and thousands may tie with the answer.
                if walk.answer is None or (
                    loss <= walk.loss if removes else walk.loss - loss > self.tolerance
                ):
                    walk.offer(children.one(child), loss, None if removes else self.tolerance)
            best = losses.argsort(kind="stable")[: self.patience]
            queue += [(losses[child], children.one(child)) for child in best]
            queue = sorted(queue, key=lambda entry: entry[0])[: self.patience]
            walk.end_step()
