"""Screening and sampling when the target is numeric."""

import numpy as np
import pandas as pd
import pytest

from jaxfs.data.dataset import Dataset
from jaxfs.data.disagreement import Disagreement
from jaxfs.data.sampling import sample_by_class
from jaxfs.data.screening import screen
from jaxfs.data.targets import Classes, Numbers

N = 300
SEEDS = range(5)


def screened(X, y):
    dataset = Dataset.of(X, y, task="regression")
    return screen(dataset, np.ones(dataset.n_features, bool), np.zeros(dataset.n_features, bool))


def noise(rng, n_rows=N):
    return pd.DataFrame(rng.normal(size=(n_rows, 7))).add_prefix("n")


@pytest.mark.parametrize("share_of_zeros", [0, 0.5, 0.95])
def test_the_disagreement_of_numbers_has_the_moments_of_a_count(share_of_zeros):
    rng = np.random.default_rng(0)
    target = Disagreement.of(Numbers(rng.lognormal(0, 3, N) * (rng.random(N) > share_of_zeros)))
    pairs = target.between(*np.indices((N, N)))
    assert pairs.mean() == pytest.approx(target.by_chance())
    assert pairs.var() == pytest.approx(pairs.mean() * (1 - pairs.mean()))


def test_two_numbers_disagree_as_two_classes_do():
    labels, pairs = (np.arange(N) % 7 == 0).astype(int), np.indices((N, N))
    numbers, classes = Disagreement.of(Numbers(labels * 1e-9)), Disagreement.of(Classes(labels, np.arange(2)))
    np.testing.assert_allclose(numbers.between(*pairs), classes.between(*pairs))
    np.testing.assert_array_equal(numbers.labels(), labels)


@pytest.mark.parametrize(
    ("along_dates", "is_set_aside"),
    [
        (lambda rng: np.sort(rng.lognormal(size=N)), True),
        (lambda rng: rng.normal(size=N).cumsum() + rng.normal(size=N), True),
        (lambda rng: rng.normal(size=15).repeat(N // 15) + 0.5 * rng.normal(size=N), True),
        (lambda rng: rng.normal(size=N), False),
        (lambda rng: np.linspace(0, 5, N) + 0.5 * rng.normal(size=N), False),  # a date of birth
        (lambda rng: np.linspace(-2, 2, N) ** 2 + 0.5 * rng.normal(size=N), False),
    ],
)
def test_shuffled_dates_are_set_aside_only_where_the_target_is_sorted_or_drifts(along_dates, is_set_aside):
    for rng in map(np.random.default_rng, SEEDS):
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(10**8, size=N)), unit="s")
        X, y, order = noise(rng).assign(when=dates), along_dates(rng), rng.permutation(N)
        assert screened(X.iloc[order], y[order]).set_aside.tolist() == [False] * 7 + [is_set_aside]


@pytest.mark.parametrize("shared", [1, 0.65])
@pytest.mark.parametrize(
    ("jitter", "name_of"), [(0, None), (0.1, None), (0.6, int), (30, int), (30, "P{}".format)]
)
def test_rows_that_share_most_of_a_skewed_target_are_joined(jitter, name_of, shared):
    for rng in map(np.random.default_rng, SEEDS):
        case = rng.permutation(N) % 60
        X = noise(rng, 60).iloc[case].reset_index(drop=True) + jitter * noise(rng)
        X = X if name_of is None else X.assign(who=[name_of(each) for each in rng.permutation(9999)[case]])
        y = np.exp(2 * (shared**0.5 * rng.normal(size=60)[case] + (1 - shared) ** 0.5 * rng.normal(size=N)))
        found = screened(X, y)
        assert (pd.Series(found.related).groupby(case).nunique() == 1).mean() > 0.95
        assert len(set(found.related)) > 50
        assert found.set_aside.tolist() == [False] * 7 + [True] * (name_of is not None)


MEASUREMENTS = {
    "bell": lambda rng: rng.normal(size=N),
    "skewed": lambda rng: rng.lognormal(0, 0.6, N),
    "whole units": lambda rng: rng.normal(50, 12, N).round(),
    "a few levels": lambda rng: rng.integers(1, 6, N),
}


@pytest.mark.parametrize("blur", [0, 0.2, 1])
@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_is_left_alone_whether_it_or_the_target_sorts_the_table(kind, blur):
    for rng in map(np.random.default_rng, SEEDS):
        dose = MEASUREMENTS[kind](rng)
        X, y = noise(rng).assign(dose=dose), dose + blur * dose.std() * rng.normal(size=N)
        for order in np.argsort(y), np.argsort(dose):
            found = screened(X.iloc[order], y[order])
            assert (found.notices, found.related, found.stray.any()) == ((), None, False)


@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_a_smooth_function_of_few_columns_makes_no_copies(n_columns):
    for rng in map(np.random.default_rng, SEEDS):
        X = rng.random((N, n_columns))
        assert screened(X, np.sin(9 * X).sum(axis=1)).notices == ()


def test_a_category_that_shifts_the_target_stays_a_feature():
    for rng in map(np.random.default_rng, SEEDS):
        town = rng.integers(12, size=N)
        X = noise(rng).assign(town=[f"T{each}" for each in town])
        found = screened(X, rng.normal(size=12)[town] + rng.normal(size=N))
        assert (found.notices, found.related) == ((), None)


def test_a_sample_keeps_the_mean_and_the_variance_of_a_heavy_tailed_target():
    y = np.random.default_rng(0).lognormal(0, 2, 20_000)
    dataset = Dataset.of(np.zeros((len(y), 1)), y)
    for rng in map(np.random.default_rng, SEEDS):
        weights = sample_by_class(dataset, 1000, rng)
        assert (np.count_nonzero(weights), weights.sum()) == (1000, pytest.approx(len(y)))
        moments = [np.average(each, weights=weights) for each in (y, y**2)]
        np.testing.assert_allclose(moments, [y.mean(), (y**2).mean()], rtol=0.15)
