"""Measures how much held-out scores depend on which rows were held out, for any model and any metric.

Each model is fitted once. Its predictions are scored on all the queries, and again with each of a few parts of
them left out. This is the delete-a-group jackknife. Every subset loses the same parts, so their scores are paired.
For a metric that is a mean over rows, it estimates the variance of the mean of the rows' paired losses.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.evaluators.linear.evaluator import LinearEvaluator
from jaxfs.evaluators.sklearn_model import SklearnModel
from jaxfs.evaluators.wrapper import Wrapper, WrapperObjective
from jaxfs.metrics.base import FoldTargets, Metric, Outputs, Scores
from jaxfs.metrics.registry import find_metric
from jaxfs.metrics.sklearn_scorer import MetricScorer

# It scores a fitted model on the queries at these positions.
Rescorer = Callable[[Int[np.ndarray, " kept"]], float]


def jackknife(
    evaluator: Evaluator, task: Task, masks: Bool[np.ndarray, "masks features"], max_parts: int
) -> Float[np.ndarray, "masks scores"]:
    """Each mask's score on the task's one fold, followed by its score without each part of the queries.

    The first is minus infinity if the model fails. The others are NaN where they cannot be computed, as for a
    user's own ``Evaluator`` that is not a ``Wrapper``, whose predictions are hidden.
    """
    ((_, query),) = task.validations[0].folds
    parts = _parts(task.dataset, query, max_parts)
    kept = [np.flatnonzero(parts != part) for part in range(parts.max() + 1) if parts.any()]
    scores = np.full((len(masks), 1 + len(kept)), np.nan)
    for row, mask in zip(scores, masks, strict=True):
        if fitted := _fit(evaluator, task, mask):
            row[0], rescore = fitted
            for index, positions in enumerate(kept, 1):
                with suppress(ValueError):  # The rows that are left may lack a class that the metric needs.
                    row[index] = rescore(positions)
    if not np.isfinite(scores[:, 0]).all():
        # The evaluator itself tells a model that fails on a subset from one that is set up wrongly.
        scores[:, 0] = evaluator.bind(task).score(masks)
    return scores


def covariance(replicates: Float[np.ndarray, "masks parts"]) -> Float[np.ndarray, "masks masks"]:
    """The covariance of the masks' scores between samples of queries, given their scores without each part."""
    known = np.isfinite(replicates)
    replicates = replicates[:, known[known.any(axis=1)].all(axis=0)]
    if (n_parts := replicates.shape[1]) < 2:
        return np.full((len(replicates),) * 2, np.nan)
    centred = replicates - replicates.mean(axis=1, keepdims=True)
    return centred @ centred.T * (n_parts - 1) / n_parts


def _parts(
    dataset: Dataset, query: Int[np.ndarray, " queries"], max_parts: int
) -> Int[np.ndarray, " queries"]:
    """Divide the queries into stratified parts, without splitting a block."""
    blocks = query if dataset.blocks is None else dataset.blocks[query]
    _, firsts, block_of = np.unique(blocks, return_index=True, return_inverse=True)
    # Shuffling keeps a period in the order of the rows from lining up with the parts.
    shuffled = np.random.default_rng(0).permutation(len(firsts))
    order = np.lexsort((shuffled, dataset.target.take(query).strata()[firsts]))
    return (np.argsort(order) % max_parts)[block_of]


def _fit(
    evaluator: Evaluator, task: Task, mask: Bool[np.ndarray, " features"]
) -> tuple[float, Rescorer] | None:
    """The mask's score and a way to score it on fewer queries, unless the model fails or hides its predictions."""
    if isinstance(evaluator, SklearnModel):
        return _fit_sklearn(evaluator, task, mask)
    if not isinstance(evaluator, Wrapper | LinearEvaluator):
        return None
    recorder = _Recorder(task.metric)
    task = replace(task, scoring=recorder)
    # An accelerator's objective would count the right answers without returning them.
    objective: Objective = (
        WrapperObjective(evaluator, task) if isinstance(evaluator, Wrapper) else evaluator.bind(task)
    )
    return objective.score(np.array([mask]))[0], recorder.rescore


def _fit_sklearn(
    evaluator: SklearnModel, task: Task, mask: Bool[np.ndarray, " features"]
) -> tuple[float, Rescorer] | None:
    (job,), dataset, metric = evaluator.jobs(task), task.dataset, find_metric(task.scoring)
    ((train, query),) = job.validation.folds
    columns = job.as_input(dataset.frame.iloc[:, mask])
    try:
        model = job.fit(columns, train)
        score = job.score_fitted(model, columns, query)
    except Exception:
        return None
    if not math.isfinite(score):
        return None
    if metric is None or (metric.needs == "probabilities" and not hasattr(model, "predict_proba")):
        return score, lambda kept: job.score_fitted(model, columns, query[kept])
    # Where jaxfs has the metric too, the model need not predict again for each part.
    recorder = _Recorder(metric)
    replace(job, scorer=MetricScorer.of(recorder, dataset)).score_fitted(model, columns, query)
    return score, recorder.rescore


class _Recorder(Metric):
    """Scores one mask by another metric, and keeps its predictions."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        vars(self).update(needs=metric.needs, unit_free=metric.unit_free)

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        self._outputs, self._truth = np.array(outputs[:1]), truth
        return self._metric.score(outputs, truth)

    def rescore(self, kept: Int[np.ndarray, " kept"]) -> float:
        by_query: dict[str, Any] = {
            name: column[:, kept]
            for name in ("labels", "weights", "observations", "values")
            if (column := getattr(self._truth, name)) is not None
        }
        return float(self._metric.score(self._outputs[:, :, kept], replace(self._truth, **by_query))[0])
