"""The memory budget changes how much is held at once, and never a score."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef

import jaxfs
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.c45 import C45
from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.registry import METRICS
from jaxfs.rankings.registry import MEASURES
from tests.evaluators.wrapper_cases import bind, random_masks

TINY, AMPLE = "2MB", "1GB"


def table(n_rows, n_features, n_classes, n_levels=5):
    """Every fourth column is nominal, and a twentieth of the cells are missing."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    values = rng.normal(size=(n_rows, n_features)) + 2 * (y[:, None] % 2)
    values[:, ::4] = (values[:, ::4] * n_levels // 3) % n_levels
    X = pd.DataFrame(np.where(rng.random(values.shape) < 0.05, np.nan, values))
    return X.astype(dict.fromkeys(range(0, n_features, 4), "category")), y


def traced(budget, call):
    """What the call returns, and the most bytes that it held."""
    with jaxfs.memory_budget(budget):
        tracemalloc.start()
        try:
            return call(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def check_tiny_budget(call, saving=2):
    call()  # Compile before measuring.
    (small, small_peak), (large, large_peak) = traced(TINY, call), traced(AMPLE, call)
    np.testing.assert_array_equal(small, large)
    assert len(np.unique(large)) > 3
    assert small_peak < large_peak / saving


@pytest.mark.parametrize(
    ("evaluator", "shape", "n_masks", "cv", "scoring"),
    [
        (jaxfs.DTM(), (2000, 12, 3), 400, "loo", "f1_macro"),
        (jaxfs.DTM(), (500, 12, 20), 100, 3, "neg_log_loss"),
        (jaxfs.NaiveBayes(), (300, 20, 20), 8, 3, "neg_log_loss"),
        (jaxfs.NaiveBayes(), (200, 20, 10), 4, "loo", "roc_auc"),
        (jaxfs.NaiveBayes(), (1000, 12, 2), 400, 3, "accuracy"),
        (jaxfs.C45(), (100, 200, 2), 6, 20, "neg_log_loss"),
        (jaxfs.CFS(), (30, 300, 2), 20, 2, "accuracy"),
        (jaxfs.Distance(), (200, 24, 50, 50), 20, 2, "accuracy"),
    ],
    ids=str,
)
def test_a_tiny_budget_holds_less_and_scores_the_same(evaluator, shape, n_masks, cv, scoring):
    (X, y), masks = table(*shape), random_masks(0, n_masks, shape[1])
    check_tiny_budget(lambda: bind(evaluator, X, y, cv, scoring).score(masks))


@pytest.mark.parametrize("measure", MEASURES)
def test_a_measure_needs_little_beside_one_encoded_copy(measure):
    dataset = Dataset.of(*table(500, 400, 8))
    MEASURES[measure](dataset.take_columns(np.arange(8)), 1)  # Compile before measuring.
    (small, peak), (large, _) = (
        traced(each, lambda: MEASURES[measure](dataset, 1)) for each in (TINY, AMPLE)
    )
    np.testing.assert_array_equal(small, large)
    assert peak < 1.25 * dataset.values.nbytes + 10**6


@pytest.mark.parametrize(
    "evaluator", [jaxfs.DTM(), jaxfs.NaiveBayes(), jaxfs.Consistency(), jaxfs.CFS()], ids=str
)
def test_no_table_of_rows_or_levels_by_classes_is_held(evaluator):
    y = np.arange(3000) % 1000
    X = pd.DataFrame({"level": pd.Categorical(np.arange(3000) % 1500), "flag": y % 2 == 0})
    dataset, masks = Dataset.of(X, y), random_masks(0, 2, 2)
    bind(evaluator, X[:20], y[:20] % 2).score(masks)  # Compile before measuring.
    _, peak = traced("20MB", lambda: bind(evaluator, X, y, "loo", "f1_macro").score(masks))
    assert peak < dataset.n_rows * dataset.n_classes  # Such a table would take at least a byte for each cell.


def test_folds_too_large_to_keep_are_prepared_only_for_the_columns_in_use(monkeypatch):
    (X, y), masks, widths, plain = table(100, 1000, 2), np.eye(3, 1000, 7, dtype=bool), [], C45.predictor
    expected = bind(C45(), X, y, 4).score(masks)
    with jaxfs.memory_budget(TINY):
        objective = bind(C45(), X, y, 4)
        monkeypatch.setattr(C45, "predictor", lambda *each: widths.append(each[1].n_features) or plain(*each))
        np.testing.assert_array_equal(objective.score(masks), expected)
    assert widths == [3] * 4


def metric_scores(name, predictions, labels, weights, n_classes):
    observations = np.arange(labels.size).reshape(labels.shape)
    return METRICS[name].score(predictions, FoldTargets(labels, weights, observations, np.arange(n_classes)))


def test_scores_of_many_classes_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(300, size=(2, 2000)), rng.integers(1, 4, size=(2, 2000)).astype(float)
    predictions = np.where(rng.random((3, 2, 2000)) < 0.5, labels, rng.integers(300, size=(3, 2, 2000)))
    theirs = {
        "f1_macro": lambda *each, **options: f1_score(*each, average="macro", **options),
        "matthews_corrcoef": matthews_corrcoef,
    }
    for name, score in theirs.items():
        expected = [
            np.mean([score(labels[fold], each[fold], sample_weight=weights[fold]) for fold in range(2)])
            for each in predictions
        ]
        with jaxfs.memory_budget(TINY):
            np.testing.assert_allclose(metric_scores(name, predictions, labels, weights, 300), expected)


def test_accuracy_is_exact_on_millions_of_rows():
    labels = np.zeros((1, 3_000_000), np.int32)
    predictions = np.arange(labels.size).reshape(1, 1, -1) % 4
    assert metric_scores("accuracy", predictions, labels, np.ones(labels.shape), 4).tolist() == [0.25]
