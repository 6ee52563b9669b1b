"""The metrics that users can name."""

from typing import Any

from jaxfs._utils.options import check_choice
from jaxfs.data.dataset import Dataset
from jaxfs.metrics.base import Metric
from jaxfs.metrics.classes import Accuracy, BalancedAccuracy, MacroF1, MatthewsCorrelation
from jaxfs.metrics.probabilities import Brier, NegativeLogLoss, RocAuc

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Accuracy(),
        BalancedAccuracy(),
        MacroF1(),
        MatthewsCorrelation(),
        RocAuc(),
        NegativeLogLoss(),
        Brier(),
    )
}
_SHORT_NAMES = {"macro_f1": "f1_macro", "mcc": "matthews_corrcoef"}
_MAX_IMBALANCE = 1.5  # Plain accuracy serves while the largest class is at most this many times the smallest.


def resolve_scoring(scoring: Any, dataset: Dataset) -> Any:
    """Spell out a short name, and replace ``"auto"`` by balanced accuracy if the classes are uneven."""
    if scoring == "auto":
        weights = dataset.class_weights[dataset.class_weights > 0]
        return "balanced_accuracy" if weights.max() > _MAX_IMBALANCE * weights.min() else "accuracy"
    return _SHORT_NAMES.get(scoring, scoring) if isinstance(scoring, str) else scoring


def find_metric(scoring: Any) -> Metric | None:
    """The ``Metric`` for a name or an instance, or ``None`` for a scorer that only scikit-learn knows."""
    if isinstance(scoring, Metric):
        return scoring
    return METRICS.get(scoring) if isinstance(scoring, str) else None


def get_metric(scoring: Any) -> Metric:
    """The ``Metric`` for a name or an instance. Any other ``scoring`` is an error."""
    if isinstance(scoring, Metric):
        return scoring
    if not isinstance(scoring, str):
        raise ValueError(
            f"With this evaluator, scoring must be a metric's name or an instance of jaxfs.Metric, not {scoring!r}. "
            "scikit-learn's scorers need a scikit-learn model as the evaluator."
        )
    check_choice("scoring", scoring, METRICS)
    return METRICS[scoring]
