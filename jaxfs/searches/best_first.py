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
    """Best-first search: hill climbing that can backtrack to an earlier subset.

    Each step takes the best subset from a queue, scores its neighbours, and adds them to the queue. The rules
    are Weka's: the queue keeps only the best ``patience`` subsets, the older on a tie, and a subset may be
    expanded twice.

    It also takes the options of ``StepwiseSearch``.

    Args:
        direction: ``"forward"`` adds features, ``"backward"`` removes them from the full set, and
            ``"bidirectional"`` does both.
        tolerance: An addition must raise the best score by more than this. A removal need only match it.
        patience: Stop after this many steps in a row without a better subset. It is also the queue's length.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(jaxfs.BestFirst(), "cfs").fit(X, y).get_support(indices=True)
        array([2, 3])

    References:
        R. Kohavi and G. H. John, "Wrappers for feature subset selection", Artificial Intelligence, 1997.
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
                # No subset outside the size limits can be the answer, so do not backtrack to one.
                queue.clear()
            children = Flips.of([genes], [run.space.neighbours(genes, add=self._adds, remove=self._removes)])
            losses = yield from run.score(children)
            if not self._adds and (escape := (yield from escape_failures(run, genes, losses))):
                run.offer(*escape)
                queue = [(run.position_loss, run.position)]
            removals = genes[children.flipped].tolist()
            for child, (removes, loss) in enumerate(zip(removals, losses.tolist(), strict=True)):
                # Build only the children that may win, since on a wide table thousands may tie.
                if run.answer is None or (loss <= run.loss if removes else run.loss - loss > self.tolerance):
                    run.offer(children.one(child), loss, None if removes else self.tolerance)
            best = losses.argsort(kind="stable")[: self.patience]
            queue += [(losses[child], children.one(child)) for child in best]
            queue = sorted(queue, key=lambda entry: entry[0])[: self.patience]
            run.end_step()
