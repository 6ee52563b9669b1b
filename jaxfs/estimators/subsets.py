"""Scores subsets that the user supplies."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.exceptions import FitFailedWarning

from jaxfs._utils.placement import Workload
from jaxfs.data.dataset import Dataset
from jaxfs.engine.agreement import check_agreement
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.failures import FailureLog
from jaxfs.engine.processes import collective, count_processes
from jaxfs.engine.provenance import digest, fingerprint
from jaxfs.engine.sharing import run_shared
from jaxfs.evaluators.base import Objective
from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator, NeighbourLoss
from jaxfs.selection.registry import make_evaluator
from jaxfs.selection.tasks import make_task

_SIZES_SAMPLED = 256


@collective("score_subsets")
def score_subsets(
    X: Any,
    y: Any,
    masks: Any,
    evaluator: Any = "edt",
    cv: Any = 5,
    scoring: Any = "accuracy",
    *,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Float[np.ndarray, " masks"]:
    """Score each row of a boolean ``[masks, features]`` matrix. Higher is better.

    A subset that a scikit-learn model fails on scores minus infinity, with one warning for them all.
    The other arguments are those of ``FeatureSelector`` and its ``fit``.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> score_subsets(*load_iris(return_X_y=True), [[1, 0, 0, 0], [0, 0, 1, 1]]).round(2)
        array([0.69, 0.96])
    """
    dataset, evaluator = Dataset.of(X, y, groups, sample_weight), make_evaluator(evaluator)
    masks = np.atleast_2d(np.asarray(masks))
    if masks.ndim != 2 or masks.shape[1] != dataset.n_features:
        raise ValueError(f"masks must have shape (masks, {dataset.n_features}), not {masks.shape}.")
    if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
        raise ValueError("masks must hold only True and False, or 1 and 0, one for each feature.")
    masks, task = masks.astype(bool, copy=False), make_task(dataset, evaluator, cv, scoring, n_jobs)
    if count_processes() > 1:
        check_agreement(
            data=fingerprint(dataset),
            masks=digest([np.packbits(masks, axis=1)]),
            folds=digest(rows for each in task.validations for fold in each.folds for rows in fold),
            evaluator=evaluator,
            scoring=scoring,
        )
    sizes = masks[:: 1 + len(masks) // _SIZES_SAMPLED].sum(axis=1)
    objective = evaluator.bind(replace(task, workload=Workload(len(masks), sizes.sum() / max(1, len(sizes)))))
    if not len(masks):
        return np.empty(0)

    def score(shared: Objective) -> Float[np.ndarray, " masks"]:
        failures = FailureLog(shared)
        # Looking for repeated masks pays only where each mask costs fits of a user's model.
        scores = (ScoreCache(failures) if shared.can_fail else failures).score(masks)
        for notice in failures.notices():
            warnings.warn(notice, FitFailedWarning, stacklevel=2)
        return scores

    return run_shared(score, [objective], np.ndarray.tolist, np.array)


def neighbour_loss(
    X: Any,
    y: Any,
    evaluator: Any = "edt",
    cv: Any = 5,
    scoring: Any = "accuracy",
    *,
    groups: Any = None,
    sample_weight: Any = None,
) -> NeighbourLoss:
    """EDT's or k-NN's ``1 - score`` as a pure JAX function of a mask matrix, to ``jit``, ``vmap`` or ``scan``.

    It is a pytree, so it can be an argument of compiled code. The arguments are those of ``score_subsets``.
    """
    evaluator = make_evaluator(evaluator)
    if not isinstance(evaluator, NeighbourEvaluator):
        raise ValueError(f"evaluator must be EDT or KNN to run inside JAX, not {evaluator!r}.")
    return evaluator.loss(make_task(Dataset.of(X, y, groups, sample_weight), evaluator, cv, scoring, None))
