from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind

from jaxfs.data.dataset import Dataset
from jaxfs.rankings.class_means import distance, t_test


def random_problem(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(90) % 3
    X = rng.normal(size=(90, 4)) * (1 + y[:, None]) + rng.normal(size=(3, 4))[y]
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


@given(seed=st.integers(0, 10_000))
def test_t_is_the_largest_of_welchs(seed):
    X, y = random_problem(seed)
    each = [ttest_ind(X[y == c], X[y != c], equal_var=False, nan_policy="omit").statistic for c in range(3)]
    np.testing.assert_allclose(t_test(Dataset.of(X, y), 1), np.abs(each).max(axis=0))


@given(seed=st.integers(0, 10_000))
def test_distance_is_the_mean_gap_of_standardised_means(seed):
    X, y = random_problem(seed)
    means = [np.nanmean(X[y == c], axis=0) / np.nanstd(X, axis=0) for c in range(3)]
    expected = np.mean([abs(first - second) for first, second in combinations(means, 2)], axis=0)
    np.testing.assert_allclose(distance(Dataset.of(X, y), 1), expected)


def test_a_nominal_column_is_read_as_indicators():
    rng = np.random.default_rng(0)
    y, column = np.arange(80) % 2, pd.Series(rng.choice(list("abc"), 80))
    indicators, dataset = pd.get_dummies(column).to_numpy(float), Dataset.of(column.to_frame(), y)
    first, second = indicators[y == 0], indicators[y == 1]
    assert t_test(dataset, 1) == pytest.approx(abs(ttest_ind(first, second, equal_var=False).statistic).max())
    gap = np.linalg.norm(first.mean(axis=0) - second.mean(axis=0))
    assert distance(dataset, 1) == pytest.approx(gap / np.sqrt(indicators.var(axis=0).sum()))


def test_a_perfect_separator_has_a_finite_t_in_any_unit():
    y = np.arange(30) % 2
    scores = t_test(Dataset.of(np.column_stack([y, 0.1 * y + 0.7]), y), 1)
    assert 1e6 < scores[0] < np.inf
    assert scores[1] == pytest.approx(scores[0])


def test_a_class_of_one_row_has_no_t_of_its_own():
    assert t_test(Dataset.of([[1.0], [2.0], [3.0], [50.0]], [0, 0, 0, 1]), 1).tolist() == [0]
