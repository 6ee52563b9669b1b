"""Naive Bayes, 5-NN and C4.5 on random subsets, against a loop over scikit-learn's nearest models."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import jaxfs
from experiments.benchmarks.timing import Job
from jaxfs.data.datasets import load_dataset

Splits = list[tuple[Int[np.ndarray, " train"], Int[np.ndarray, " queries"]]]

# For each evaluator: its peer, and how many subsets each side scores.
_RACES: dict[str, tuple[Callable[[], Any], int, int]] = {
    "naive_bayes": (GaussianNB, 15_000, 100),
    "knn": (lambda: KNeighborsClassifier(5), 500, 10),
    "c45": (lambda: DecisionTreeClassifier(random_state=0), 200, 10),
}


def jobs() -> list[Job]:
    rows = np.random.default_rng(0).permutation(4435)
    tables = {"LandSat 400/700": (*_load("landsat-train"), [(rows[:400], rows[400:1100])])}
    for name in ("vehicle", "segment", "waveform-5000"):
        X, y = _load(name)
        tables[f"{name} 5-fold"] = X, y, list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    return [_job(evaluator, title, *table) for evaluator in _RACES for title, table in tables.items()]


def _load(name: str) -> tuple[Float[np.ndarray, "rows features"], Int[np.ndarray, " rows"]]:
    """Plain arrays, on which scikit-learn is fastest."""
    X, y = load_dataset(name)
    return X.to_numpy(np.float64), np.unique(y, return_inverse=True)[1]


def _job(
    evaluator: str,
    title: str,
    X: Float[np.ndarray, "rows features"],
    y: Int[np.ndarray, " rows"],
    splits: Splits,
) -> Job:
    make_peer, n_ours, n_peer = _RACES[evaluator]
    masks = np.random.default_rng(0).random((n_ours, X.shape[1])) < 0.5
    folds = [(X[train], y[train], X[query], y[query]) for train, query in splits]

    def ours() -> object:
        return jaxfs.score_subsets(X, y, masks, evaluator=evaluator, cv=splits, scoring="accuracy")

    def peer() -> object:
        return [
            np.mean(make_peer().fit(train[:, mask], labels).predict(queries[:, mask]) == truth)
            for mask in masks[:n_peer]
            for train, labels, queries, truth in folds
        ]

    return Job(f"{evaluator} subsets, {title}", type(make_peer()).__name__, ours, peer, n_ours, n_peer)
