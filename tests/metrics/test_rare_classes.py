"""The positive class, and folds that lack a class, under jaxfs's own evaluators and scikit-learn's."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import jaxfs
from jaxfs.data.splits import make_validation
from jaxfs.metrics.registry import METRICS

pytestmark = pytest.mark.filterwarnings("ignore:No positive class", "ignore:F-score is ill-defined")

rng = np.random.default_rng(0)
ROWS = np.arange(120)
IS_RARE = (ROWS % 4 == 0) & (ROWS >= 30)  # The first fold has no such row.
X = rng.normal(size=(120, 3)) + IS_RARE[:, None]
MASKS = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 0]], bool)
FOLDS = list(KFold(4).split(X))
NEIGHBOURS = KNeighborsClassifier(5)
EVALUATORS = [jaxfs.KNN(5, scale="none"), NEIGHBOURS]

score = partial(jaxfs.score_subsets, X, masks=MASKS, cv=FOLDS, n_jobs=1)


def expected(y, scoring, model=NEIGHBOURS, cv=FOLDS):
    return [cross_val_score(model, X[:, mask], y, cv=cv, scoring=scoring).mean() for mask in MASKS]


@pytest.mark.parametrize("evaluator", EVALUATORS)
@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        (1, 0, 1),
        (0, 1, 1),
        (2, 1, 1),
        (False, True, True),
        (2, 4, 2),
        ("ill", "well", "ill"),
        ("y", "n", "y"),
    ],
)
def test_the_positive_class_is_one_or_else_the_rarer(evaluator, scoring, rare, common, positive):
    y = np.where(IS_RARE, rare, common)
    np.testing.assert_allclose(
        score(y, evaluator=evaluator, scoring=scoring), expected(y == positive, scoring)
    )


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_a_declared_class_without_rows_is_not_positive(evaluator):
    y = pd.Categorical(np.where(IS_RARE, "ill", "well"), ["unknown", "ill", "well"])
    np.testing.assert_allclose(score(y, evaluator=evaluator, scoring="f1"), expected(IS_RARE, "f1"))


def test_some_rows_keep_the_whole_tables_positive_class():
    rows = np.flatnonzero(IS_RARE | (ROWS < 5))
    dataset = jaxfs.Dataset.of(X, np.where(IS_RARE, "ill", "well")).resample(rows).take(np.arange(20))
    truth = jaxfs.FoldTargets.of(dataset, make_validation(2, dataset))
    assert truth.classes[truth.positive] == "ill"


@pytest.mark.parametrize("backend", ["cpu", "xla"])
def test_f1_takes_weights(backend):
    weights = np.where(ROWS < 60, 1, np.random.default_rng(1).uniform(0.1, 3, 120))
    fits = (clone(NEIGHBOURS).fit(X[:60, mask], IS_RARE[:60]).predict(X[60:, mask]) for mask in MASKS)
    np.testing.assert_allclose(
        score(
            IS_RARE,
            evaluator=jaxfs.KNN(5, scale="none", backend=backend),
            scoring="f1",
            cv=[(ROWS[:60], ROWS[60:])],
            sample_weight=weights,
        ),
        [f1_score(IS_RARE[60:], each, sample_weight=weights[60:]) for each in fits],
        rtol=1e-5,
    )


@pytest.mark.parametrize("y", [IS_RARE, ROWS % 3])
def test_average_precision_ranks_by_a_models_decisions(y):
    model, scoring = RidgeClassifier(), "average_precision"
    np.testing.assert_array_equal(score(y, evaluator=model, scoring=scoring), expected(y, scoring, model))


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_f1_of_many_classes_names_the_alternative(evaluator):
    with pytest.raises(ValueError, match="f1_macro"):
        score(ROWS % 3, evaluator=evaluator, scoring="f1")


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_roc_auc_leaves_out_a_fold_of_one_class(evaluator):
    actual = score(IS_RARE, evaluator=evaluator, scoring="roc_auc")
    np.testing.assert_allclose(actual, expected(IS_RARE, "roc_auc", cv=FOLDS[1:]))
    with pytest.raises(ValueError, match="two classes"):
        score(IS_RARE, evaluator=evaluator, scoring="roc_auc", cv=FOLDS[:1])


@pytest.mark.parametrize(
    ("scoring", "measure"), [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)]
)
def test_a_model_is_scored_on_the_classes_that_each_fold_has(scoring, measure):
    y, by_fold = np.where(IS_RARE, 2, ROWS % 2), []
    for train, query in FOLDS:
        shares = GaussianNB().fit(X[train], y[train]).predict_proba(X[query])
        by_fold.append(np.mean([measure(y[query] == each, shares[:, each]) for each in set(y[query])]))
    assert score(y, evaluator=GaussianNB(), scoring=scoring)[0] == pytest.approx(np.mean(by_fold))


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_the_error_counts_the_positive_rows(scoring):
    dataset = jaxfs.Dataset.of(X, IS_RARE)
    truth = jaxfs.FoldTargets.of(dataset, make_validation(FOLDS, dataset))
    error = METRICS[scoring].standard_error(np.array([0.5]), truth)
    assert error == pytest.approx(0.5 / np.sqrt(IS_RARE.sum()))


def test_average_precision_does_not_depend_on_the_batch():
    rng, dataset = np.random.default_rng(0), jaxfs.Dataset.of(X, IS_RARE, sample_weight=1 + ROWS / 7)
    scorer = METRICS["average_precision"].scorer(
        jaxfs.FoldTargets.of(dataset, make_validation(FOLDS, dataset))
    )
    outputs = rng.multinomial(5, [0.5, 0.5], (9, 4, 30)) / 5
    np.testing.assert_array_equal(
        scorer(np.asfortranarray(outputs)), [scorer(each[None])[0] for each in outputs]
    )
