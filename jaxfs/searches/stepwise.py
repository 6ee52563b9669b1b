"""The base of searches that keep their state on the host."""

import contextlib
import math
import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxfs._utils.options import check_choice, check_count, check_number
from jaxfs._utils.placement import Workload
from jaxfs.searches.base import SMALL_SIZE, Search, Stop, typical_size
from jaxfs.searches.candidates import Genes
from jaxfs.searches.run import Halt, SearchRun, Steps
from jaxfs.searches.space import Space


@dataclass(kw_only=True, eq=False, repr=False)
class StepwiseSearch(Search):
    """A search written as a generator, which yields batches of subsets and is sent their losses.

    The seed and the losses decide every request, so replaying the losses rebuilds a run.

    Args:
        start: The subset to start from, as feature indices or names, or ``"random"``. ``None`` is the
            search's own start.
        size: Answer with exactly this many features. ``None`` allows any size within the selector's limits.
        good_enough: Stop after a step once the answer scores at least this.
        patience: Stop after this many steps in a row without a better answer.
        trials: Score at most this many subsets.
        seconds: Stop at the first batch that would begin later than this.
    """

    start: Sequence[int | str] | str | None = None
    size: int | None = None
    good_enough: float | None = None
    patience: Any = None
    trials: int | None = None
    seconds: float | None = None

    feature_options = ("start",)

    @abstractmethod
    def explore(self, run: SearchRun) -> Steps[None]:
        """Score subsets and offer them through ``run``, ending each step there. Return when none is left."""

    @property
    def score_options(self) -> tuple[str, ...]:
        return ("good_enough",)

    def check(self, space: Space) -> None:
        for option, count in (("patience", self._patience), ("trials", self.trials)):
            if count is not None:
                check_count(option, count, 1)
        if self.good_enough is not None:
            check_number("good_enough", self.good_enough)
        if self.seconds is not None:
            check_number("seconds", self.seconds, 0)
        space = self.limit(space)
        if isinstance(self.start, str):
            check_choice("start", self.start, ["random"])
        elif self.start is not None:
            self._check_start(space)

    def limit(self, space: Space, ranking: Float[np.ndarray, " features"] | None = None) -> Space:
        return space if self.size is None else space.of_size(self.size)

    def work(self, space: Space) -> Workload:
        """By default each step tries every feature. A search that only removes goes through all sizes."""
        if not self._adds:
            return self._within_trials(space.n_genes**2 // 2, typical_size(space))
        n_steps = self._count_steps(space)
        return self._within_trials(n_steps * space.n_genes, n_steps / 2)

    def new_run(
        self, space: Space, seed: Any, ranking: Float[np.ndarray, " features"] | None = None
    ) -> SearchRun:
        """A new run, to be passed to ``steps``. ``seed`` is anything that NumPy's ``default_rng`` takes."""
        if self.measure is not None and ranking is None:
            raise ValueError(f"{type(self).__name__} needs each feature's {self.measure} as its prior.")
        space, rng = self.limit(space), np.random.default_rng(seed)
        return SearchRun(
            space,
            rng,
            None if ranking is None else space.by_gene(np.asarray(ranking, float)),
            self._start(space, rng),
            budget=self.trials or math.inf,
            patience=self._patience or math.inf,
            good_loss=-math.inf if self.good_enough is None else 1 - self.good_enough,
            deadline=math.inf if self.seconds is None else time.monotonic() + self.seconds,
        )

    def steps(self, run: SearchRun) -> Steps[None]:
        """The whole run. When it ends, ``run`` has an answer within the space and a reason for stopping."""
        with contextlib.suppress(Halt):
            yield from self.explore(run)
        yield from run.repair()
        run.halt(Stop.EXHAUSTED)

    @property
    def _patience(self) -> int | None:
        return self.patience

    @property
    def _adds(self) -> bool:
        """Whether the search can reach subsets larger than its start. One that cannot starts full."""
        return True

    @property
    def _removes(self) -> bool:
        """Whether the search can reach subsets smaller than its start."""
        return True

    def _count_steps(self, space: Space) -> int:
        """About how many features a search that adds them will add."""
        return min(space.n_genes, self.size or SMALL_SIZE)

    def _start(self, space: Space, rng: np.random.Generator) -> Genes:
        if self.start is None:
            return np.full(space.n_genes, not self._adds)
        if isinstance(self.start, str):  # every size is as likely, where fair bits would always keep half
            drawn = rng.permutation(space.n_genes) < rng.integers(space.min_genes, space.max_genes + 1)
            return space.repaired(rng, drawn)
        return space.by_gene(self._start_mask(space))

    def _start_mask(self, space: Space) -> Genes:
        if not isinstance(self.start, Iterable):
            raise ValueError(f"start must be a list of features, 'random' or None, not {self.start!r}.")
        for feature in self.start:
            check_count("Each feature in start", feature, 0, space.n_features - 1)
        return np.isin(np.arange(space.n_features), list(self.start))

    def _check_start(self, space: Space) -> None:
        mask, name = self._start_mask(space), type(self).__name__
        if (excluded := mask & ~space.free & ~space.included).any():
            raise ValueError(f"Feature {excluded.argmax()} is in both start and exclude.")
        genes = space.by_gene(mask)
        if space.overflows(genes) and not self._removes:
            raise ValueError(
                f"start has more features, or costs more, than an answer may, and this {name} only adds."
            )
        if space.falls_short(genes) and not self._adds:
            raise ValueError(f"start has fewer features than an answer must, and this {name} only removes.")
