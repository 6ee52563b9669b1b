"""Turns the options that say how to score subsets into a ``Task``."""

from typing import Any

from jaxfs._utils.threads import count_threads
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import PerRun, make_validation
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.metrics.registry import resolve_scoring


def make_task(
    dataset: Dataset, evaluator: Evaluator, cv: Any, scoring: Any, n_jobs: int | None, n_runs: int = 1
) -> Task:
    cvs = cv.cvs if isinstance(cv, PerRun) else [cv]
    if isinstance(cv, PerRun) and len(cvs) != n_runs:
        raise ValueError(f"cv has validations for {len(cvs)} runs, but n_runs is {n_runs}.")
    validations = [
        make_validation(evaluator.default_cv if isinstance(each, str) and each == "auto" else each, dataset)
        for each in (cvs if evaluator.default_cv else [])
    ]
    return Task(dataset, validations, resolve_scoring(scoring, dataset), count_threads(n_jobs))
