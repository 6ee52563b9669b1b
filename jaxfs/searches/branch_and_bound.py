"""Branch and bound (Narendra and Fukunaga, 1977)."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np

from jaxfs.searches.candidates import Flips, from_numbers, to_number
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.searches.walk import Steps, Walk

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

    def explore(self, walk: Walk) -> Steps[None]:
        n_genes = walk.space.n_genes
        if self.start is not None:
            yield from walk.begin()
        full = np.ones(n_genes, bool)
        root = _Node(to_number(full), (yield from walk.score_one(full)), list(range(n_genes)))
        _consider(walk, root)
        stack = [root]
        while nodes := _pop_promising(walk, stack):
            parents = from_numbers([node.number for node in nodes], n_genes)
            losses = yield from walk.score(Flips.of(list(parents), [node.optional for node in nodes]))
            told = iter(losses.tolist())
            families = [(node, list(islice(told, len(node.optional)))) for node in nodes]
            for node, own in reversed(families):  # so that the deepest node's children end on top
                for child in _children(node, own, walk.loss):
                    _consider(walk, child)
                    stack.append(child)
            walk.end_step()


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


def _pop_promising(walk: Walk, stack: list[_Node]) -> list[_Node]:
    """Take a step's worth of nodes that may hold a better subset. Until there is a bound, take one."""
    nodes: list[_Node] = []
    room, best = _CANDIDATES_PER_STEP if walk.answer is not None else 1, _rank_of_answer(walk)
    while stack and room > 0:
        node = stack.pop()
        size = node.number.bit_count()
        least = max(walk.space.min_genes, size - len(node.optional))
        if least == size or least > walk.space.max_genes or node.loss > best[0]:
            continue
        # On a tied loss, the most that the branch can offer is to drop its highest optional genes.
        if node.loss == best[0]:
            dropped = sum(1 << gene for gene in sorted(node.optional)[least - size :])
            if (node.loss, least, node.number - dropped) >= best:
                continue
        if least == walk.space.max_genes == size - len(node.optional):
            # Only one subset is left in this branch, so go straight to it.
            skipped = sum(1 << gene for gene in node.optional[1:])
            node = _Node(node.number - skipped, node.loss, node.optional[:1])
        nodes.append(node)
        room -= len(node.optional)
    return nodes


def _rank_of_answer(walk: Walk) -> tuple[float, int, int]:
    """What subsets are compared by: loss, then size, then number."""
    if walk.answer is None:
        return math.inf, walk.space.n_genes + 1, 0
    number = to_number(walk.answer)
    return walk.loss, number.bit_count(), number


def _consider(walk: Walk, node: _Node) -> None:
    size = node.number.bit_count()
    if size > walk.space.max_genes or node.loss > walk.loss or node.loss == math.inf:
        return
    if walk.answer is not None and node.loss == walk.loss and size > np.count_nonzero(walk.answer):
        return  # most ties end here, before the answer's number is worked out
    if (node.loss, size, node.number) < _rank_of_answer(walk):
        genes = from_numbers([node.number], walk.space.n_genes)[0]
        if walk.space.holds(genes):
            walk.keep(genes, node.loss)
