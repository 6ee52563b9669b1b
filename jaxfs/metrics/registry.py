"""The scores that users can name, and the scorer of each for a validation."""

from typing import Any

import numpy as np

from jaxfs._utils.arrays import pad_to
from jaxfs._utils.options import check_choice
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Validation
from jaxfs.metrics.base import Scorer
from jaxfs.metrics.classes import Accuracy, BalancedAccuracy, MacroF1, MatthewsCorrelation
from jaxfs.metrics.probabilities import NegativeLogLoss, RocAuc

SCORERS: dict[str, type[Scorer]] = {
    "accuracy": Accuracy,
    "balanced_accuracy": BalancedAccuracy,
    "f1_macro": MacroF1,
    "matthews_corrcoef": MatthewsCorrelation,
    "roc_auc": RocAuc,
    "neg_log_loss": NegativeLogLoss,
}
_SHORT_NAMES = {"macro_f1": "f1_macro", "mcc": "matthews_corrcoef"}
_UNEVEN = 1.5  # the largest class over the smallest


def resolve_scoring(scoring: Any, dataset: Dataset) -> Any:
    """Spell out a short name, and settle ``"auto"``: balanced accuracy where the classes are uneven."""
    if scoring == "auto":
        weights = dataset.class_weights[dataset.class_weights > 0]
        return "balanced_accuracy" if weights.max() > _UNEVEN * weights.min() else "accuracy"
    return _SHORT_NAMES.get(scoring, scoring) if isinstance(scoring, str) else scoring


def make_scorer(scoring: str, dataset: Dataset, validation: Validation, n_queries: int = 0) -> Scorer:
    """Build the named scorer, with each fold padded to the longest or to ``n_queries``."""
    check_choice("scoring", scoring, SCORERS)
    n_queries = max(n_queries, *(len(fold.query) for fold in validation.folds))
    labels, weights = (
        np.stack([pad_to(column[fold.query], n_queries) for fold in validation.folds])
        for column in (dataset.labels, dataset.weights)
    )
    return SCORERS[scoring].build(labels, weights, dataset.n_classes)
