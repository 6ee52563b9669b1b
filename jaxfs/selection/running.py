"""Prepares the independent runs of a stage for the driver, and makes a result of where they end."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from jaxfs.engine.best_by_size import BestBySize
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.failures import FailureLog
from jaxfs.engine.genetic import CompiledStepper, HostStepper
from jaxfs.engine.refinement import refine
from jaxfs.engine.rescoring import RescoredStepper
from jaxfs.engine.result import Result, score_of
from jaxfs.engine.resuming import remembering, resumable
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.engine.stepwise import StepwiseStepper
from jaxfs.engine.trade_off import TradeOff
from jaxfs.engine.units import find_unit, objective_in_units, search_in_units
from jaxfs.evaluators.base import Objective
from jaxfs.searches.base import Relative, Standing
from jaxfs.searches.genetic import GeneticSearch
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.selection.job import Job
from jaxfs.selection.stage import Stage


class Objectives(NamedTuple):
    """A stage's evaluators, bound to their tasks.

    Attributes:
        searched: What the search optimises.
        reported: What the result reports, if the search optimises a surrogate.
        filter: The search's second evaluator, if it has one.
    """

    searched: Objective
    reported: Objective | None = None
    filter: Objective | None = None

    @classmethod
    def bind(cls, stage: Stage) -> Self:
        searched = (stage.surrogate_evaluator or stage.evaluator).bind(stage.surrogate or stage.task)
        reported = None if stage.surrogate is None else stage.evaluator.bind(stage.task)
        return cls(
            searched, reported, None if stage.filter is None else stage.filter[0].bind(stage.filter[1])
        )

    def kept_in(self, checkpoint: Checkpoint) -> Self:
        """The objectives, storing their scores in the checkpoint. Its format calls the reported scores "shown"."""
        return type(self)(
            remembering(self.searched, checkpoint, "scores"),
            self.reported and remembering(self.reported, checkpoint, "shown"),
            self.filter and remembering(self.filter, checkpoint, "filter"),
        )


@dataclass(frozen=True)
class Runs:
    """A stage that is ready to run.

    Attributes:
        stage: The stage, with its space limited by the search, and its options divided by ``unit``.
        unit: A typical score, if the scores have a scale of their own, and otherwise 1.
        notices: What the checkpoint has to say, such as that the runs began on another device.
    """

    job: Job
    stage: Stage
    objectives: Objectives
    unit: float
    failures: FailureLog
    notices: tuple[str, ...]

    @classmethod
    def of(cls, job: Job, stage: Stage, objectives: Objectives) -> Self:
        searched, reported, second = objectives.kept_in(job.checkpoint)
        # Another device may rank a little differently, and the stored genes would then mean other features.
        # The checkpoint's format calls the ranking "prior".
        ranking = None if stage.ranking is None else job.checkpoint.first_value("prior", stage.ranking)
        search, space = stage.search, stage.search.limit(stage.space, ranking)
        # A surrogate has no scale of its own, so the unit is that of the score that the user sees.
        unit = find_unit(shown := reported or searched, space, stage.probes)
        reported = reported and objective_in_units(reported, unit)
        if shown.has_own_scale:
            search = search_in_units(search, unit)
            space = space.charging(job.config.constraints.cost_penalty / unit)
        second = second and objective_in_units(second, find_unit(second, space))
        failures = FailureLog(searched := objective_in_units(searched, unit))
        objectives = Objectives(failures if searched.can_fail else searched, reported, second)
        stage = replace(stage, search=search, space=space, ranking=ranking)
        return cls(job, stage, objectives, unit, failures, job.checkpoint.notices())

    def stepper(self) -> Stepper:
        """Join the search to its objective, in the way that suits the kind of each."""
        stage, (searched, reported, second), checkpoint = self.stage, self.objectives, self.job.checkpoint
        search, space, per_run = stage.search, stage.space, stage.validation_per_run
        seed, n_runs = self.job.seed, self.job.config.n_runs
        stepper: Stepper
        if isinstance(search, StepwiseSearch):
            stepper = StepwiseStepper(search, space, searched, seed, n_runs, per_run, stage.ranking, second)
        elif not isinstance(search, GeneticSearch):
            raise TypeError(f"{type(search).__name__} must subclass StepwiseSearch or GeneticSearch.")
        elif searched.device_loss is None:
            stepper = resumable(HostStepper(search, space, searched, seed, n_runs, per_run), checkpoint)
        else:
            stepper = resumable(
                CompiledStepper(search, space, searched.device_loss, seed, n_runs), checkpoint
            )
        return stepper if reported is None else RescoredStepper(stepper, reported, per_run)

    def result(self, standing: Standing, trace: Trace, seen: BestBySize | None = None) -> Result:
        """The result of runs that have ended.

        Args:
            seen: The best subsets that they scored, for the trade-off. Without them it lists only the answer.
        """
        job, stage, searched = self.job, self.stage, self.objectives.searched
        if np.isposinf(standing.loss).all():
            cause = self.failures.explain_failure(np.asarray(standing.mask)[0])
            raise ValueError(
                "The model failed on every subset that this search could answer with. Exclude the columns at "
                f"fault, or choose another search. {cause}"
            )
        standing = refine(
            standing, stage.space, self.objectives.reported or searched, stage.validation_per_run
        )
        penalty = job.config.search.size_penalty
        result = Result(
            standing,
            trace,
            job.dataset.schema.names,
            scoring=str(stage.task.scoring) if stage.task.validations else type(stage.evaluator).__name__,
            seed=job.seed,
            backend=searched.backend,
            seconds=time.perf_counter() - job.started,
            size_penalty=penalty * self.unit if isinstance(penalty, Relative) else penalty,
            notices=(*self.notices, *self.failures.notices()),
            costs=stage.space.costs,
            cost_penalty=job.config.constraints.cost_penalty,
            provenance=job.provenance,
            score_unit=self.unit,
            task=job.dataset.target.task,
        )
        return replace(result, best_subsets=self._trade_off(result, seen or BestBySize.blank(stage.space)))

    def _trade_off(self, result: Result, seen: BestBySize) -> TradeOff:
        stage, space, reported = self.stage, self.stage.space, self.objectives.reported
        scored, validation = seen.losses < np.inf, result.best_run if stage.validation_per_run else 0
        masks, losses = space.expand(np.asarray(seen.genes[scored])), np.asarray(seen.losses[scored])
        if stage.set_aside is not None:
            needless = space.expand(~space.by_gene(~stage.set_aside)) & ~result.support
            listed = ~(masks & needless).any(axis=1)
            masks, losses = masks[listed], losses[listed]
        if reported is not None and len(masks):
            losses = 1 - reported.score(masks, validation)
        scores = np.append(result.score, score_of(losses, self.unit))
        errors = stage.task.standard_errors(scores, validation)
        return TradeOff.of(np.vstack([result.support, masks]), scores, errors, space.costs)
