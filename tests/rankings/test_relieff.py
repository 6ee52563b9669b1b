import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs.data.dataset import Dataset
from jaxfs.rankings.relieff import relieff


def brute_force(dataset):
    values, labels, nominal = dataset.values, dataset.labels, dataset.schema.n_levels > 0
    gaps = abs(values[:, None] - values)
    gaps = np.where(nominal, gaps > 0, gaps / (np.nanmax(values, axis=0) - np.nanmin(values, axis=0)))
    missing = np.isnan(values)
    gaps = np.where(missing[:, None] | missing, missing[:, None] != missing, gaps)
    blocks = np.arange(len(labels)) if dataset.groups is None else dataset.groups
    priors, margins = np.bincount(labels) / len(labels), []
    for row, own in enumerate(labels):
        margin = 0
        for label, prior in enumerate(priors):
            others = gaps[row, (labels == label) & (blocks != blocks[row])]
            distances = others.sum(axis=1).round(9)
            closer, tied = (distances[:, None] > distances).sum(1), (distances[:, None] == distances).sum(1)
            mean = np.average(others, axis=0, weights=np.clip((10 - closer) / tied, 0, 1))
            margin += -mean if label == own else mean * prior / (1 - priors[own])
        margins.append(margin)
    return np.mean(margins, axis=0)


def random_table(rng, n_rows=70):
    frame = pd.DataFrame(rng.integers(4, size=(n_rows, 3)) / 10).assign(level=rng.choice(list("abc"), n_rows))
    return frame.mask(rng.random(frame.shape) < 0.1), rng.permutation(np.arange(n_rows) % 9 // 2 % 3)


@pytest.mark.parametrize("grouped", [False, True])
@given(seed=st.integers(0, 10_000))
def test_equals_a_brute_force_with_ties_and_missing_values(grouped, seed):
    rng = np.random.default_rng(seed)
    dataset = Dataset.of(*random_table(rng), groups=np.arange(70) % 8 if grouped else None)
    np.testing.assert_allclose(relieff(dataset, 1), brute_force(dataset), atol=1e-12)


@given(seed=st.integers(0, 10_000))
def test_a_weight_counts_as_copies_that_are_not_each_others_neighbours(seed):
    rng = np.random.default_rng(seed)
    (X, y), weights = random_table(rng), rng.integers(4, size=70)
    rows = np.repeat(np.arange(70), weights)
    np.testing.assert_allclose(
        relieff(Dataset.of(X, y, sample_weight=weights), 1),
        relieff(Dataset.of(X.iloc[rows], y[rows], groups=rows), 1),
        atol=1e-12,
    )


def test_equals_skrebate_on_two_classes_of_numbers():
    skrebate = pytest.importorskip("skrebate")
    X = np.random.default_rng(0).normal(size=(300, 5))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    expected = skrebate.ReliefF(n_neighbors=10).fit(X, y).feature_importances_
    np.testing.assert_allclose(relieff(Dataset.of(X, y), 2), expected, atol=1e-12)


def test_finds_an_exclusive_or():
    X = np.random.default_rng(0).random((400, 10))
    scores = relieff(Dataset.of(X, (X[:, 3] > 0.5) ^ (X[:, 7] > 0.5)), 2)
    assert scores[[3, 7]].min() > 5 * np.delete(scores, [3, 7]).max()


def test_a_patients_fingerprint_is_not_mistaken_for_signal():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), 12)
    X, y = rng.normal(size=(40, 8))[patients] + rng.normal(0, 0.01, (480, 8)), patients % 2
    assert relieff(Dataset.of(X, y), 1).mean() > 0.1
    assert abs(relieff(Dataset.of(X, y, groups=patients), 1).mean()) < 0.03


def test_classes_that_are_each_one_group_score_nothing():
    y = np.arange(10) % 2
    assert relieff(Dataset.of(np.arange(10.0)[:, None], y, groups=y), 1).tolist() == [0]
