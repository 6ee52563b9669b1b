"""One run of a stepwise search: its answer so far, the work done, and the rules that stop it."""

import math
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from jaxtyping import Float

from jaxfs.searches.base import Standing, Stop
from jaxfs.searches.candidates import Batch, Candidates, Genes
from jaxfs.searches.space import Space

_MAX_ROWS = 1024  # Batches are kept small, since the time limit and Ctrl-C are checked only between them.
_MAX_CELLS = 2**22


class Request(NamedTuple):
    """Subsets to be scored by the run's evaluator, or by the search's ``filter`` if ``to_filter`` is true.

    With ``for_importances`` it holds one subset, and the reply is each feature's importance instead of a loss.
    """

    genes: Batch
    to_filter: bool = False
    for_importances: bool = False


T = TypeVar("T")
Losses = Float[np.ndarray, " candidates"]
Steps: TypeAlias = Generator[Request, Losses, T]


class Halt(Exception):
    """Raised to leave a search's generator once a stopping rule holds."""


@dataclass
class SearchRun:
    """One run of a stepwise search. ``StepwiseSearch.explore`` is given one, and does all its work through it.

    The run scores subsets, keeps the best as its answer, and applies the stopping rules. When a rule holds, it
    ends ``explore`` by raising an exception from one of its methods, which a search must not catch.

    A subset here is a boolean NumPy array with one entry for each gene of ``space``. Lower losses are better.
    A score of unknown scale is first divided by a typical score. A loss is then ``1 - score`` plus
    any ``cost_penalty``. ``begin``, ``score``, ``score_one`` and ``importances`` are generators, and must be
    called with ``yield from``.

    Attributes:
        space: The allowed subsets. Others may be scored, but ``offer`` never makes one the answer.
        rng: The run's random generator. Use no other, or the run cannot be repeated or resumed.
        ranking: Each gene's score under the search's ``measure``, or ``None`` if it has none. Higher is better.
        position: The subset that was last offered, or at first the starting subset. It may be outside the limits.
        position_loss: The loss of ``position``, or NaN if it was not scored.
        answer: The best subset so far, or ``None`` until an allowed subset with a finite loss has been offered.
        loss: The loss of ``answer``, or infinity until there is one.
        trials: How many subsets have been scored.
        stale: How many steps in a row have not improved the answer.

    Example:
        >>> import numpy as np
        >>> class BestSingle(jaxfs.StepwiseSearch):
        ...     def explore(self, run):
        ...         singles = np.eye(run.space.n_genes, dtype=bool)
        ...         losses = yield from run.score(singles)
        ...         run.offer(singles[losses.argmin()], losses.min())
        ...         run.end_step()
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> jaxfs.FeatureSelector(BestSingle(), "consistency").fit(X, y).get_support(indices=True)
        array([3])
    """

    space: Space
    rng: np.random.Generator
    ranking: Float[np.ndarray, " genes"] | None
    position: Genes
    budget: float = math.inf
    patience: float = math.inf
    good_loss: float = -math.inf
    deadline: float = math.inf

    answer: Genes | None = field(default=None, init=False)
    loss: float = field(default=math.inf, init=False)
    position_loss: float = field(default=math.nan, init=False)
    trials: int = field(default=0, init=False)
    batches: int = field(default=0, init=False)
    stale: int = field(default=0, init=False)
    stop: Stop = field(default=Stop.RUNNING, init=False)
    _steps: int = field(default=0, init=False)
    _improved: bool = field(default=False, init=False)

    @property
    def batch_size(self) -> int:
        """How many subsets the evaluator is sent at once, at most. It is smaller on a wide table."""
        return max(1, min(_MAX_ROWS, _MAX_CELLS // self.space.n_features))

    def standing(self) -> Standing:
        """The run's status, with each batch as a generation. Until there is an answer, it shows ``position``."""
        genes, loss = (self.position, self.position_loss) if self.answer is None else (self.answer, self.loss)
        fields = (
            self.space.expand(genes),
            loss - self.space.charge(genes),
            self.trials,
            self.batches,
            self.stop,
        )
        return Standing(*map(np.asarray, fields))

    def score(self, candidates: Candidates, *, to_filter: bool = False) -> Steps[Losses]:
        """Score many subsets, which is much faster than scoring them one by one. Each is one trial.

        Args:
            candidates: A boolean matrix with a row for each subset. It is split into batches as needed.
            to_filter: Whether to score with the search's ``filter`` instead of the selector's evaluator.

        Returns:
            Each subset's loss. It is infinite if the model failed on the subset. If the trials or the time run
            out part of the way, the remaining losses are infinite too, so the search can still use the others.
        """
        losses = np.full(len(candidates), np.inf)
        done = 0
        while done < len(losses) and (room := self._room()):
            batch = candidates[done : done + room]
            batch_losses = yield from self._ask(Request(batch, to_filter))
            losses[done : done + len(batch)] = np.where(np.isnan(batch_losses), np.inf, batch_losses)
            done += len(batch)
        if self.stop and not done:
            raise Halt
        return losses

    def score_one(self, genes: Genes, *, to_filter: bool = False) -> Steps[float]:
        """Score one subset.

        Args:
            genes: The subset.
            to_filter: Whether to score with the search's ``filter`` instead of the selector's evaluator.

        Returns:
            Its loss. A subset with no features has an infinite loss, and costs no trial.
        """
        if not self.space.expand(genes).any():
            return math.inf
        losses = yield from self.score(genes[None], to_filter=to_filter)
        return float(losses[0])

    def importances(self, genes: Genes) -> Steps[Float[np.ndarray, " genes"]]:
        """Ask how much the evaluator's model, fitted on one subset, relies on each gene. It costs no trial.

        An evaluator that cannot say is refused with a ``ValueError``.

        Args:
            genes: The subset.

        Returns:
            The sum of each gene's features' importances. It is 0 for a gene outside the subset.
        """
        if not self._room():
            raise Halt
        by_feature = yield Request(genes[None], for_importances=True)
        self.batches += 1
        return self.space.totals(by_feature)

    def begin(self) -> Steps[float]:
        """Score the starting subset, ``position``, and offer it.

        Returns:
            Its loss.
        """
        loss = yield from self.score_one(self.position)
        self.offer(self.position, loss)
        self._improved = False  # The start must not count as an improvement by the first step.
        self.stop_if_due()
        return loss

    def offer(self, genes: Genes, loss: float, margin: float | None = None) -> None:
        """Make a subset the ``position``, and also the ``answer`` if it is allowed and better.

        Better means a lower loss, or the same loss with fewer genes.

        Args:
            genes: The subset.
            loss: Its loss, or NaN if it was not scored.
            margin: If given, better means a loss that is lower by more than this, whatever the size.
        """
        self.position, self.position_loss = genes, loss
        if not (loss < math.inf and self.space.holds(genes)):
            return
        if self.answer is None or (
            (loss, genes.sum()) < (self.loss, self.answer.sum())
            if margin is None
            else self.loss - loss > margin
        ):
            self.keep(genes, loss)

    def keep(self, genes: Genes, loss: float) -> None:
        """Make a subset the answer without comparing it, for a search that has its own rule for what is better.

        Args:
            genes: The subset. It is not checked, so make sure that ``space.holds(genes)``.
            loss: Its loss.
        """
        self.answer, self.loss, self._improved = genes.copy(), float(loss), True

    def end_step(self) -> None:
        """Finish a step, which is what ``patience`` counts, and end the search if a stopping rule holds."""
        self.count_step()
        self.stop_if_due()

    def count_step(self) -> None:
        """Count a step towards ``patience``, without applying the stopping rules.

        Until there is an answer, steps outside the size limits are not stale. Nor are the first ``n_genes``
        steps, which may be needed to reach a subset that the model does not fail on.
        """
        self._steps += 1
        on_the_way = self.answer is None and (
            self._steps < self.space.n_genes or not self.space.holds(self.position)
        )
        self.stale = 0 if self._improved or on_the_way else self.stale + 1
        self._improved = False

    def stop_if_due(self) -> None:
        """End the search if a stopping rule holds."""
        if self.answer is not None and self.loss - self.space.charge(self.answer) <= self.good_loss:
            self.halt(Stop.GOOD_ENOUGH)
        if self.stale >= self.patience:
            self.halt(Stop.STALLED)
        if self.stop:
            raise Halt

    def halt(self, stop: Stop) -> None:
        """End the run at its next request. If there are several reasons, the first is reported."""
        self.stop = self.stop or stop

    def repair(self) -> Steps[None]:
        """If the run ended with no answer, bring its position within the limits and score that as the answer."""
        if self.answer is None:
            genes = self.space.repaired(self.rng, self.position)
            losses = yield from self._ask(Request(genes[None]))
            self.keep(genes, losses[0])

    def _ask(self, request: Request) -> Steps[Losses]:
        losses = yield request
        self.trials, self.batches = self.trials + len(losses), self.batches + 1
        return losses + self.space.charge(request.genes)

    def _room(self) -> int:
        """How many candidates the next batch may hold."""
        # Until there is an answer, reserve one trial for ``repair``.
        affordable = self.budget - self.trials - (self.answer is None)
        if affordable <= 0:
            self.halt(Stop.TRIALS)
        if time.monotonic() >= self.deadline:
            self.halt(Stop.TIME)
        return 0 if self.stop else int(min(affordable, self.batch_size))
