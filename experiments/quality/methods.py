"""The selectors that are compared. Each maps a split to a mask, and sees only its training rows."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector, f_classif
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import jaxfs
from experiments.quality.splits import Split

Mask = Bool[np.ndarray, " features"]

PEER_SECONDS, _PEER_FOLDS = 5, 3
_PREFIXES, _SIZE_PENALTY, _NEIGHBOURS = 25, 0.02, 5


def everything(split: Split, seed: int) -> Mask:
    return np.ones(split.n_features, bool)


def default(split: Split, seed: int) -> Mask:
    return jaxfs.FeatureSelector(random_state=seed, n_jobs=1).fit(split.X, split.y).support_


def gates(split: Split, seed: int) -> Mask:
    return jaxfs.FeatureSelector("gates", random_state=seed, n_jobs=1).fit(split.X, split.y).support_


def forest_prefix(split: Split, seed: int) -> Mask:
    forest = RandomForestClassifier(200, random_state=seed).fit(split.train, split.labels)
    return _best_prefix(split, np.bincount(split.feature_of, forest.feature_importances_))


def anova_prefix(split: Split, seed: int) -> Mask:
    scores = np.zeros(split.n_features)
    np.fmax.at(scores, split.feature_of, f_classif(split.train, split.labels)[0])
    return _best_prefix(split, scores)


def _best_prefix(split: Split, scores: Float[np.ndarray, " features"]) -> Mask:
    """The top-ranked features with the least leave-one-out loss (half the Brier score of 5-NN) plus a size penalty."""
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    truth = np.eye(split.labels.max() + 1)[split.labels]

    def loss(mask: Mask) -> float:
        finder = NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute")
        nearest = finder.fit(split.train[:, mask[split.feature_of]]).kneighbors(return_distance=False)
        brier = np.square(truth[nearest].mean(axis=1) - truth).sum(axis=1).mean()
        return brier / 2 + _SIZE_PENALTY * mask.mean()

    return min((ranks < size for size in np.unique(np.geomspace(1, len(ranks), _PREFIXES).round())), key=loss)


def sequential(split: Split, seed: int) -> Mask:
    """scikit-learn's forward selection, until a step gains nothing or begins after the time limit."""
    out_of_time = _timer()

    class Capped(SequentialFeatureSelector):
        def _get_best_new_feature_score(self, *arguments: Any, **options: Any) -> tuple[int, float]:
            return (
                (0, -np.inf) if out_of_time() else super()._get_best_new_feature_score(*arguments, **options)
            )

    selector = Capped(KNeighborsClassifier(_NEIGHBOURS, algorithm="brute"), tol=1e-4, cv=_PEER_FOLDS)
    return np.bincount(split.feature_of, selector.fit(split.train, split.labels).support_) > 0


def genetic(split: Split, seed: int) -> Mask:
    """sklearn-genetic-opt with its defaults, until a generation ends after the time limit."""
    from sklearn_genetic import GAFeatureSelectionCV
    from sklearn_genetic.callbacks.base import BaseCallback

    out_of_time = _timer()

    class Cap(BaseCallback):
        def on_step(self, *arguments: Any, **options: Any) -> bool:
            return out_of_time()

    model = KNeighborsClassifier(_NEIGHBOURS, algorithm="brute")
    selector = GAFeatureSelectionCV(model, cv=_PEER_FOLDS, verbose=False, random_state=seed)
    with contextlib.redirect_stdout(None):
        selector.fit(split.train, split.labels, callbacks=Cap())
    return np.bincount(split.feature_of, selector.support_) > 0


def _timer() -> Callable[[], bool]:
    """A function that says whether the time is up. It counts CPU time, so a busy machine handicaps no peer."""
    deadline = time.process_time() + PEER_SECONDS
    return lambda: time.process_time() > deadline


BASELINE, DEFAULT, EVERYTHING = "forest prefix", "default", "all features"
METHODS = {
    EVERYTHING: everything,
    "ANOVA prefix": anova_prefix,
    BASELINE: forest_prefix,
    "gates": gates,
    DEFAULT: default,
}
PEERS = {"SequentialFeatureSelector": sequential, "sklearn-genetic-opt": genetic}
