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

# Wider steps amortise the evaluator's call, but go by an older bound and so prune less.
_CANDIDATES_PER_STEP = 128


class _Node(NamedTuple):
    """A scored subset, standing for all that remain of it after dropping any of ``optional``."""

    number: int
    loss: float
    optional: list[int]


@dataclass(kw_only=True, eq=False, repr=False)
class BranchAndBound(StepwiseSearch):
    """Remove features depth first, and skip every branch that cannot beat the best subset found.

    It gives ``Exhaustive``'s answer, ties included, provided that adding a feature never lowers the score;
    other evaluators are refused. Without a size limit, that is the smallest subset that scores as well as
    all features. The work can still grow exponentially, hence the default budget: the answer is proven
    best only if the run ends as exhausted. ``start`` is the subset to beat. See ``StepwiseSearch`` for
    the options.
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
        _consider(run, root)
        stack = [root]
        while nodes := _pop_promising(run, stack):
            parents = from_numbers([node.number for node in nodes], n_genes)
            losses = yield from run.score(Flips.of(list(parents), [node.optional for node in nodes]))
            told = iter(losses.tolist())
            families = [(node, list(islice(told, len(node.optional)))) for node in nodes]
            for node, own in reversed(families):  # so that the deepest node's children end on top
                for child in _children(node, own, run.loss):
                    _consider(run, child)
                    stack.append(child)
            run.end_step()


def _children(node: _Node, losses: list[float], bound: float) -> list[_Node]:
    """Split a node so that its most harmful removal heads the largest branch, the likeliest to be pruned.

    Branches that are already worse than the bound are left out.
    """
    order = sorted(range(len(losses)), key=losses.__getitem__, reverse=True)
    genes = [node.optional[index] for index in order]
    return [
        _Node(node.number ^ 1 << genes[place], losses[index], genes[place + 1 :])
        for place, index in enumerate(order)
        if losses[index] <= bound
    ]


def _pop_promising(run: SearchRun, stack: list[_Node]) -> list[_Node]:
    """Take a step's worth of nodes that may hold a better subset. Until there is a bound, take one."""
    nodes: list[_Node] = []
    room, best = _CANDIDATES_PER_STEP if run.answer is not None else 1, _rank_of_answer(run)
    while stack and room > 0:
        node = stack.pop()
        size = node.number.bit_count()
        least = max(run.space.min_genes, size - len(node.optional))
        if least == size or least > run.space.max_genes or node.loss > best[0]:
            continue
        # On a tied loss, the most that the branch can offer is to drop its highest optional genes.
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


def _rank_of_answer(run: SearchRun) -> tuple[float, int, int]:
    """What subsets are compared by: loss, then size, then number."""
    if run.answer is None:
        return math.inf, run.space.n_genes + 1, 0
    number = to_number(run.answer)
    return run.loss, number.bit_count(), number


def _consider(run: SearchRun, node: _Node) -> None:
    size = node.number.bit_count()
    if size > run.space.max_genes or node.loss > run.loss or node.loss == math.inf:
        return
    if run.answer is not None and node.loss == run.loss and size > np.count_nonzero(run.answer):
        return  # most ties end here, before the answer's number is worked out
    if (node.loss, size, node.number) < _rank_of_answer(run):
        genes = from_numbers([node.number], run.space.n_genes)[0]
        if run.space.holds(genes):
            run.keep(genes, node.loss)
