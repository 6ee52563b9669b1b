"""Plans and runs the search of one ``fit``."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxfs._utils.options import check_count
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.progress import Callback
from jaxfs.engine.provenance import Provenance, plain
from jaxfs.engine.result import Result
from jaxfs.engine.result_file import from_document, to_document
from jaxfs.engine.sharing import run_shared
from jaxfs.evaluators.base import Evaluator, Objective
from jaxfs.searches.base import Relative, Search
from jaxfs.searches.space import Space
from jaxfs.searches.stepwise import StepwiseSearch
from jaxfs.selection.constraints import (
    feature_indices,
    make_space,
)
from jaxfs.selection.default import is_default, plan_default
from jaxfs.selection.pairing import Plan, check_pair, compute_ranking
from jaxfs.selection.registry import make_evaluator, make_pair
from jaxfs.selection.running import Runs
from jaxfs.selection.screening import narrowed_space, screen_for, without_signal
from jaxfs.selection.tasks import task_for
from jaxfs.selection.vetting import NO_USABLE_COLUMN, copies_notice, point_out_kept
from jaxfs.selection.workload import guess_workload


def run_search(
    selector: Any,
    dataset: Dataset,
    seed: int,
    callbacks: list[Callback],
    provenance: Provenance,
    checkpoint: Checkpoint,
) -> Result:
    """Screen the table, bind the evaluator, and make all the runs that a ``FeatureSelector`` asks for."""
    started = time.perf_counter()
    search, evaluator = make_pair(selector.search, selector.evaluator)
    check_pair(search, evaluator)
    check_count("n_runs", selector.n_runs, 1, 100_000)
    space = make_space(selector, dataset.frame.columns)
    _index_start(search, dataset.frame.columns)
    search.check(space)
    screening = screen_for(selector, dataset, space)
    plan, space = _plan(selector, search, evaluator, dataset, space, screening, seed)
    second = _bind_filter(selector, search, plan.task.dataset, seed)
    checkpoint.restart_if_outdated(_screening_matters(screening, plan, checkpoint))
    folds = (fold for validation in plan.task.validations for fold in validation.folds)
    checkpoint.verify_folds(folds, may_be_outdated=dataset.groups is not None or screening.changes_rows)
    # The default may have cut its trials, and a repeat of this run must make as many.
    provenance = replace(provenance, settings=provenance.settings | _trials_made(provenance, search))

    def complete(objective: Objective, shown: Objective | None, second: Objective | None) -> Result:
        shared = plan._replace(objective=objective, shown=shown)
        runs = Runs.of(
            search, space, shared, second, seed, selector.n_runs, checkpoint, selector.cost_penalty
        )
        notices = *screening.notices, *plan.notices, *checkpoint.notices()
        standing, trace, records = runs.complete(callbacks, selector.progress)
        notices += runs.failures.notices()
        penalty = getattr(search, "size_penalty", 0.0)
        result = Result(
            standing,
            trace,
            dataset.schema.names,
            scoring=str(plan.task.scoring) if plan.task.validations else type(evaluator).__name__,
            seed=seed,
            backend=plan.objective.backend,
            seconds=time.perf_counter() - started,
            size_penalty=penalty * runs.unit if isinstance(penalty, Relative) else penalty,
            notices=notices,
            costs=runs.space.costs,
            cost_penalty=selector.cost_penalty,
            provenance=provenance,
            score_unit=runs.unit,
        )
        if plan.set_aside is not None and not plan.set_aside.all():
            kept = point_out_kept(result.feature_names, result.support & plan.set_aside)
            result = replace(result, notices=(*notices, *kept))
        return runs.with_trade_off(result, records)

    return run_shared(complete, [plan.objective, plan.shown, second], to_document, from_document)


def _plan(
    selector: Any,
    search: Search,
    evaluator: Evaluator,
    dataset: Dataset,
    space: Space,
    screening: Screening,
    seed: int,
) -> tuple[Plan, Space]:
    dataset, set_aside = screening.apply(dataset), screening.set_aside
    if is_default(search, evaluator):
        return plan_default(selector, search, evaluator, dataset, space, set_aside, seed), space
    narrowed = (
        narrowed_space(selector, search, dataset.frame.columns, set_aside) if set_aside.any() else space
    )
    if narrowed is None:
        dataset = without_signal(dataset, set_aside)
    task = task_for(selector, dataset, evaluator, seed)
    task = replace(task, workload=guess_workload(search, narrowed or space, selector.n_runs))
    notices = [copies_notice(screening.n_copies, dataset.n_rows)] * bool(screening.n_copies)
    notices += [NO_USABLE_COLUMN] * bool(set_aside.all())
    plan = Plan(task, evaluator.bind(task), compute_ranking(search, task), notices=tuple(notices))
    return (plan._replace(set_aside=set_aside), space) if narrowed is None else (plan, narrowed)


def _bind_filter(selector: Any, search: Search, dataset: Dataset, seed: int) -> Objective | None:
    if search.filter is None:
        return None
    evaluator = make_evaluator(search.filter)
    return evaluator.bind(task_for(selector, dataset, evaluator, seed))


def _screening_matters(screening: Screening, plan: Plan, checkpoint: Checkpoint) -> bool:
    """Whether the search meets other rows or columns than it did in a checkpoint that was begun unscreened."""
    searched = plan.task.dataset
    n_groups = searched.n_rows if searched.groups is None else len(np.unique(searched.groups))
    if screening.stray.any() or (
        searched.related is not None and len(np.unique(searched.related)) < n_groups
    ):
        return True
    if plan.set_aside is not None and (
        ranking := checkpoint.arrays("prior")
    ):  # the default had a rule of its own
        return not np.array_equal(np.isneginf(ranking["prior"]), plan.set_aside)
    return bool(screening.set_aside.any())


def _trials_made(provenance: Provenance, search: Search) -> dict[str, Any]:
    recorded = provenance.settings["search"]
    if "trials" not in recorded["options"]:
        return {}
    return {"search": recorded | {"options": recorded["options"] | {"trials": plain(search.trials)}}}


def _index_start(search: Search, labels: pd.Index) -> None:
    """Searches never see the table, so they are given positions for the labels in ``start``."""
    if (
        isinstance(search, StepwiseSearch)
        and isinstance(search.start, Iterable)
        and not isinstance(search.start, str)
    ):
        search.start = feature_indices("start", search.start, labels)
