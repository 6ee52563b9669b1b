"""Naive Bayes, 5-NN and C4.5 on random subsets, against a loop over scikit-learn's most similar models."""

import numpy as np
from jaxtyping import Float, Int
from sklearn.model_selection import StratifiedKFold

import jaxfs
from experiments.benchmarks.breadth.loops import Splits, refitting
from experiments.benchmarks.breadth.packages import nearest_model
from experiments.benchmarks.breadth.tables import Arrays
from experiments.benchmarks.timing import Job
from jaxfs.data.datasets import load_dataset

# How many subsets our side scores, and how many the peer.
_N_SUBSETS = {"naive_bayes": (15_000, 100), "knn": (500, 10), "c45": (200, 10)}


def jobs() -> list[Job]:
    rows = np.random.default_rng(0).permutation(4435)
    tables = {"LandSat 400/700": (*load_arrays("landsat-train"), [(rows[:400], rows[400:1100])])}
    for name in ("vehicle", "segment", "waveform-5000"):
        X, y = load_arrays(name)
        tables[f"{name} 5-fold"] = X, y, list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    return [_job(evaluator, title, *table) for evaluator in _N_SUBSETS for title, table in tables.items()]


def load_arrays(name: str) -> tuple[Float[np.ndarray, "rows features"], Int[np.ndarray, " rows"]]:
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
    n_ours, n_peer = _N_SUBSETS[evaluator]
    masks = np.random.default_rng(0).random((n_ours, X.shape[1])) < 0.5
    score = refitting(lambda _: nearest_model(evaluator), Arrays(X, y), splits)

    def ours() -> object:
        return jaxfs.score_subsets(X, y, masks, evaluator=evaluator, cv=splits, scoring="accuracy")

    def peer() -> object:
        return list(map(score, masks[:n_peer]))

    return Job(
        f"{evaluator} subsets, {title}", type(nearest_model(evaluator)).__name__, ours, peer, n_ours, n_peer
    )
