"""The base of the searches that are written as Python generators."""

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
    """The base of searches that are written as a Python generator, and the options that they all take.

    To write one, subclass this and write ``explore``, which is given a ``SearchRun``. In each step it should:

    1. build some subsets, as the rows of a boolean matrix with ``run.space.n_genes`` columns;
    2. get their losses with ``losses = yield from run.score(subsets)``;
    3. pass the best to ``run.offer``, which keeps it if it is allowed and beats the answer so far;
    4. call ``run.end_step()``.

    The search ends when ``explore`` returns, or when one of the options below stops it. To honour ``start``,
    first call ``yield from run.begin()`` and go on from ``run.position``. To add options, make the subclass a
    dataclass as in the example. To get ``run.ranking``, give it a ``measure``: a ``Ranking`` function or its name.

    Keep all state in local variables, and take all randomness from ``run.rng``. A checkpoint resumes a search by
    running it again on the stored losses.

    Args:
        start: The subset to start from, as feature indices or names, or ``"random"``. ``None`` means no
            features, or all of them for a search that only removes.
        size: Select exactly this many features. ``None`` allows any size within the selector's limits.
        good_enough: Stop after the first step at which the answer scores at least this.
        patience: Stop after this many steps in a row without a better answer. ``None`` means no limit.
        trials: Score at most this many subsets. ``None`` means no limit.
        seconds: Start no batch of subsets after this many seconds. ``None`` means no limit.

    Example:
        This search flips genes of the best subset at random.

        >>> from dataclasses import dataclass
        >>> import numpy as np
        >>> @dataclass(kw_only=True, eq=False, repr=False)
        ... class RandomFlips(jaxfs.StepwiseSearch):
        ...     rate: float = 0.25
        ...     patience: int = 5
        ...
        ...     def explore(self, run):
        ...         yield from run.begin()
        ...         while True:
        ...             parent = run.position if run.answer is None else run.answer
        ...             children = parent ^ (run.rng.random((10, run.space.n_genes)) < self.rate)
        ...             subsets = np.stack([run.space.repaired(run.rng, child) for child in children])
        ...             losses = yield from run.score(subsets)
        ...             run.offer(subsets[losses.argmin()], losses.min())
        ...             run.end_step()
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(RandomFlips(), "cfs", random_state=0).fit(X, y).get_support(indices=True)
        array([2, 3])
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
        """Carry out one run, as a generator that returns when it has nothing left to try.

        Args:
            run: What scores the subsets, keeps the answer and applies the stopping rules.
        """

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
        """Assume that each step tries every gene, and that a search that only removes goes through every size."""
        if not self._adds:
            return self._within_trials(space.n_genes**2 // 2, typical_size(space))
        n_steps = self._count_steps(space)
        return self._within_trials(n_steps * space.n_genes, n_steps / 2)

    def new_run(
        self, space: Space, seed: Any, ranking: Float[np.ndarray, " features"] | None = None
    ) -> SearchRun:
        """Make a run to pass to ``steps``. A selector does this itself.

        Args:
            space: The allowed subsets.
            seed: Anything that NumPy's ``default_rng`` takes.
            ranking: Each feature's score under ``measure``, if the search has one.

        Returns:
            A run at its starting subset.
        """
        if self.measure is not None and ranking is None:
            raise ValueError(f"{type(self).__name__} needs each feature's {self.measure} as its ranking.")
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
        """Yield each request of a whole run, and be sent its losses. A selector does this itself.

        Args:
            run: What ``new_run`` returned. At the end it has an allowed answer and a reason for stopping.
        """
        with contextlib.suppress(Halt):
            yield from self.explore(run)
        yield from run.repair()
        run.halt(Stop.EXHAUSTED)

    @property
    def _patience(self) -> int | None:
        return self.patience

    @property
    def _adds(self) -> bool:
        """Whether the search can reach subsets larger than its start. If not, it starts from all features."""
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
        # Make every size equally likely. An even chance for each gene would always keep about half.
        if isinstance(self.start, str):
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
