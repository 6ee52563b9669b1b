"""Scores subsets that the user supplies."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.exceptions import FitFailedWarning

from jaxfs._utils.placement import Workload
from jaxfs.data.sparse_dataset import dense_for
from jaxfs.engine.agreement import check_agreement
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.failures import FailureLog
from jaxfs.engine.processes import collective, count_processes
from jaxfs.engine.provenance import digest, fingerprint
from jaxfs.engine.sharing import run_shared
from jaxfs.evaluators.base import Objective
from jaxfs.evaluators.neighbours.evaluator import NeighbourEvaluator, NeighbourLoss
from jaxfs.selection.encoding import encode_table, needs_of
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
    scoring: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    task: str = "auto",
) -> Float[np.ndarray, " masks"]:
    """Score subsets of your own choosing, with no search.

    The table is not screened, so every column counts as a feature. A subset that a scikit-learn model fails on
    scores minus infinity, with one warning for all such subsets.

    Args:
        X: The table, such as a DataFrame or an array. Of a large sparse table, only the columns that some subset
            holds are made dense.
        y: The class or the number of each row.
        masks: A row for each subset, with ``True`` or 1 for each feature in it, and otherwise ``False`` or 0.
        evaluator: An evaluator such as ``KNN(5)``, its name, or any scikit-learn model.
        cv: The folds, as in ``FeatureSelector``. A filter uses none.
        scoring: The metric, as in ``FeatureSelector``. ``None`` is accuracy for classes, and R2 for numbers.
        groups: A group for each row. The rows of a group stay on one side of every split.
        sample_weight: The weight of each row.
        n_jobs: How many threads or worker processes to use. ``None`` means one for each core.
        task: ``"classification"``, ``"regression"`` or ``"auto"``, as in ``FeatureSelector``.

    Returns:
        One score for each subset. Higher is better.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> jaxfs.score_subsets(*load_iris(return_X_y=True), [[1, 0, 0, 0], [0, 0, 1, 1]]).round(2)
        array([0.69, 0.96])
    """
    evaluator = make_evaluator(evaluator)
    dataset = encode_table(X, y, groups, sample_weight, task, needs_of(evaluator, scoring), allow_sparse=True)
    masks = np.atleast_2d(np.asarray(masks))
    if masks.ndim != 2 or masks.shape[1] != dataset.n_features:
        raise ValueError(f"masks must have shape (masks, {dataset.n_features}), not {masks.shape}.")
    if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
        raise ValueError("masks must hold only True and False, or 1 and 0, one for each feature.")
    dataset, masks = dense_for(dataset, masks.astype(bool, copy=False))
    scored = make_task(dataset, evaluator, cv, scoring, n_jobs)
    if count_processes() > 1:
        check_agreement(
            data=fingerprint(dataset),
            masks=digest([np.packbits(masks, axis=1)]),
            folds=digest(rows for each in scored.validations for fold in each.folds for rows in fold),
            evaluator=evaluator,
            scoring=scoring,
        )
    sizes = masks[:: 1 + len(masks) // _SIZES_SAMPLED].sum(axis=1)
    objective = evaluator.bind(
        replace(scored, workload=Workload(len(masks), sizes.sum() / max(1, len(sizes))))
    )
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
    """Make the loss of EDT or k-NN a pure JAX function of masks, for a search that you write in JAX.

    Args:
        X: The table, such as a DataFrame or an array.
        y: The class of each row.
        evaluator: An ``EDT`` or a ``KNN``, or the name of one.
        cv: The folds, as in ``FeatureSelector``.
        scoring: A metric of predicted classes, such as ``"accuracy"`` or ``"balanced_accuracy"``.
        groups: A group for each row. The rows of a group stay on one side of every split.
        sample_weight: The weight of each row.

    Returns:
        A function that takes a boolean array of shape ``[masks, features]``, and returns ``1 - score`` for each
        mask. It works under ``jit``, ``vmap`` and ``scan``. It is also a pytree, so it can be an argument of a
        compiled function.

    Example:
        >>> import jax.numpy as jnp
        >>> from sklearn.datasets import load_iris
        >>> loss = jaxfs.neighbour_loss(*load_iris(return_X_y=True))
        >>> round(float(loss(jnp.array([[False, False, True, True]]))[0]), 2)
        0.04
    """
    evaluator = make_evaluator(evaluator)
    if not isinstance(evaluator, NeighbourEvaluator):
        raise ValueError(f"evaluator must be EDT or KNN to run inside JAX, not {evaluator!r}.")
    dataset = encode_table(X, y, groups, sample_weight, "auto", needs_of(evaluator, scoring))
    return evaluator.loss(make_task(dataset, evaluator, cv, scoring, None))
