"""Whether the verdict on a table with a rare class agrees with LightGBM on the same folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

import jaxfs
from experiments.quality.splits import Split, load

_N_FOLDS = 5


def sick(n_seeds: int) -> Iterator[str]:
    X, y = load("sick")
    for seed in range(n_seeds):
        folds = list(StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed).split(X, y))
        assessment: Any = jaxfs.assess(
            jaxfs.FeatureSelector(random_state=seed), X, y, cv=folds, random_state=seed
        )
        scores = []
        for (train, test), mask in zip(folds, assessment.masks, strict=True):
            split = Split(X.iloc[train], y[train], X.iloc[test], y[test], "classification")
            masks = mask, np.ones_like(mask)
            scores.append([split.trees(split.booster(), each, assessment.scoring) / 100 for each in masks])
        subset, whole = np.mean(scores, axis=0)
        yield f"Seed {seed}, {assessment.scoring}, {assessment.size:.1f} of {X.shape[1]} features: {assessment.verdict}"
        yield str(assessment.by_model)
        yield f"LightGBM gains {subset - whole:+.3f}: {subset:.3f} with the subset, {whole:.3f} with all features.\n"
