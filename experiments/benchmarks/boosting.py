"""Boosted trees on random subsets, against ``cross_val_score`` with LightGBM of the same size."""

from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import KFold, cross_val_score

import jaxfs
from experiments.benchmarks.timing import Job


class _Case(NamedTuple):
    """A generated table, whose target is numeric if it has no classes, and how many subsets each side scores."""

    n_rows: int
    n_features: int
    subset_size: int
    n_classes: int
    n_ours: int
    n_peer: int


_CASES = {
    "numbers": _Case(2000, 60, 12, 0, 500, 40),
    "two classes": _Case(2000, 60, 12, 2, 500, 40),
    "wide": _Case(200, 5000, 500, 2, 60, 6),
    "tall": _Case(100_000, 60, 12, 2, 20, 4),
    "20 classes": _Case(2000, 60, 12, 20, 80, 6),
}


def jobs() -> list[Job]:
    return [_job(title, case) for title, case in _CASES.items()]


def _job(title: str, case: _Case) -> Job:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(case.n_rows, case.n_features))
    y = X[:, :20].sum(axis=1) + rng.normal(size=case.n_rows)
    if case.n_classes:
        y = (rankdata(y, "ordinal") - 1) * case.n_classes // case.n_rows
    masks = rng.permuted(np.tile(np.arange(case.n_features) < case.subset_size, (case.n_ours, 1)), axis=1)
    splits = list(KFold(5).split(X))

    def ours() -> object:
        return jaxfs.score_subsets(X, y, masks, evaluator="boosting", cv=splits)

    def peer() -> object:
        model = _lightgbm(is_regression=not case.n_classes)
        return [cross_val_score(model, X[:, mask], y, cv=splits, n_jobs=-1) for mask in masks[: case.n_peer]]

    name = f"boosting subsets, {title}, {case.subset_size:,} of {case.n_features:,} x {case.n_rows:,} rows"
    return Job(name, "LightGBM", ours, peer if find_spec("lightgbm") else None, case.n_ours, case.n_peer)


def _lightgbm(is_regression: bool) -> Any:
    """LightGBM with the default sizes of ``Boosting``. It takes one thread, since the folds share the cores."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    ours = jaxfs.Boosting()
    return (LGBMRegressor if is_regression else LGBMClassifier)(
        n_estimators=ours.n_trees,
        max_depth=ours.max_depth,
        num_leaves=2**ours.max_depth,
        learning_rate=ours.learning_rate,
        max_bin=ours.max_bins,
        min_child_samples=ours.min_leaf_rows,
        n_jobs=1,
        verbose=-1,
    )
