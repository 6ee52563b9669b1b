"""Branch and bound (Narendra and Fukunaga, 1977)."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np

from jaxfs.searches.candidates import Flips, from_numbers, to_number
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch

# Larger steps spread the overhead of the evaluator's call, but use an older bound and so prune less.
_CANDIDATES_PER_STEP = 128


class _Node(NamedTuple):
    """A scored subset. Its branch holds every subset that is left after dropping any of the ``optional`` genes."""

    number: int  # This is the subset, as ``to_number`` gives it.
    loss: float
    optional: list[int]


@dataclass(kw_only=True, eq=False, repr=False)
class BranchAndBound(StepwiseSearch):
    """Branch and bound: find the best subset without scoring every one.

    It removes features depth first, and skips every branch that cannot beat the best subset found. That needs a
    monotone evaluator, such as ``Consistency``, under which adding a feature never lowers the score. Other
    evaluators are refused, and so is a ``cost_penalty``.

    The answer is that of ``Exhaustive``, ties included. Without a size limit, it is the smallest subset that
    scores as well as all features. The work can still grow exponentially, so the answer is proven best only if
    ``result_.runs`` gives ``"exhausted"`` as the reason for stopping.

    It also takes the options of ``StepwiseSearch``.

    Args:
        start: A subset to beat, which gives the first bound.
        trials: Score at most this many subsets.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.BranchAndBound(size=2), "consistency").fit(X, y)
        >>> selector.get_support(indices=True), selector.result_.runs["stop"].item()
        (array([2, 3]), 'exhausted')

    References:
        P. M. Narendra and K. Fukunaga, "A branch and bound algorithm for feature subset selection", IEEE
        Transactions on Computers, 1977.
    """

    needs_monotone: ClassVar[bool] = True
    trials: int | None = 1_000_000

    def check(self, space: Space) -> None:
        if space.charges is not None:
            raise ValueError(
                "BranchAndBound cannot take a cost_penalty, under which adding a feature can lower the score. "
                "Use max_cost, or another search."
            )
        super().check(space)

    def explore(self, run: SearchRun) -> Steps[None]:
        n_genes = run.space.n_genes
        if self.start is not None:
            yield from run.begin()
        full = np.ones(n_genes, bool)
        root = _Node(to_number(full), (yield from run.score_one(full)), list(range(n_genes)))
        _keep_if_best(run, root)
        stack = [root]
        while nodes := _pop_promising(run, stack):
            parents = from_numbers([node.number for node in nodes], n_genes)
            losses = yield from run.score(Flips.of(list(parents), [node.optional for node in nodes]))
            remaining = iter(losses.tolist())
            families = [(node, list(islice(remaining, len(node.optional)))) for node in nodes]
            for node, own in reversed(families):  # The deepest node's children must end on top of the stack.
                for child in _children(node, own, run.loss):
                    _keep_if_best(run, child)
                    stack.append(child)
            run.end_step()


def _children(node: _Node, losses: list[float], bound: float) -> list[_Node]:
    """Split a node's branch, and leave out the children that are already worse than the bound.

    The most harmful removal gets the largest branch, because it is the likeliest to be pruned.
    """
    order = sorted(range(len(losses)), key=losses.__getitem__, reverse=True)
    genes = [node.optional[index] for index in order]
    return [
        _Node(node.number ^ 1 << genes[place], losses[index], genes[place + 1 :])
        for place, index in enumerate(order)
        if losses[index] <= bound
    ]


def _pop_promising(run: SearchRun, stack: list[_Node]) -> list[_Node]:
    """Pop enough nodes for one step, skipping those that cannot win. Until there is a bound, pop only one."""
    nodes: list[_Node] = []
    room, best = _CANDIDATES_PER_STEP if run.answer is not None else 1, _sort_key_of_answer(run)
    while stack and room > 0:
        node = stack.pop()
        size = node.number.bit_count()
        least = max(run.space.min_genes, size - len(node.optional))
        if least == size or least > run.space.max_genes or node.loss > best[0]:
            continue
        # With a tied loss the branch can win only on size or number. Its best case drops the highest genes.
        if node.loss == best[0]:
            dropped = sum(1 << gene for gene in sorted(node.optional)[least - size :])
            if (node.loss, least, node.number - dropped) >= best:
                continue
        if least == run.space.max_genes == size - len(node.optional):
            # Only one subset is left in this branch, so go straight to it.
            skipped = sum(1 << gene for gene in node.optional[1:])
            node = _Node(node.number - skipped, node.loss, node.optional[:1])
        nodes.append(node)
        room -= len(node.optional)
    return nodes


def _sort_key_of_answer(run: SearchRun) -> tuple[float, int, int]:
    """The answer's loss, size and number, by which subsets are compared in that order."""
    if run.answer is None:
        return math.inf, run.space.n_genes + 1, 0
    number = to_number(run.answer)
    return run.loss, number.bit_count(), number


def _keep_if_best(run: SearchRun, node: _Node) -> None:
    size = node.number.bit_count()
    if size > run.space.max_genes or node.loss > run.loss or node.loss == math.inf:
        return
    if run.answer is not None and node.loss == run.loss and size > np.count_nonzero(run.answer):
        return  # This decides most ties without the cost of computing the answer's number.
    if (node.loss, size, node.number) < _sort_key_of_answer(run):
        genes = from_numbers([node.number], run.space.n_genes)[0]
        if run.space.holds(genes):
            run.keep(genes, node.loss)
