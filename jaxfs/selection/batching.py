"""Runs the same stage of several resamples as one compiled batch, since one small search cannot fill a GPU."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Fold, Validation
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.driver import drive
from jaxfs.engine.genetic import CompiledStepper
from jaxfs.engine.processes import count_processes
from jaxfs.engine.progress import ProgressBar
from jaxfs.engine.result import Result
from jaxfs.engine.resuming import resumable
from jaxfs.engine.stepper import Trace
from jaxfs.evaluators.base import Task
from jaxfs.searches.base import Standing
from jaxfs.searches.genetic import GeneticSearch
from jaxfs.selection.job import Job
from jaxfs.selection.running import Objectives, Runs
from jaxfs.selection.stage import Stage


def suits_batching(job: Job, stage: Stage, n_resamples: int) -> bool:
    """Whether this many stages like this one can be a batch, and that batch belongs on an accelerator.

    All the runs of a batch search one space and one table. So a stage with a ranking of its own, or with rows
    or columns that its recipe has changed, runs alone.
    """
    return (
        n_resamples > 1
        and count_processes() == 1  # Several processes share each stage's masks instead.
        and not job.config.callbacks
        and isinstance(stage.search, GeneticSearch)
        and stage.evaluator.fits_per_fold
        and stage.ranking is None
        and stage.set_aside is None
        and len(stage.task.validations) == 1
        and stage.evaluator.uses_accelerator(_times(stage.task, n_resamples))
    )


def run_batch(
    work: Sequence[tuple[Job, Stage]], dataset: Dataset, checkpoint: Checkpoint
) -> list[Result] | None:
    """Each stage's result, or ``None`` if the stages turn out to differ too much for one batch.

    The subsets are those that the stages would find alone, but each trade-off lists only the answer.

    Args:
        dataset: The table that the jobs are resamples of.
    """
    first_job, first = work[0]
    config, search = first_job.config, first.search
    if any(
        stage.task.scoring != first.task.scoring or not np.array_equal(stage.space.free, first.space.free)
        for _, stage in work
    ):
        return None
    validations = [_in_table(stage.task.validations[0], job.rows, dataset.n_rows) for job, stage in work]
    task = replace(_times(first.task, len(work)), dataset=dataset, validations=validations)
    if (objective := first.evaluator.bind(task)).device_loss is None:
        return None

    assert isinstance(search, GeneticSearch)
    checkpoint.verify_folds(fold for validation in validations for fold in validation.folds)
    seeds = [job.seed for job, _ in work]
    stepper = CompiledStepper(search, first.space, objective.device_loss, seeds, config.n_runs)
    standing, trace = drive(resumable(stepper, checkpoint), [], ProgressBar(config.progress, search.trials))
    results = []
    for index, (job, stage) in enumerate(work):
        own = slice(index * config.n_runs, (index + 1) * config.n_runs)
        # The batch's checkpoint holds the state, so the resample's own must stay empty.
        runs = Runs.of(replace(job, checkpoint=Checkpoint()), stage, Objectives(objective))
        own_standing = Standing(*(field[own] for field in standing))
        results.append(runs.result(own_standing, Trace(*(field[:, own] for field in trace))))
    return results


def _times(task: Task, n_resamples: int) -> Task:
    return replace(task, workload=task.workload.times(n_resamples))


def _in_table(validation: Validation, rows: Int[np.ndarray, " taken"], n_rows: int) -> Validation:
    """A resample's validation, with its rows numbered as in the whole table."""
    folds = tuple(Fold(rows[train], rows[query]) for train, query in validation.folds)
    if validation.blocks is None:
        return Validation(folds)
    blocks = np.zeros(n_rows, validation.blocks.dtype)
    blocks[rows] = validation.blocks
    return Validation(folds, blocks)
