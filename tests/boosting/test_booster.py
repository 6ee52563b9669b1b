"""The booster against a plain reference and scikit-learn, and its bins."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor

import jaxfs
from jaxfs.boosting import rules
from jaxfs.boosting.booster import Booster
from jaxfs.boosting.layout import Settings
from jaxfs.data.dataset import Dataset
from tests.boosting import plain_boosting
from tests.evaluators.wrapper_cases import mixed_table


def prepare(X, y, n_rows=None, weights=None, **options):
    """A booster that trains on the first rows and predicts them all."""
    dataset = Dataset.of(X, y, sample_weight=weights)
    return Booster(dataset.take(np.arange(n_rows or len(y))), dataset.values, Settings(**options), 1)


def bins_of(column, y, **options):
    return prepare(pd.DataFrame({"x": column}), y, **options).bins.codes[0, -len(column) :]


@pytest.mark.parametrize("n_classes", [0, 2, 3, 4])
@settings(max_examples=8)
@given(
    seed=st.integers(0, 10**6),
    max_depth=st.integers(1, 4),
    min_leaf_rows=st.sampled_from([1, 5]),
    missing=st.sampled_from([0, 0.03, 0.3]),
    weight=st.sampled_from([None, 1, 5000]),
)
def test_equals_the_reference_tree_for_tree(n_classes, seed, max_depth, min_leaf_rows, missing, weight):
    (X, y), rng = mixed_table(seed, 90, missing), np.random.default_rng(seed)
    y = (y + (rng.random(90) < 0.3)) % n_classes if n_classes else y + rng.standard_t(2, 90)
    weights = rng.uniform(0.2, 3, 90) * weight if weight else np.ones(90)
    options = {"n_trees": 4, "learning_rate": 0.6, "max_bins": 8, "min_leaf_rows": min_leaf_rows}
    booster, mask = prepare(X, y, 70, weights, max_depth=max_depth, **options), np.ones(6, bool)
    expected, scores = plain_boosting.boost(
        booster.bins.codes, 70, y[:70], weights[:70], not n_classes, booster.settings
    )
    trees = booster.trees(mask)
    assert len(trees.splits) == 4
    assert trees.splits[:, 1:].tolist() == [splits for splits, _ in expected]
    np.testing.assert_array_equal(trees.leaves, [leaves for _, leaves in expected])
    np.testing.assert_array_equal(booster.scores(mask[None])[0], scores)


def test_equals_scikit_learn_once_weights_swamp_the_penalty():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(8, size=(400, 4)), rng.uniform(1e9, 3e9, 400)
    y = X[:, 0] * X[:, 1] + 5 * np.sin(X[:, 2]) + rng.normal(size=400)
    model = GradientBoostingRegressor(n_estimators=10, learning_rate=0.25, random_state=0).fit(X, y, weights)
    booster, mask = prepare(X, y, weights=weights, n_trees=10, max_depth=3), np.ones(4, bool)
    np.testing.assert_allclose(
        booster.link.numbers(booster.scores(mask[None]))[0], model.predict(X), atol=5e-3
    )
    gains = booster.gains(mask)
    np.testing.assert_allclose(gains / gains.sum(), model.feature_importances_, atol=1e-4)


@pytest.mark.parametrize("budget", ["1MB", "4MB"])
def test_blocks_of_features_grow_the_same_trees(budget):
    X, y = mixed_table(0, 200)
    X = pd.concat([X, mixed_table(1, 200)[0], X], axis=1, ignore_index=True)
    booster, mask = prepare(X, y), np.ones(18, bool)
    whole = booster.trees(mask)
    with jaxfs.memory_budget(budget):
        in_blocks = booster.trees(mask)
    assert in_blocks.splits.tolist() == whole.splits.tolist()
    np.testing.assert_array_equal(in_blocks.leaves, whole.leaves)
    assert 6 <= whole.splits["feature"].max() < 12  # A tie goes to the first copy.


def test_jax_computes_the_same_rules():
    rng = np.random.default_rng(0)
    sums, counts = (
        np.float32(rng.integers(-(2**24), 2**24, (2, 999))),
        np.float32(rng.integers(2**26, size=(2, 999))),
    )
    routes = np.int32([rng.choice([0, 3, 4, 255], 999), rng.integers(1, 6, 999), rng.integers(2, size=999)])
    for rule, arguments in [
        (rules.split_gain, (*sums, *counts, np.float32(2**16))),
        (rules.newton_step, (sums[0], counts[0], np.float32(2**16))),
        (rules.is_allowed, (*counts, np.float32(2**24))),
        (rules.goes_right, routes),
    ]:
        np.testing.assert_array_equal(jax.jit(rule)(*arguments), rule(*arguments), strict=True)


def test_sums_do_not_overflow_in_a_tall_table():
    y = np.arange(2**17) % 4
    booster = prepare(y[:, None], y, n_trees=1)
    assert booster.gains(np.ones(1, bool))[0] == pytest.approx(0.75, abs=0.01)  # This is the Gini impurity.


def test_a_very_rare_class_keeps_its_frequency_in_a_tall_table():
    x = np.arange(2**19) % 2
    y = np.arange(2**19) < np.where(x, 256, 64)
    booster = prepare(x[:, None], y, n_trees=10)
    log_odds = np.diff(booster.link.logits(booster.scores(np.ones((1, 1), bool)))[0, :2])[:, 0]
    np.testing.assert_allclose(np.exp(log_odds), [32 / 2**18, 128 / 2**18], rtol=0.15)


def test_few_values_have_a_bin_each_and_queries_join_the_nearest():
    column, y = np.array([1, 2, 10, 10, np.nan, -5, 1.4, 1.6, 6.1, 99, np.nan]), np.arange(11) % 2
    assert bins_of(column, y, n_rows=5).tolist() == [0, 1, 2, 2, 255, 0, 0, 1, 2, 2, 255]


@given(st.integers(3, 255), st.integers(0, 99))
def test_bins_are_ordered_even_and_mirrored(max_bins, seed):
    column, y = np.random.default_rng(seed).lognormal(size=1000), np.arange(1000) % 2
    codes = bins_of(column, y, max_bins=max_bins).astype(int)
    assert (np.diff(codes[column.argsort()]) >= 0).all()
    assert max_bins - 2 <= codes.max() < max_bins
    assert np.ptp(np.bincount(codes)) <= 1
    np.testing.assert_array_equal(bins_of(-column, y, max_bins=max_bins), codes.max() - codes)


def test_a_common_value_leaves_the_bins_to_the_others():
    codes = bins_of(np.maximum(np.arange(2000.0) - 1800, 0), np.arange(2000) % 2)
    assert codes.max() >= 28
    assert np.count_nonzero(codes == 0) == 1801


def test_a_rare_class_gets_more_than_its_share_of_bins():
    column = np.arange(2000.0)
    assert len(set(bins_of(column, column < 40)[:40])) >= 8


@pytest.mark.parametrize("n_classes", [2, 3])
def test_many_levels_are_grouped_by_their_class(n_classes):
    levels = np.arange(3600) % 180
    y = np.random.default_rng(0).permutation(180)[levels] % n_classes
    booster = prepare(pd.DataFrame({"x": pd.Categorical(levels)}), y)
    assert (booster.link.logits(booster.scores(np.ones((1, 1), bool)))[0].argmax(axis=1) == y).mean() > 0.97


def test_an_identifier_gains_nothing():
    X = pd.DataFrame({"id": pd.Categorical(np.arange(200))})
    assert prepare(X, np.arange(200) % 2).gains(np.ones(1, bool)).tolist() == [0]
