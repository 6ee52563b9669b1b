"""The rankings that rest on correlations: correlation, the F test, the lasso's path and mRMR."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import lars_path
from sklearn.preprocessing import scale

import jaxfs
from jaxfs import score_features
from jaxfs.rankings import lasso, mrmr

seeds = st.integers(0, 1000)


def table(seed, n_rows=60, n_features=12):
    """Correlated columns, so that features also leave the lasso's path."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_features)) + rng.normal(
        size=(n_rows, n_features)
    )
    return X, X[:, :5] @ rng.normal(size=5) + rng.normal(size=n_rows)


def classes(y, count):
    return stats.rankdata(y).astype(int) ** 2 * count // (len(y) ** 2 + 1)


def entry_penalties(X, y):
    penalties, _, path = lars_path(scale(X), scale(y.astype(float)), method="lasso")
    return np.where(path.any(axis=1), penalties[(path != 0).argmax(axis=1) - 1], 0)


@given(seeds, st.integers(2, 4))
def test_f_equals_scikit_learns(seed, n_classes):
    X, y = table(seed)
    np.testing.assert_allclose(score_features(X, y, "f_test"), f_regression(X, y)[0], atol=1e-9)
    y = classes(y, n_classes)
    np.testing.assert_allclose(score_features(X, y, "f_test"), f_classif(X, y)[0], atol=1e-9)


@given(seeds)
def test_correlation_is_pearsons_with_the_mean_for_a_missing_value(seed):
    X, y = table(seed)
    X = pd.DataFrame(X).mask(X > 2.5)
    for target in (y, classes(y, 2)):
        expected = X.fillna(X.mean()).corrwith(pd.Series(target)).abs()
        np.testing.assert_allclose(score_features(X, target, "correlation"), expected, atol=1e-12)


@given(seeds)
def test_a_nominal_feature_gets_the_analysis_of_variance(seed):
    X, y = table(seed)
    levels = classes(X[:, 0], 4)
    # Level 0 becomes missing, and the last category is unused.
    column = pd.DataFrame({"level": pd.Categorical.from_codes(levels - 1, list("abcd"))})
    f = stats.f_oneway(*(y[levels == level] for level in range(4))).statistic
    assert score_features(column, y, "f_test") == pytest.approx([f])
    unexplained = 1 / (1 + f * 3 / 56)
    adjusted = np.sqrt(max(0, 1 - unexplained * 58 / 56))
    for measure in ("correlation", "l1"):
        assert score_features(column, y, measure) == pytest.approx([adjusted])
    share = stats.contingency.association(pd.crosstab(levels, classes(y, 3)).to_numpy()) ** 2
    assert score_features(column, classes(y, 3), "f_test") == pytest.approx([share / (1 - share) * 56 / 3])


@pytest.mark.parametrize("measure", ["correlation", "f_test", "l1", "mrmr"])
def test_a_column_of_names_explains_nothing(measure):
    X, y = table(0)
    X = pd.DataFrame({"name": pd.Categorical(np.arange(60)), "signal": X[:, 0]})
    for target in (y, classes(y, 3)):
        assert (score_features(X, target, measure) > 0).tolist() == [False, True]


@given(seeds, st.sampled_from([12, 100]))
def test_l1_is_the_penalty_of_entry_on_scikit_learns_path(seed, n_features):
    X, y = table(seed, 30, n_features)
    np.testing.assert_allclose(score_features(X, y, "l1"), entry_penalties(X, y), atol=2e-6)


@given(seeds, st.integers(2, 4))
def test_l1_takes_the_first_entry_on_any_classs_path(seed, n_classes):
    X, y = table(seed)
    y = classes(y, n_classes)
    expected = np.max([entry_penalties(X, y == label) for label in range(n_classes)], axis=0)
    np.testing.assert_allclose(score_features(X, y, "l1"), expected, atol=2e-6)


@given(seeds)
def test_mrmr_equals_a_plain_greedy_search(seed):
    X, y = table(seed)
    relevance, redundancy = f_regression(X, y)[0], np.abs(np.corrcoef(X.T)).clip(1e-3)
    order = [relevance.argmax()]
    while waiting := [feature for feature in range(12) if feature not in order]:
        order.append(max(waiting, key=lambda each: relevance[each] / redundancy[each, order].mean()))
    np.testing.assert_array_equal(score_features(X, y, "mrmr")[order], 1 / np.arange(1, 13))


def test_a_copy_never_enters_the_path():
    X, y = table(0)
    plain, copied = score_features(X, y, "l1"), score_features(np.hstack([X, 7 - 3 * X]), y, "l1")
    np.testing.assert_allclose(copied[:12], plain)
    assert copied[12:].max() < plain.min()


@pytest.mark.parametrize("measure", ["l1", "mrmr"])
def test_the_features_beyond_the_last_step_follow_in_order(measure, monkeypatch):
    X, y = table(3)
    full = np.argsort(-score_features(X, y, measure))
    for module, name in ((lasso, "_MAX_ACTIVE"), (lasso, "_MIN_ACTIVE"), (mrmr, "_MAX_STEPS")):
        monkeypatch.setattr(module, name, 3)
    scores = score_features(X, y, measure)
    assert np.argsort(-scores)[:3].tolist() == full[:3].tolist()
    assert len(np.unique(scores)) == 12


def test_an_excluded_leak_does_not_take_the_others_place_on_the_path():
    X, y = table(0)
    selector = jaxfs.FeatureSelector(jaxfs.Ranker(measure="l1", size=3), "cfs", exclude=[12])
    expected = np.sort(np.argsort(-entry_penalties(X, y))[:3])
    np.testing.assert_array_equal(selector.fit(np.c_[X, y], y).get_support(indices=True), expected)
