"""One run of a stepwise search: its answer so far, its costs, and the rules that stop it."""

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

_MAX_ROWS = 1024  # the clock and Ctrl-C are heeded between batches
_MAX_CELLS = 2**22


class Request(NamedTuple):
    """Subsets to be scored by the run's evaluator, or else by the search's ``filter``."""

    genes: Batch
    to_filter: bool = False


T = TypeVar("T")
Losses = Float[np.ndarray, " candidates"]
Steps: TypeAlias = Generator[Request, Losses, T]


class Halt(Exception):
    """Unwinds a search's generator once a stopping rule holds."""


@dataclass
class SearchRun:
    """What a search's generator works through. Only subsets of ``space`` can become the answer.

    Attributes:
        prior: The search's ``measure`` of each gene, if it names one.
        position: The subset last offered, which may lie outside the size limits.
        position_loss: Its loss, which like all here includes the charge for its cost, or NaN if it was not scored.
        stale: How many steps in a row have not improved the answer.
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
        return max(1, min(_MAX_ROWS, _MAX_CELLS // self.space.n_features))

    def standing(self) -> Standing:
        """Each batch is a generation. Until there is an answer, the position stands in for it."""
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
        """Each candidate's loss. Those cut off by a stop get infinity, so the rest of their step counts."""
        losses = np.full(len(candidates), np.inf)
        done = 0
        while done < len(losses) and (room := self._room()):
            batch = candidates[done : done + room]
            told = yield from self._ask(Request(batch, to_filter))
            losses[done : done + len(batch)] = np.where(np.isnan(told), np.inf, told)
            done += len(batch)
        if self.stop and not done:
            raise Halt
        return losses

    def score_one(self, genes: Genes, *, to_filter: bool = False) -> Steps[float]:
        """One subset's loss. The empty mask is worse than any other, and costs no trial."""
        if not self.space.expand(genes).any():
            return math.inf
        losses = yield from self.score(genes[None], to_filter=to_filter)
        return float(losses[0])

    def begin(self) -> Steps[float]:
        """Score the starting subset and offer it."""
        loss = yield from self.score_one(self.position)
        self.offer(self.position, loss)
        self._improved = False  # the start is no step
        self.judge()
        return loss

    def offer(self, genes: Genes, loss: float, margin: float | None = None) -> None:
        """Keep a subset that has a lower loss than the answer, or the same with fewer genes.

        With a ``margin``, its loss must instead be lower by more than that.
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
        """Make this subset the answer, for a search with its own idea of better."""
        self.answer, self.loss, self._improved = genes.copy(), float(loss), True

    def end_step(self) -> None:
        self.count_step()
        self.judge()

    def count_step(self) -> None:
        """Note whether the answer improved. Steps on the way to the size limits are never stale.

        Nor are those on the way to a subset that the model works on, for as many steps as there are genes.
        """
        self._steps += 1
        on_the_way = self.answer is None and (
            self._steps < self.space.n_genes or not self.space.holds(self.position)
        )
        self.stale = 0 if self._improved or on_the_way else self.stale + 1
        self._improved = False

    def judge(self) -> None:
        """Leave the search if a stopping rule holds."""
        if self.answer is not None and self.loss - self.space.charge(self.answer) <= self.good_loss:
            self.halt(Stop.GOOD_ENOUGH)
        if self.stale >= self.patience:
            self.halt(Stop.STALLED)
        if self.stop:
            raise Halt

    def halt(self, stop: Stop) -> None:
        """End the run at its next request. The first reason given stands."""
        self.stop = self.stop or stop

    def repair(self) -> Steps[None]:
        """If the run ended short of the size limits, spend the trial held back on a subset within them."""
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
        affordable = self.budget - self.trials - (self.answer is None)  # ``repair`` may need one
        if affordable <= 0:
            self.halt(Stop.TRIALS)
        if time.monotonic() >= self.deadline:
            self.halt(Stop.TIME)
        return 0 if self.stop else int(min(affordable, self.batch_size))
