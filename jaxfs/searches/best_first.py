"""Best-first search, with Weka's rules."""

from dataclasses import dataclass

from jaxfs._utils.options import check_choice, check_count, check_number
from jaxfs.searches.base import Relative
from jaxfs.searches.candidates import Flips
from jaxfs.searches.greedy import escape_failures
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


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

    def explore(self, run: SearchRun) -> Steps[None]:
        queue = [((yield from run.begin()), run.position)]
        while queue:
            loss, genes = queue.pop(0)
            if not run.space.holds(genes):
                run.offer(genes, loss)
                queue.clear()  # head straight for the size limits: no score outside them can be the answer
            children = Flips.of([genes], [run.space.neighbours(genes, add=self._adds, remove=self._removes)])
            losses = yield from run.score(children)
            if not self._adds and (escape := (yield from escape_failures(run, genes, losses))):
                run.offer(*escape)
                queue = [(run.position_loss, run.position)]
            removals = genes[children.flipped].tolist()
            for child, (removes, loss) in enumerate(zip(removals, losses.tolist(), strict=True)):
                # Building a child costs its width, and thousands may tie with the answer.
                if run.answer is None or (loss <= run.loss if removes else run.loss - loss > self.tolerance):
                    run.offer(children.one(child), loss, None if removes else self.tolerance)
            best = losses.argsort(kind="stable")[: self.patience]
            queue += [(losses[child], children.one(child)) for child in best]
            queue = sorted(queue, key=lambda entry: entry[0])[: self.patience]
            run.end_step()
