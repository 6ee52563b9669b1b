"""Exhaustive search."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from jaxfs._utils.options import check_count
from jaxfs._utils.placement import Workload
from jaxfs.searches.base import typical_size
from jaxfs.searches.candidates import from_numbers
from jaxfs.searches.run import SearchRun, Steps
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch


@dataclass(kw_only=True, eq=False, repr=False)
class Exhaustive(StepwiseSearch):
    """Exhaustive search: score every allowed subset, from the smallest up.

    Each step covers one size, and subsets are generated in batches rather than all at once. A tie goes to fewer
    features, and then to the lower binary number, with feature 0 as the lowest bit. So with ``good_enough`` it
    finds the smallest subset that reaches that score.

    It also takes the options of ``StepwiseSearch``.

    Args:
        start: A subset to beat.
        max_subsets: Raise an error before starting if there are more subsets than this.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = jaxfs.FeatureSelector(jaxfs.Exhaustive(), "cfs").fit(X, y)
        >>> selector.get_support(indices=True), selector.result_.trials
        (array([2, 3]), 15)
    """

    max_subsets: int = 2**20

    def check(self, space: Space) -> None:
        super().check(space)
        check_count("max_subsets", self.max_subsets, 1, 2**62)
        if (count := count_subsets(self.limit(space))) > self.max_subsets:
            stated = f"{count:,}" if count < 10**15 else f"about 10^{math.log10(count):.0f}"
            raise ValueError(
                f"An exhaustive search would score {stated} subsets, past max_subsets={self.max_subsets:,}. "
                "Lower max_features, raise max_subsets, or choose another search."
            )

    def work(self, space: Space) -> Workload:
        return self._within_trials(count_subsets(self.limit(space)), typical_size(space))

    def explore(self, run: SearchRun) -> Steps[None]:
        space = run.space
        if self.start is not None:
            yield from run.begin()
        for size in range(space.min_genes, space.max_genes + 1):
            numbers, trials_before = _numbers_with_bits(size, space.n_genes), run.trials
            while chunk := list(islice(numbers, run.batch_size)):
                batch = from_numbers(chunk, space.n_genes)
                if len(batch := batch[space.holds(batch)]):
                    losses = yield from run.score(batch)
                    run.offer(batch[losses.argmin()], losses.min())
            if run.trials > trials_before:
                run.end_step()


def count_subsets(space: Space) -> int:
    total, ways = 0, math.comb(space.n_genes, space.min_genes)
    for size in range(space.min_genes, space.max_genes + 1):
        total += ways
        ways = ways * (space.n_genes - size) // (size + 1)
    return total


def _numbers_with_bits(n_set: int, width: int) -> Iterator[int]:
    """The numbers of ``width`` bits with ``n_set`` of them set, ascending (Gosper's hack)."""
    number = (1 << n_set) - 1
    while number >> width == 0:
        yield number
        if not number:
            return
        lowest = number & -number
        carried = number + lowest
        number = carried | ((number ^ carried) >> 2) // lowest
