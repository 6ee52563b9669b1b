"""What both default recipes share: a steadier score than the one that is reported, and a check for leaks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxfs._utils.placement import Workload
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import tempered_target
from jaxfs.data.screening import listed_columns
from jaxfs.data.targets import Numbers
from jaxfs.engine.provenance import plain
from jaxfs.engine.result import Result
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.metrics.probabilities import Brier
from jaxfs.metrics.regression import R2

_HALF_WEIGHT_ROWS = 50  # Balancing gives a class of this many rows half the weight, since few rows are noisy.
_LEAK_SUSPECTS = 8
# A leak's loss is under this share of the loss with no feature. A column that is 1% wrong is at about 0.045.
_LEAK_LOSS = 0.06
_NUMERIC_LEAK_LOSS = 0.02  # This is stricter, since an honest measurement often explains 95% of a number.


def steady_task(task: Task, scoring: object) -> Task:
    """The task with the Brier score for classes, or with the R2 of the tempered target for numbers.

    The first responds to every small gain, and in the second a few extreme rows cannot choose the features.

    Args:
        scoring: The user's option, of which ``task.scoring`` is the resolved form.
    """
    dataset = task.dataset
    if dataset.is_regression:
        return replace(task, dataset=tempered(dataset), scoring=R2.name)
    return replace(task, dataset=steady_weights(dataset, task, scoring), scoring=Brier.name)


def tempered(dataset: Dataset) -> Dataset:
    return replace(dataset, target=Numbers(tempered_target(dataset.target.numbers(), dataset.weights)))


def steady_weights(dataset: Dataset, task: Task, scoring: object) -> Dataset:
    """Balance the classes if the task's score does. Tiny classes count fully only if the user asked for that."""
    if task.scoring != "balanced_accuracy":
        return dataset
    return _balanced(dataset, _HALF_WEIGHT_ROWS if scoring == "auto" else 0)


def reported_task(task: Task) -> Task:
    """The task whose score the result gives. Under balanced accuracy, the models train on balanced classes."""
    return replace(task, dataset=_balanced(task.dataset, 0)) if task.scoring == "balanced_accuracy" else task


def _balanced(dataset: Dataset, half_weight_rows: int) -> Dataset:
    """Give large classes equal weight, and small ones less: one of ``half_weight_rows`` rows gets half."""
    counts = np.bincount(dataset.labels)[dataset.labels]
    shares: Float[np.ndarray, " rows"] = dataset.weights / dataset.class_weights[dataset.labels]
    return replace(dataset, weights=shares * counts / (counts + half_weight_rows))


def with_trials(result: Result, trials: int | None) -> Result:
    """Record the trials that the search was allowed, so that a repeat of this run makes as many."""
    assert result.provenance is not None
    settings = result.provenance.settings
    search = settings["search"] | {"options": settings["search"]["options"] | {"trials": plain(trials)}}
    return replace(result, provenance=replace(result.provenance, settings=settings | {"search": search}))


def leak_notices(
    evaluator: Evaluator, steady: Task, ranking: Float[np.ndarray, " features"]
) -> Iterator[str]:
    """Try each of the best-ranked columns alone, and name those that predict the target almost perfectly."""
    suspects = np.sort(np.argsort(-ranking, kind="stable")[:_LEAK_SUSPECTS])
    task = replace(steady, dataset=steady.dataset.take_columns(suspects), workload=Workload())
    *alone, without_any = 1 - evaluator.bind(task).score(np.eye(len(suspects) + 1, len(suspects), dtype=bool))
    share, target = (_NUMERIC_LEAK_LOSS, "target") if task.dataset.is_regression else (_LEAK_LOSS, "class")
    if (found := np.less(alone, share * without_any)).any():
        yield (
            f"Predicts the {target} almost perfectly alone: {listed_columns(task.dataset.schema.names, found)}. "
            f"If it is known only once the {target} is, that is a leak: exclude it."
        )
