"""The default's inner folds, for when the user gives none."""

import numpy as np

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import DEFAULT_FOLDS, Fold, Validation


def shuffled_folds(
    dataset: Dataset, seed: int, n_folds: int = DEFAULT_FOLDS, n_repeats: int = 1
) -> Validation:
    """Stratified random folds that keep each block whole.

    Unlike scikit-learn's splitters, this takes any table of two blocks or more, however rare its classes are.
    """
    rows, rng, folds = np.flatnonzero(dataset.weights), np.random.default_rng(seed), []
    blocks = rows if dataset.blocks is None else dataset.blocks[rows]
    _, firsts, block_of = np.unique(blocks, return_index=True, return_inverse=True)
    strata, n_folds = dataset.target.strata()[rows[firsts]], min(n_folds, len(firsts))
    for _ in range(n_repeats):
        fold_of = (np.argsort(np.lexsort((rng.random(len(firsts)), strata))) % n_folds)[block_of]
        folds += [Fold(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(n_folds)]
    return Validation(tuple(folds))
