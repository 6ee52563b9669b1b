"""The measures and CFS on a numeric target."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxfs
from jaxfs import score_features
from jaxfs.rankings.registry import MEASURES, ORDERS, ranking_tasks

NAMES = [name for name in MEASURES | ORDERS if "regression" in ranking_tasks(name)]
each_measure = pytest.mark.parametrize("measure", NAMES)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "number": rng.uniform(-2, 2, 240),
            "level": rng.choice(list("pqr"), 240),
            "noise": rng.normal(size=240),
            "noise_level": rng.choice(list("uvw"), 240),
        }
    )
    y = X.number + 2.5 * (X.level == "q") + rng.normal(0, 0.3, 240)
    return X.mask(rng.random(X.shape) < 0.03).assign(constant=0.1, constant_level="k", empty=np.nan), y


@each_measure
@pytest.mark.filterwarnings("error")
def test_signal_beats_noise_and_constant_columns_score_zero(table, measure):
    scores = score_features(*table, measure)
    assert scores[:2].min() > scores[2:4].max()
    assert scores[4:].tolist() == [0, 0, 0]


@each_measure
def test_units_threads_and_the_memory_budget_do_not_matter(table, measure):
    (X, y), scores = table, score_features(*table, measure, n_jobs=1)
    for converted in (y * 1e-9, y * 1e9, y + 1e6):
        np.testing.assert_allclose(score_features(X, converted, measure), scores, rtol=1e-6, atol=1e-8)
    with jaxfs.memory_budget(2**20):
        np.testing.assert_array_equal(score_features(X, y, measure, n_jobs=3), scores)


@pytest.mark.parametrize("measure", [name for name in NAMES if name not in ("relieff", "boosting")])
def test_a_weight_counts_as_repeated_rows(table, measure):
    (X, y), weights = table, np.random.default_rng(2).integers(4, size=240)
    rows = np.repeat(np.arange(240), weights)
    repeated = score_features(X.iloc[rows], y.iloc[rows], measure)
    np.testing.assert_allclose(score_features(X, y, measure, sample_weight=weights), repeated)


def test_information_is_that_of_the_targets_quantiles(table):
    X, y = table
    np.testing.assert_allclose(score_features(X, y), score_features(X, pd.qcut(y, 3)))
    mostly_zero = y.clip(lower=y.quantile(0.9))
    np.testing.assert_allclose(score_features(X, mostly_zero), score_features(X, y > y.quantile(0.9)))


@pytest.mark.parametrize("measure", ["t_test", "distance"])
def test_a_measure_that_needs_classes_names_the_others(table, measure):
    with pytest.raises(ValueError, match=f"measure='{measure}' needs classes.*f_test"):
        score_features(*table, measure)


def test_task_decides_what_whole_numbers_are():
    y = np.arange(30) % 3
    X = (y == 1)[:, None] * 1.0
    assert score_features(X, y, "correlation") == pytest.approx([1])
    assert score_features(X, y, "correlation", task="regression") == pytest.approx([0])


@given(st.integers(0, 1000))
def test_rrelieff_equals_a_brute_force(seed):
    rng = np.random.default_rng(seed)
    X, y, groups = rng.random((40, 3)), rng.normal(size=40), rng.integers(8, size=40)
    differences = np.abs(X[:, None] - X) / np.ptp(X, axis=0)
    distances = np.where(groups[:, None] == groups, np.inf, differences.sum(axis=2))
    pairs = np.arange(40).repeat(10), np.argsort(distances)[:, :10].ravel()
    misses = np.abs(y[:, None] - y)[pairs] / np.ptp(y)
    of_misses, of_hits = (np.average(differences[pairs], 0, weights) for weights in (misses, 1 - misses))
    np.testing.assert_allclose(score_features(X, y, "relieff", groups=groups), of_misses - of_hits)


@given(st.integers(0, 1000))
def test_cfs_is_halls_merit_of_pearsons_correlations(seed):
    rng = np.random.default_rng(seed)
    values, masks = rng.normal(size=(31, 7)) @ rng.normal(size=(7, 7)), rng.random((6, 6)) < 0.5
    r = np.abs(np.corrcoef(values.T))
    expected = [r[-1, :6][mask].sum() / np.sqrt(r[:6, :6][mask][:, mask].sum() or 1) for mask in masks]
    np.testing.assert_allclose(
        jaxfs.score_subsets(values[:, :6], values[:, 6], masks, "cfs"), expected, atol=1e-6
    )


def test_cfs_takes_neither_copies_nor_noise(table):
    X, y = table
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(240, 50))).add_prefix("noise ")
    X = X.assign(number_copy=X.number * 2, level_copy=X.level.str.upper()).join(noise)
    assert jaxfs.FeatureSelector("forward", "cfs").fit(X, y).result_.selected == ["number", "level"]
