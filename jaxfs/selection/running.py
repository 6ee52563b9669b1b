"""Takes a planned search through the engine, to its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.driver import drive
from jaxfs.engine.failures import FailureLog
from jaxfs.engine.genetic import CompiledStepper, HostStepper
from jaxfs.engine.progress import Callback, ProgressBar
from jaxfs.engine.records import BestBySize
from jaxfs.engine.refinement import refine
from jaxfs.engine.rescoring import RescoredStepper
from jaxfs.engine.result import Result, score_of
from jaxfs.engine.resuming import remembering, resumable
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.engine.stepwise import StepwiseStepper
from jaxfs.engine.trade_off import TradeOff
from jaxfs.engine.units import find_unit, objective_in_units, search_in_units
from jaxfs.evaluators.base import Objective
from jaxfs.metrics.uncertainty import standard_errors
from jaxfs.searches.base import Search, Standing
from jaxfs.searches.genetic import GeneticSearch
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.selection.pairing import Plan


class Runs(NamedTuple):
    """Independent runs of a search, ready to go.

    Attributes:
        filter_objective: The search's ``filter``, bound to the same runs.
        unit: What the scores, and the options of ``search`` and ``space`` that are like them, were divided by.
    """

    search: Search
    space: Space
    plan: Plan
    filter_objective: Objective | None
    seed: int
    n_runs: int
    checkpoint: Checkpoint
    unit: float
    failures: FailureLog

    @classmethod
    def of(
        cls,
        search: Search,
        space: Space,
        plan: Plan,
        filter_objective: Objective | None,
        seed: int,
        n_runs: int,
        checkpoint: Checkpoint,
        cost_penalty: float,
    ) -> "Runs":
        if checkpoint:
            plan = plan._replace(
                objective=remembering(plan.objective, checkpoint, "scores"),
                shown=plan.shown and remembering(plan.shown, checkpoint, "shown"),
                # Another device may rank a little differently, and the genes would then be other features.
                ranking=None if plan.ranking is None else checkpoint.first_value("prior", plan.ranking),
            )
            filter_objective = filter_objective and remembering(filter_objective, checkpoint, "filter")
        space = search.limit(space, plan.ranking)
        unit = find_unit(plan.objective, space)
        if plan.objective.has_own_scale:
            search, space = search_in_units(search, unit), space.charging(cost_penalty / unit)
        if filter_objective is not None:
            filter_objective = objective_in_units(filter_objective, find_unit(filter_objective, space))
        objective = objective_in_units(plan.objective, unit)
        failures = FailureLog(objective)
        plan = plan._replace(objective=failures if objective.can_fail else objective)
        return cls(search, space, plan, filter_objective, seed, n_runs, checkpoint, unit, failures)

    def complete(
        self, callbacks: Sequence[Callback], progress: bool | None
    ) -> tuple[Standing, Trace, BestBySize]:
        """Run until every run has stopped, or until Ctrl-C."""
        stepper, shown = self._stepper(), self.plan.shown
        rescored = None if shown is None else RescoredStepper(stepper, shown, self._validation_per_run)
        bar = ProgressBar(progress, self.search.trials)
        standing, trace = drive(rescored or stepper, callbacks, bar, self.unit)
        if isinstance(stepper, StepwiseStepper):
            standing = stepper.settle(standing)
        if np.isposinf(standing.loss).all():
            cause = self.failures.explain_failure(np.asarray(standing.mask)[0])
            raise ValueError(
                "The model failed on every subset that this search could answer with. Exclude the columns at "
                f"fault, or choose another search. {cause}"
            )
        standing = refine(standing, self.space, self.plan.objective, self._validation_per_run)
        return standing if rescored is None else rescored.rescore(standing), trace, stepper.records()

    def with_trade_off(self, result: Result, records: BestBySize) -> Result:
        seen, validation = records.losses < np.inf, result.best_run if self._validation_per_run else 0
        masks, losses = self.space.expand(np.asarray(records.genes[seen])), np.asarray(records.losses[seen])
        if self.plan.set_aside is not None:
            idle = self.space.expand(~self.space.by_gene(~self.plan.set_aside)) & ~result.support
            listed = ~(masks & idle).any(axis=1)
            masks, losses = masks[listed], losses[listed]
        if self.plan.shown is not None and len(masks):
            losses = 1 - self.plan.shown.score(masks, validation)
        masks, scores = (
            np.vstack([result.support, masks]),
            np.append(result.score, score_of(losses, self.unit)),
        )
        errors = standard_errors(self.plan.task, scores, validation)
        return replace(result, best_subsets=TradeOff.of(masks, scores, errors, self.space.costs))

    @property
    def _validation_per_run(self) -> bool:
        return len(self.plan.task.validations) > 1

    def _stepper(self) -> Stepper:
        search, space, plan, second, seed, n_runs, checkpoint, *_ = self
        objective, per_run = plan.objective, self._validation_per_run
        if isinstance(search, StepwiseSearch):
            return StepwiseStepper(search, space, objective, seed, n_runs, per_run, plan.ranking, second)
        assert isinstance(search, GeneticSearch)
        if objective.device_loss is None:
            return resumable(HostStepper(search, space, objective, seed, n_runs, per_run), checkpoint)
        return resumable(CompiledStepper(search, space, objective.device_loss, seed, n_runs), checkpoint)
