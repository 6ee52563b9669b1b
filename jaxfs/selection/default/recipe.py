"""The default recipe: a small subset on which each family of models does about as well as it can."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from sklearn.base import clone

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.engine.result import Result
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.families import NEIGHBOURS, ModelFamilies, OnColumns
from jaxfs.evaluators.sklearn_compat import name_of
from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.registry import find_metric, resolve_scoring
from jaxfs.searches.base import Relative
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.searches.space import Space
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.default.candidates import Candidates, InOwnFolds
from jaxfs.selection.default.folds import shuffled_folds
from jaxfs.selection.default.proposal import Proposal
from jaxfs.selection.default.shortfall import Bound, Shortfall
from jaxfs.selection.default.steady import leak_notices, reported_task, steady_task, with_trials
from jaxfs.selection.notices import with_notices
from jaxfs.selection.sampling import clean_and_sample
from jaxfs.selection.stage import Stage

# The larger sample has at most this many rows. With many classes it has fewer, since each row then costs more.
_MAX_ROWS, _MAX_ROWS_TIMES_CLASSES, _MIN_ROWS = 50_000, 150_000, 4_000
_TRADE_OFF_SIZES = 16
_SEARCH_TRIALS, _TRIALS_PER_SUBSET = 400, 16
_DEPARTURE_ROWS = 1.2  # A change to the best prefix must lower the worst shortfall by this / n_rows.
_OWN_FOLDS, _MAX_OWN_CANDIDATES = 3, 8
_OWN_SIZES = 1, 0.4, 0.7, 1.5, 2.5, 6  # The user's model is offered these multiples of the proposed size.
_OWN_ALLOWED_LOSS = 0.003


def default_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    """Select for the families of models, or let them propose subsets to the user's own model."""
    evaluator = config.evaluator
    assert isinstance(evaluator, ModelFamilies)
    if evaluator.own_model is None:
        return (yield from _Families(config, dataset, screening, seed).select())

    is_split = dataset.blocks is None or np.ptp(dataset.blocks) > 0
    if isinstance(config.cv, str) and config.cv == "auto" and is_split:
        config = replace(config, cv=list(shuffled_folds(dataset, seed, _OWN_FOLDS).folds))
    task = replace(config.task(dataset, seed), n_threads=1)  # So few fits would not repay starting workers.
    # The families take neither scikit-learn's scorers nor a loss in their units.
    proposing = replace(config, cv=list(task.validations[0].folds) if _has_plain_folds(task) else "auto")
    if find_metric(resolve_scoring(config.scoring, dataset)) is None:
        proposing = replace(
            proposing, scoring="auto", evaluator=clone(evaluator).set_params(allowed_loss="auto")
        )
    return (yield from _Families(proposing, dataset, screening, seed).propose_to(evaluator, task))


def _has_plain_folds(task: Task) -> bool:
    return len(task.validations) == 1 and task.validations[0].blocks is None


class _Families:
    """What the families found in one table, and the stages that turn it into a result."""

    def __init__(self, config: Config, dataset: Dataset, screening: Screening, seed: int) -> None:
        assert isinstance(config.evaluator, ModelFamilies)
        self._config, self._evaluator = config, config.evaluator
        self._has_own_folds = isinstance(config.cv, str) and config.cv == "auto"
        n_outputs = 1 if dataset.is_regression else dataset.n_classes
        max_rows = int(np.clip(_MAX_ROWS_TIMES_CLASSES // n_outputs, _MIN_ROWS, _MAX_ROWS))
        sampling = replace(config, cv="loo") if self._has_own_folds else config
        self._sample = sample = clean_and_sample(sampling, dataset, screening.set_aside, seed, max_rows)
        # Leave-one-out is affordable only for neighbours.
        folds = shuffled_folds(sample.task.dataset, seed)
        validations = [each if each.blocks is None else folds for each in sample.task.validations]
        self._task = replace(sample.task, validations=validations)

        self._proposal = proposal = Proposal.of(config, sample, self._task, seed)
        self._search = self._sized_search()
        self._ranking = proposal.ranking(self._search.shortlist)
        self._space = self._search.limit(config.space, self._ranking)
        reachable = self._space.free | self._space.included | proposal.prefixes([self._space.n_genes])[0]
        self._columns = np.flatnonzero(reachable)
        steady = steady_task(sample.task, config.scoring)
        self._notices = [*sample.notices, *leak_notices(self._evaluator.neighbours, steady, self._ranking)]

    def select(self) -> Stages:
        """Answer with the proposal if it is allowed, and otherwise search for the least worst shortfall."""
        proposal, search, sample = self._proposal, self._search, self._sample
        members = self._evaluator.members(sample.task.dataset)
        is_penalised = self._config.constraints.cost_penalty or not isinstance(search.size_penalty, Relative)
        shortfall = Shortfall(proposal, members, self._columns, 0.0 if is_penalised else search.size_penalty)
        reported = reported_task(self._task if self._has_own_folds else sample.task)
        family = self._best_family(members, reported)
        model = Bound(OnColumns(members[family], reported, self._columns))
        stage = Stage(search, model, self._space, reported, set_aside=~sample.usable)
        if self._searches:
            surrogate = proposal.yardstick.task
            stage = replace(
                stage, ranking=self._ranking, surrogate=surrogate, surrogate_evaluator=Bound(shortfall)
            )
        else:
            masks = proposal.allowed_prefixes([proposal.size, *_spread_sizes(self._space)])
            masks = masks[_distinct_places(masks)[: search.trials]]
            stage = replace(stage, search=Candidates(masks=masks), probes=masks[:1])

        result = yield stage

        validation = result.best_run if stage.validation_per_run else 0
        shortfalls = {
            name: each[0] for name, each in shortfall.by_family(result.support[None], validation).items()
        }
        unit = 1.0 if proposal.yardstick.is_skill else proposal.yardstick.unit
        in_units = {name: float(each * unit) for name, each in shortfalls.items()}
        result = replace(result, model=family, shortfalls=in_units)
        return self._finished(
            result, self._shortfall_notices(in_units, proposal.yardstick.allowed_loss * unit)
        )

    def propose_to(self, evaluator: ModelFamilies, task: Task) -> Stages:
        """Let the user's own model choose among a few sizes, on all the rows."""
        proposal, model = self._proposal, evaluator.own_model
        assert model is not None
        sizes = np.clip(np.round(np.multiply(_OWN_SIZES, max(proposal.size, 1))), 1, self._space.n_genes)
        sizes = np.array([proposal.size, *sizes, self._space.n_genes], int)
        masks, n_folds = proposal.allowed_prefixes(sizes), len(task.validations[0].folds)
        orders = proposal.fold_orders if len(proposal.fold_orders) == n_folds else [proposal.order] * n_folds
        by_fold = np.array([proposal.allowed_prefixes(sizes, order) for order in orders])
        if self._searches:
            # The prefixes may be poor under constraints, so the search's answer comes first.
            searched = (yield from self.select()).support
            masks, by_fold = np.vstack([searched, masks]), np.insert(by_fold, 0, searched, axis=1)
        places = _distinct_places(masks)[: min(_MAX_OWN_CANDIDATES, self._search.trials)]
        masks, by_fold = masks[places], by_fold[:, places]
        search = Candidates(
            masks=masks,
            allowed_loss=Relative(_OWN_ALLOWED_LOSS)
            if evaluator.allowed_loss == "auto"
            else float(evaluator.allowed_loss),
            n_rows=FoldTargets.of(task.dataset, task.validations[0]).effective_size,
        )
        scorer = InOwnFolds(model, masks, list(by_fold)) if _has_plain_folds(task) else model

        result = yield Stage(
            search, scorer, self._space, task, set_aside=~self._sample.usable, probes=masks[:1]
        )

        return self._finished(replace(result, model=name_of(model.estimator)))

    @property
    def _searches(self) -> bool:
        """Whether the search goes beyond its first generation, which holds only prefixes."""
        return self._search.trials > self._search.population

    def _sized_search(self) -> SeededCHC:
        """The search, with its options suited to the proposal."""
        config, proposal, search = self._config, self._proposal, clone(self._config.search)
        if not config.search_is_named:
            is_allowed = (
                proposal.allowed_prefixes([proposal.size]) >= proposal.prefixes([proposal.size])
            ).all()
            is_plain = is_allowed and proposal.space.costs is None and config.n_runs == 1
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
        mask, task = self._proposal.allowed_prefixes([self._proposal.size]), self._proposal.yardstick.task
        columns = np.flatnonzero(mask)
        return max(members, key=lambda name: OnColumns(members[name], task, columns).score(mask)[0])

    def _shortfall_notices(self, shortfalls: dict[str, float], allowed_loss: float) -> list[str]:
        yardstick = self._proposal.yardstick
        short = [
            f"{name} {each:.3g}" for name, each in shortfalls.items() if each > allowed_loss * (1 + 1e-9)
        ]
        skill = "R2" if yardstick.task.dataset.is_regression else "Brier skill"
        notice = (
            f"Under these limits, models give up more {skill if yardstick.is_skill else yardstick.task.scoring} "
            f"than the {allowed_loss:.3g} allowed: {', '.join(short)}. Without them, they would keep "
            f"{self._proposal.prefixes([self._proposal.size]).sum():,} features."
        )
        return [notice] if short else []

    def _finished(self, result: Result, notices: list[str] | None = None) -> Result:
        result = with_trials(result, self._search.trials)
        return with_notices(result, [*self._notices, *(notices or [])], ~self._sample.usable)


def _spread_sizes(space: Space) -> Int[np.ndarray, " sizes"]:
    """The sizes of the trade-off: all of a few, or else sizes that are spaced geometrically."""
    if space.max_genes - space.min_genes < _TRADE_OFF_SIZES:
        return np.arange(space.min_genes, space.max_genes + 1)
    return np.geomspace(space.min_genes + 1, space.max_genes + 1, _TRADE_OFF_SIZES).round().astype(int) - 1


def _distinct_places(masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, " distinct"]:
    return np.flatnonzero(~pd.Index([mask.tobytes() for mask in masks]).duplicated())
