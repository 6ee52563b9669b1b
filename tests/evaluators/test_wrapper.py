"""What holds for the wrappers that fit a model on the host."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict, cross_val_score

from jaxfs.data.dataset import Dataset
from jaxfs.estimators.c45 import C45Classifier
from jaxfs.estimators.naive_bayes import NaiveBayesClassifier
from jaxfs.evaluators.c45 import C45
from jaxfs.evaluators.naive_bayes import NaiveBayes
from tests.evaluators.wrapper_cases import bind, mixed_table, random_masks

CLASSIFIERS = {C45: C45Classifier, NaiveBayes: NaiveBayesClassifier}
pytestmark = pytest.mark.parametrize("wrapper", CLASSIFIERS)


@pytest.mark.parametrize(
    ("scoring", "their_name"), [("accuracy",) * 2, ("neg_log_loss",) * 2, ("roc_auc", "roc_auc_ovr")]
)
def test_equals_cross_validating_the_classifier(wrapper, scoring, their_name):
    (X, y), masks = mixed_table(0, n_rows=100), np.array([[1, 1, 0, 1, 0, 0], [0, 0, 1, 0, 1, 1]], bool)
    expected = [
        cross_val_score(CLASSIFIERS[wrapper](), X.loc[:, mask], y, cv=3, scoring=their_name).mean()
        for mask in masks
    ]
    np.testing.assert_allclose(bind(wrapper(), X, y, scoring=scoring).score(masks), expected, atol=1e-9)


def test_leaving_groups_out_pools_the_predictions(wrapper):
    (X, y), groups = mixed_table(1), np.arange(120) % 4
    pooled = cross_val_predict(
        CLASSIFIERS[wrapper](), X, y, groups=groups, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    objective = bind(wrapper(), X, y, "loo", "neg_log_loss", groups=groups)
    assert objective.score(np.ones((1, 6), bool))[0] == pytest.approx(-log_loss(y, pooled))


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc"])
def test_a_score_depends_on_neither_its_batch_nor_the_threads(wrapper, scoring):
    (X, y), masks = mixed_table(2, n_rows=300), random_masks(2, 40, 6)
    alone = bind(wrapper(), X, y, scoring=scoring)
    together = bind(wrapper(), X, y, scoring=scoring, n_threads=3).score(masks)
    np.testing.assert_array_equal(together, [alone.score(mask[None])[0] for mask in masks])


def test_the_empty_mask_predicts_the_majority(wrapper):
    X, y = mixed_table(3)[0], np.arange(120) % 4 > 0
    assert bind(wrapper(), X, y).score(np.zeros((1, 6), bool))[0] == 0.75


@pytest.mark.parametrize("unit", [1e-12, 1 / 3, 7e9])
def test_units_do_not_matter(wrapper, unit):
    X, y = mixed_table(4, n_rows=300)
    X, masks = X.round(1), random_masks(4, 12, 6)
    rescaled = X.assign(**{name: X[name] * unit for name in ("real", "whole", "noise")})
    scores = [bind(wrapper(), each, y, scoring="neg_log_loss").score(masks) for each in (X, rescaled)]
    np.testing.assert_allclose(*scores, atol=1e-9)


def test_a_weight_counts_as_repeated_rows(wrapper):
    (X, y), masks = mixed_table(5), random_masks(5, 12, 6)
    weights = np.random.default_rng(5).integers(4, size=120)
    rows, splits = np.repeat(np.arange(120), weights), list(StratifiedKFold(3).split(X, y))
    repeated_splits = [[np.flatnonzero(np.isin(rows, side)) for side in split] for split in splits]
    np.testing.assert_allclose(
        bind(wrapper(), X, y, splits, "neg_log_loss", sample_weight=weights).score(masks),
        bind(wrapper(), X.iloc[rows], y[rows], repeated_splits, "neg_log_loss").score(masks),
        atol=1e-9,
    )


def test_a_fold_that_trains_on_one_class_predicts_it(wrapper):
    dataset = Dataset.of(*mixed_table(6))
    predictor = wrapper().predictor(dataset.take(np.flatnonzero(dataset.labels == 1)), dataset.values, 1)
    assert (predictor.predict(random_masks(6, 3, 6)) == 1).all()
    np.testing.assert_allclose(predictor.probabilities(random_masks(6, 3, 6))[..., 1], 1)


def test_an_unseen_level_is_like_one_without_rows(wrapper):
    X, y = mixed_table(7)
    classifier = CLASSIFIERS[wrapper]().fit(X, y)
    unseen, declared = (classifier.predict_proba(X.assign(several=level)) for level in ("new", "level 4"))
    np.testing.assert_array_equal(unseen, declared)


def test_takes_columns_without_any_value(wrapper):
    X, y = mixed_table(8)
    padded = X.assign(number=np.nan, level=pd.Categorical([None] * len(X)))
    scores = [
        bind(wrapper(), each, y, scoring="neg_log_loss").score(np.ones((1, each.shape[1]), bool))
        for each in (X, padded)
    ]
    np.testing.assert_allclose(*scores, atol=1e-9)
