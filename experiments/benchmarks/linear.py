"""Ridge and logistic regression on random subsets, against ``cross_val_score`` with five folds on every core."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score

import jaxfs
from experiments.benchmarks.timing import Job

# Each case has its evaluator, rows, features, classes (0 for numbers), subset size, and how many subsets we score.
_CASES = [
    ("linear", 2_000, 60, 0, 12, 20_000),
    ("linear", 200, 20_000, 0, 12, 2_000),
    ("linear", 200, 20_000, 0, 2_000, 50),
    ("linear", 100_000, 60, 0, 12, 20_000),
    ("linear", 2_000, 60, 10, 12, 2_000),
    ("logistic", 2_000, 60, 2, 12, 2_000),
    ("logistic", 200, 20_000, 2, 12, 2_000),
    ("logistic", 200, 20_000, 2, 2_000, 50),
    ("logistic", 100_000, 60, 2, 12, 40),
    ("logistic", 2_000, 60, 10, 12, 200),
]
_N_PEER = 10
_N_RELEVANT = 20


def jobs() -> list[Job]:
    return [_job(*case) for case in _CASES]


def _job(evaluator: str, n_rows: int, n_features: int, n_classes: int, size: int, n_ours: int) -> Job:
    rng = np.random.default_rng(0)
    # The columns are standard already, so the peer needs no scaler.
    X = rng.normal(size=(n_rows, n_features))
    numbers = X[:, :_N_RELEVANT].sum(axis=1) + rng.normal(size=n_rows)
    cuts = np.quantile(numbers, np.linspace(0, 1, n_classes + 1)[1:-1])
    y = np.digitize(numbers, cuts) if n_classes else numbers
    masks = rng.permuted(np.tile(np.arange(n_features) < size, (n_ours, 1)), axis=1)
    splits = list(KFold(5).split(X))
    model = LogisticRegression() if evaluator == "logistic" else RidgeClassifier() if n_classes else Ridge()

    def ours() -> object:
        return jaxfs.score_subsets(X, y, masks, evaluator=evaluator, cv=splits)

    def peer() -> object:
        return [
            cross_val_score(model, X[:, mask], y, cv=splits, n_jobs=-1).mean() for mask in masks[:_N_PEER]
        ]

    target = f"{n_classes} classes" if n_classes else "numbers"
    name = f"{evaluator} subsets, {size:,} of {n_features:,} features, {n_rows:,} rows, {target}"
    return Job(name, type(model).__name__, ours, peer, n_ours, _N_PEER)
