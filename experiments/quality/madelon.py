"""Madelon's own training and validation files, on which the relevant features are known."""

from collections.abc import Iterator

import numpy as np

from experiments.quality.methods import default
from experiments.quality.splits import Split, load

_N_SEEDS = 5
# Each relevant feature correlates with another at 0.68 or more, and no noise feature does at over 0.1.
_RELATED = 0.5


def relevant_columns(values: np.ndarray) -> np.ndarray:
    return (np.abs(np.corrcoef(values.T)) > _RELATED).sum(axis=0) > 1


def madelon() -> Iterator[str]:
    split = Split(*load("madelon-train"), *load("madelon-valid"), "classification")
    relevant = relevant_columns(split.values)
    for seed in range(_N_SEEDS):
        mask = default(split, seed)
        yield (
            f"Madelon, seed {seed}: {split.neighbours(mask):.1f}% by 5-NN on the validation file, with "
            f"{mask.sum()} features, {(mask & relevant).sum()} of them among the {relevant.sum()} relevant."
        )
