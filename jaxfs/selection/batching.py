"""Runs the searches of all outer folds as one compiled batch, which one small search cannot fill a GPU with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxfs._utils.options import check_count
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.splits import Fold, PerRun, Validation
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.driver import drive
from jaxfs.engine.genetic import CompiledStepper
from jaxfs.engine.processes import count_processes
from jaxfs.engine.progress import ProgressBar
from jaxfs.engine.result import best_run
from jaxfs.engine.resuming import resumable
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.neighbours.device import choose_backend
from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator
from jaxfs.searches.base import Stop
from jaxfs.searches.genetic import GeneticSearch
from jaxfs.selection.registry import make_pair
from jaxfs.selection.screening import narrowed_space
from jaxfs.selection.seeds import draw_seed
from jaxfs.selection.tasks import task_for
from jaxfs.selection.workload import guess_workload


def select_together(
    selectors: Sequence[Any],
    dataset: Dataset,
    screening: Screening,
    trains: Sequence[Int[np.ndarray, " train"]],
    checkpoint: Checkpoint,
) -> Bool[np.ndarray, "folds features"] | None:
    """What each of one selector's clones would choose on its own rows, or ``None`` if they cannot share a batch.

    They can if a genetic search runs on a device's neighbour kernel. One with a prior cannot, as that gives
    each fold a space of its own. The kernel scales each fold by its training rows alone.
    """
    first = selectors[0]
    if count_processes() > 1:  # they share each fold's search instead
        return None
    if type(first) is not FeatureSelector or first.callbacks or isinstance(first.cv, PerRun):
        return None
    search, evaluator = make_pair(first.search, first.evaluator)
    if not isinstance(search, GeneticSearch) or search.measure is not None:
        return None
    if not isinstance(evaluator, NeighbourEvaluator) or choose_backend(evaluator.backend) == "cpu":
        return None
    if not first.screen:
        dataset, screening = replace(dataset, related=None), Screening.blank(dataset)
    if (space := narrowed_space(first, search, dataset.frame.columns, screening.set_aside)) is None:
        return None
    check_count("n_runs", first.n_runs, 1, 100_000)

    seeds = [draw_seed(selector.random_state) for selector in selectors]
    validations, scorings = [], []
    for selector, rows, seed in zip(selectors, trains, seeds, strict=True):
        task = task_for(selector, dataset.take(rows), evaluator, seed)
        validations.append(_among_all_rows(task.validations[0], rows, dataset.n_rows))
        scorings.append(task.scoring)
    if any(scoring != task.scoring for scoring in scorings):
        return None
    workload = guess_workload(search, space, len(trains) * first.n_runs)
    task = replace(task, dataset=dataset, validations=validations, workload=workload)
    if (loss := evaluator.bind(task).device_loss) is None:
        return None

    checkpoint.verify_folds(fold for validation in validations for fold in validation.folds)
    stepper = resumable(CompiledStepper(search, space, loss, seeds, first.n_runs), checkpoint)
    standing, _ = drive(stepper, [], ProgressBar(first.progress, search.trials))
    if np.equal(standing.stop, Stop.INTERRUPTED).any():
        raise KeyboardInterrupt
    by_fold = (np.split(np.asarray(each), len(trains)) for each in (standing.mask, standing.loss))
    penalties = search.size_penalty, space.costs, first.cost_penalty
    return np.array(
        [masks[best_run(masks, losses, *penalties)] for masks, losses in zip(*by_fold, strict=True)]
    )


def _among_all_rows(validation: Validation, rows: Int[np.ndarray, " train"], n_rows: int) -> Validation:
    folds = tuple(Fold(rows[train], rows[query]) for train, query in validation.folds)
    if validation.blocks is None:
        return Validation(folds)
    blocks = np.zeros(n_rows, validation.blocks.dtype)
    blocks[rows] = validation.blocks
    return Validation(folds, blocks)
