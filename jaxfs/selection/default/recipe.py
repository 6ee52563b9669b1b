"""The default recipe: a small subset on which each family of models does about as well as it can."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from sklearn.base import clone

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.splits import DEFAULT_FOLDS
from jaxfs.engine.result import Result
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.families import NEIGHBOURS, ModelFamilies, OnColumns
from jaxfs.searches.base import Relative
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.searches.space import Space
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.default.candidates import Candidates, distinct
from jaxfs.selection.default.folds import shuffled_folds
from jaxfs.selection.default.proposal import Proposal
from jaxfs.selection.default.shortfall import Bound, Shortfall
from jaxfs.selection.default.steady import leak_notices, steady_task, steady_weights, with_trials
from jaxfs.selection.notices import with_notices
from jaxfs.selection.sampling import clean_and_sample
from jaxfs.selection.stage import Stage

# The larger sample has at most this many rows. With many classes it has fewer, since each row then costs more.
_MAX_ROWS, _MAX_ROWS_TIMES_CLASSES, _MIN_ROWS = 50_000, 150_000, 4_000
_TRADE_OFF_SIZES, _ROUND_SIZES = 16, (2, 3, 5, 10)
_SEARCH_TRIALS, _TRIALS_PER_SUBSET = 400, 16
_DEPARTURE_ROWS = 1.2  # A change to the best prefix must lower the worst shortfall by this / n_rows.


def default_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    return Families(config, dataset, screening, seed).select()


class Families:
    """What the families found in one table, and the stage that turns it into a result.

    Attributes:
        search: The search, with its options suited to the proposal.
        space: The subsets of the search's shortlist.
    """

    def __init__(self, config: Config, dataset: Dataset, screening: Screening, seed: int) -> None:
        assert isinstance(config.evaluator, ModelFamilies)
        self._config, self._evaluator = config, config.evaluator
        self._has_own_folds = isinstance(config.cv, str) and config.cv == "auto"
        n_outputs = 1 if dataset.is_regression else dataset.n_classes
        max_rows = int(np.clip(_MAX_ROWS_TIMES_CLASSES // n_outputs, _MIN_ROWS, _MAX_ROWS))
        sampling = replace(config, cv="loo") if self._has_own_folds else config
        sample = clean_and_sample(sampling, dataset, screening.set_aside, seed, max_rows)
        task = replace(sample.task, dataset=_in_rows(sample.task.dataset))
        self.sample = sample = sample._replace(task=task, with_queries=_in_rows(sample.with_queries))
        # Leave-one-out is affordable only for neighbours.
        folds = shuffled_folds(sample.task.dataset, seed)
        validations = [each if each.blocks is None else folds for each in sample.task.validations]
        self._task = replace(sample.task, validations=validations)

        self.proposal = proposal = Proposal.of(config, sample, self._task, seed)
        self.search = self._sized_search()
        self._ranking = proposal.ranking(self.search.shortlist)
        self.space = self.search.limit(config.space, self._ranking)
        n_listed = max(self.space.n_genes, proposal.size)
        longest = proposal.prefixes([n_listed]) | proposal.allowed_prefixes([n_listed])
        self._columns = np.flatnonzero(self.space.free | longest[0])
        self._members, size_penalty = self._evaluator.members(sample.task.dataset), self.search.size_penalty
        is_penalised = config.constraints.cost_penalty or not isinstance(size_penalty, Relative)
        self._shortfall = Shortfall(
            proposal, self._members, self._columns, 0.0 if is_penalised else size_penalty
        )
        steady = steady_task(sample.task, config.scoring)
        self._notices = [*sample.notices, *leak_notices(self._evaluator.neighbours, steady, self._ranking)]

    def select(self) -> Stages:
        """Answer with the proposal if it is allowed, and otherwise search for the least worst shortfall."""
        proposal, search, sample = self.proposal, self.search, self.sample
        members, shortfall = self._members, self._shortfall
        reported = self._task if self._has_own_folds and not self._pools_folds else sample.task
        reported = replace(reported, dataset=steady_weights(reported.dataset, reported, self._config.scoring))
        family = self._best_family(members, reported)
        model = Bound(OnColumns(members[family], reported, self._columns))
        stage = Stage(search, model, self.space, reported, set_aside=~sample.usable)
        if self.searches:
            surrogate = proposal.yardstick.task
            stage = replace(
                stage, ranking=self._ranking, surrogate=surrogate, surrogate_evaluator=Bound(shortfall)
            )
        else:
            masks = proposal.allowed_prefixes([proposal.size, *_spread_sizes(self.space)])
            masks = masks[distinct(masks)[: search.trials]]
            stage = replace(stage, search=Candidates(masks=masks), space=proposal.space, probes=masks[:1])

        result = yield stage

        shortfalls = self.shortfalls(result.support, result.best_run if stage.validation_per_run else 0)
        return self.finished(replace(result, model=family, shortfalls=shortfalls))

    def shortfalls(self, mask: Bool[np.ndarray, " features"], validation: int = 0) -> dict[str, float]:
        """What each family gives up on this subset, in the units of ``allowed_loss``."""
        by_family = self._shortfall.by_family(mask[None], validation)
        return {name: float(each[0] * self._user_unit) for name, each in by_family.items()}

    @property
    def _user_unit(self) -> float:
        return 1.0 if self.proposal.yardstick.is_skill else self.proposal.yardstick.unit

    @property
    def _pools_folds(self) -> bool:
        """Whether to report leave-one-out, because folds that lack a rare class would flatter the score."""
        dataset = self._task.dataset
        if dataset.is_regression or NEIGHBOURS not in self._members:
            return False
        return bool(np.unique(dataset.labels, return_counts=True)[1].min() < DEFAULT_FOLDS)

    @property
    def is_cut(self) -> bool:
        """Whether the constraints rule out some of the proposed subset."""
        size = [self.proposal.size]
        return bool((self.proposal.prefixes(size) & ~self.proposal.allowed_prefixes(size)).any())

    @property
    def searches(self) -> bool:
        """Whether the search goes beyond its first generation, which holds only prefixes."""
        return self.search.trials > self.search.population

    def _sized_search(self) -> SeededCHC:
        """The search, with its options suited to the proposal."""
        config, proposal, search = self._config, self.proposal, clone(self._config.search)
        if not config.search_is_named:
            is_plain = not self.is_cut and proposal.space.costs is None and config.n_runs == 1
            search.trials = search.population if is_plain else _SEARCH_TRIALS
        search.trials = min(search.trials, _TRIALS_PER_SUBSET * 2 ** min(proposal.space.n_genes, 30))
        search.shortlist, search.first_size = max(search.shortlist, proposal.size), proposal.size
        if search.departure_penalty is None:
            search.departure_penalty = Relative(_DEPARTURE_ROWS / self._task.dataset.n_rows)
        return search

    def _best_family(self, members: dict[str, Evaluator], reported: Task) -> str:
        """The family that does best on the proposed subset, whose score the result gives."""
        if NEIGHBOURS in members and reported.validations[0].blocks is not None:
            return NEIGHBOURS
        mask = self.proposal.allowed_prefixes([self.proposal.size])
        columns = np.flatnonzero(mask)
        return max(members, key=lambda name: OnColumns(members[name], reported, columns).score(mask)[0])

    def _shortfall_notices(self, shortfalls: dict[str, float]) -> list[str]:
        yardstick = self.proposal.yardstick
        allowed_loss = yardstick.allowed_loss * self._user_unit
        short = [
            f"{name} {each:.3g}" for name, each in shortfalls.items() if each > allowed_loss * (1 + 1e-9)
        ]
        skill = "R2" if yardstick.task.dataset.is_regression else "Brier skill"
        notice = (
            f"Under these limits, models give up more {skill if yardstick.is_skill else yardstick.task.scoring} "
            f"than the {allowed_loss:.3g} allowed: {', '.join(short)}. Without them, they would keep "
            f"{self.proposal.prefixes([self.proposal.size]).sum():,} features."
        )
        return [notice] if short else []

    def finished(self, result: Result) -> Result:
        """The result, with its notices and the trials that repeat it."""
        notices = self._shortfall_notices(result.shortfalls or {})
        result = with_trials(result, self.search.trials)
        return with_notices(result, [*self._notices, *notices], ~self.sample.usable)


def _spread_sizes(space: Space) -> Int[np.ndarray, " sizes"]:
    """The sizes of the trade-off: all of a few, or else sizes that are spaced geometrically, with round ones."""
    if space.max_genes - space.min_genes < _TRADE_OFF_SIZES:
        return np.arange(space.min_genes, space.max_genes + 1)
    spaced = np.geomspace(space.min_genes + 1, space.max_genes + 1, _TRADE_OFF_SIZES).round().astype(int) - 1
    return np.union1d(spaced, np.clip(_ROUND_SIZES, space.min_genes, space.max_genes))


def _in_rows(dataset: Dataset) -> Dataset:
    """Scale the weights so that the lightest stratum's rows count as one each.

    A sampled row stands for many, but a model must not treat it as that much evidence.
    """
    strata = dataset.target.strata()
    lightest = pd.Series(dataset.weights).groupby(strata).mean().min()
    return replace(dataset, weights=dataset.weights / lightest)
