"""Standard errors of scores, from the scores and the query rows alone, so that nothing is predicted twice."""

import numpy as np
from jaxtyping import Float

from jaxfs.evaluators.base import Task

# Each score's least value, and whether it gives the classes equal weight.
_SHARES = {
    "accuracy": (0, False),
    "balanced_accuracy": (0, True),
    "f1_macro": (0, True),
    "roc_auc": (0, True),
    "matthews_corrcoef": (-1, True),
}


def standard_errors(
    task: Task, scores: Float[np.ndarray, " masks"], validation: int = 0
) -> Float[np.ndarray, " masks"]:
    """The binomial error of each score, taken as a weighted share of rows that are right.

    That is exact for accuracy on independent rows, and an approximation for the other scores. A group counts
    as one observation, which errs on the large side. Filters, and scores that are not shares, get NaN.
    """
    if not (task.validations and isinstance(task.scoring, str) and task.scoring in _SHARES):
        return np.full(len(scores), np.nan)
    dataset, (least, balances) = task.dataset, _SHARES[task.scoring]
    shares = np.zeros(dataset.n_rows)
    for _, query in task.validations[validation].folds:
        labels, weights = dataset.labels[query], dataset.weights[query]
        weights = weights / np.bincount(labels, weights)[labels] if balances else weights
        np.add.at(shares, query, weights / weights.sum())
    shares = shares if dataset.blocks is None else np.bincount(dataset.blocks, shares)
    return np.sqrt(np.maximum((scores - least) * (1 - scores), 0) * np.square(shares / shares.sum()).sum())
