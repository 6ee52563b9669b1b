"""Encodes a user's table for the methods that will run on it, which may need classes or may need numbers."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from jaxfs.data.dataset import Dataset
from jaxfs.data.sparse_dataset import encode_sparse
from jaxfs.data.target_encoding import target_name
from jaxfs.data.targets import CLASSIFICATION, REGRESSION
from jaxfs.evaluators.base import Evaluator
from jaxfs.evaluators.sklearn_compat import name_of
from jaxfs.metrics.registry import METRICS, scoring_tasks
from jaxfs.rankings.registry import RANKINGS, ranking_tasks
from jaxfs.selection.registry import EVALUATORS, make_evaluator, pair_of


class Need(NamedTuple):
    """The tasks that one chosen method serves.

    Attributes:
        option: The option that chose it.
        name: How a message refers to it.
    """

    option: str
    name: str
    tasks: tuple[str, ...]


def needs_of(evaluator: Evaluator | None = None, scoring: Any = None, measure: Any = None) -> Iterator[Need]:
    """The needs of whichever of these methods are given."""
    if (own_model := getattr(evaluator, "own_model", None)) is not None:
        yield Need("own model", name_of(own_model.estimator), own_model.tasks)
    elif evaluator is not None:
        yield Need("evaluator", name_of(getattr(evaluator, "estimator", evaluator)), evaluator.tasks)
    yield Need("scoring", f"scoring={str(scoring)!r}", scoring_tasks(scoring))
    yield Need("measure", f"measure={measure!r}", ranking_tasks(measure))


def selector_needs(selector: Any) -> Iterator[Need]:
    """The needs of a ``FeatureSelector``'s parts."""
    search, evaluator = pair_of(selector)
    yield from needs_of(evaluator, selector.scoring, search.measure)
    if search.filter is not None:
        yield from needs_of(make_evaluator(search.filter))


def encode_table(
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any,
    task: str,
    needs: Iterable[Need],
    stored_task: str | None = None,
    excluded: Callable[[pd.Index], Container[int]] | None = None,
    allow_sparse: bool = False,
) -> Dataset:
    """Encode the table, and refuse a method that cannot serve its task.

    Where ``task`` is ``"auto"`` and the target allows both, a stored run keeps its task, and otherwise a method
    that serves only one decides.

    Args:
        allow_sparse: Whether the caller can take a ``SparseDataset``.
    """
    particular = [need for need in needs if len(need.tasks) == 1]
    preferred = stored_task or next((need.tasks[0] for need in particular), None)
    encode = encode_sparse if allow_sparse else Dataset.of
    dataset = encode(X, y, groups, sample_weight, excluded, task, preferred)
    for need in particular:
        if dataset.target.task not in need.tasks:
            raise ValueError(_refusal(need, dataset.target.task, target_name(y)))
    return dataset


def _refusal(need: Need, task: str, target: str) -> str:
    tasks_by_name = {
        "evaluator": {name: kind().tasks for name, kind in EVALUATORS.items() if name != "auto"},
        "model": {
            name: kind().tasks for name, kind in EVALUATORS.items() if name != "auto" and kind.default_cv
        },
        "scoring": {name: scoring_tasks(name) for name in METRICS},
        "measure": {name: ranking_tasks(name) for name in RANKINGS},
    }.get(need.option, {})
    others = ", ".join(name for name, tasks in tasks_by_name.items() if task in tasks)
    held, wanted, other_task = (
        ("numbers", "classes", CLASSIFICATION) if task == REGRESSION else ("classes", "numbers", REGRESSION)
    )
    choices = f"For {held}, {need.option} can be: {others}. " if others else ""
    return (
        f"{target} is taken as {held}, but {need.name} needs {wanted}. {choices}"
        f"If the target does hold {wanted}, pass task={other_task!r} (--task)."
    )
