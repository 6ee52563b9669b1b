"""The metrics that users can name."""

from typing import Any

from sklearn.metrics import get_scorer_names

from jaxfs._utils.options import check_choice
from jaxfs.data.dataset import Dataset
from jaxfs.data.targets import CLASSIFICATION, REGRESSION, TASKS
from jaxfs.metrics.base import Metric
from jaxfs.metrics.classes import F1, Accuracy, BalancedAccuracy, MacroF1, MatthewsCorrelation
from jaxfs.metrics.probabilities import AveragePrecision, Brier, NegativeLogLoss, RocAuc
from jaxfs.metrics.regression import (
    R2,
    NegativeMeanAbsoluteError,
    NegativeMeanSquaredError,
    NegativeRootMeanSquaredError,
)

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Accuracy(),
        BalancedAccuracy(),
        F1(),
        MacroF1(),
        MatthewsCorrelation(),
        RocAuc(),
        AveragePrecision(),
        NegativeLogLoss(),
        Brier(),
        R2(),
        NegativeMeanSquaredError(),
        NegativeRootMeanSquaredError(),
        NegativeMeanAbsoluteError(),
    )
}
_SHORT_NAMES = {
    "macro_f1": "f1_macro",
    "mcc": "matthews_corrcoef",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}
_MAX_IMBALANCE = 1.5  # Plain accuracy serves while the largest class is at most this many times the smallest.


def resolve_scoring(scoring: Any, dataset: Dataset) -> Any:
    """Spell out a short name, and replace ``"auto"`` and ``None``.

    Both are R2 for numbers and accuracy for classes, but ``"auto"`` is balanced accuracy for uneven classes.
    """
    if dataset.is_regression and scoring in (None, "auto"):
        return "r2"
    if scoring is None:
        return "accuracy"
    if scoring == "auto":
        weights = dataset.class_weights[dataset.class_weights > 0]
        return "balanced_accuracy" if weights.max() > _MAX_IMBALANCE * weights.min() else "accuracy"
    return _SHORT_NAMES.get(scoring, scoring) if isinstance(scoring, str) else scoring


def find_metric(scoring: Any) -> Metric | None:
    """The ``Metric`` for a name or an instance, or ``None`` for a scorer that only scikit-learn knows."""
    if isinstance(scoring, Metric):
        return scoring
    return METRICS.get(scoring) if isinstance(scoring, str) else None


def scoring_tasks(scoring: Any) -> tuple[str, ...]:
    """The tasks that ``scoring`` can serve, as far as can be told before it is called."""
    scoring = _SHORT_NAMES.get(scoring, scoring) if isinstance(scoring, str) else scoring
    if (metric := find_metric(scoring)) is not None:
        return (REGRESSION if metric.needs == "numbers" else CLASSIFICATION,)
    if scoring not in get_scorer_names():
        return TASKS
    is_numeric = any(word in scoring for word in ("error", "deviance", "variance"))
    return (REGRESSION if is_numeric else CLASSIFICATION,)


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
