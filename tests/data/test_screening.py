import numpy as np
import pandas as pd
import pytest

from jaxfs.data import screening
from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import sample_by_class

N = 200
rng = np.random.default_rng(0)
y = rng.permutation(N // 5).repeat(5) % 2
ROWS = np.arange(N)


def table(column, name="column"):
    noise = np.random.default_rng(1).normal(size=(N, 3))
    return Dataset.of(pd.DataFrame({name: column, **dict(enumerate(noise.T))}), y)


@pytest.mark.parametrize(
    ("column", "expected"),
    [(ROWS * 0 + 3.5, True), (ROWS * np.nan, True), (np.where(y, 1, np.nan), False), (ROWS == 7, False)],
)
def test_constant_columns(column, expected):
    assert screening.constant_columns(table(column)).tolist() == [expected, False, False, False]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (ROWS + 1, True),
        (rng.permutation(3 * N)[:N], True),  # shuffled and sampled
        (rng.permutation(N) / 57.3 - 4, True),  # standardised
        (rng.integers(1, 10**6, N).cumsum(), True),  # a sorted key with gaps
        (rng.integers(0, 10**6, N), False),  # a price
        (rng.integers(0, N, N), False),
        (np.where(ROWS == 5, np.nan, ROWS), True),
        (np.where(ROWS == 5, 4, ROWS), True),
        (np.where(ROWS % 4, ROWS, np.nan), False),  # so many gaps may carry signal
        (ROWS * 0, False),
        (ROWS * np.nan, False),
        (np.sort(rng.normal(size=N)), False),
    ],
)
def test_row_numbers(column, expected):
    assert screening.row_numbers(table(column), ROWS).tolist() == [expected, False, False, False]


def test_a_table_of_ranks_has_no_row_numbers():
    ranks = np.random.default_rng(2).random((N, 6)).argsort(axis=0)
    assert not screening.row_numbers(Dataset.of(ranks, y), ROWS).any()


def test_row_names_have_a_level_for_nearly_every_row():
    assert screening.row_names(table([f"r{row % 195}" for row in ROWS]), ROWS)[0]
    assert not screening.row_names(table([f"r{row % 50}" for row in ROWS]), ROWS).any()


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("patient", ROWS // 5, True),
        ("patient", (ROWS // 5).astype(str), True),
        ("site_id", ROWS % 20, True),
        ("site_id", pd.Categorical(np.where(ROWS < 30, np.nan, ROWS % 2)), False),  # gaps are not codes
        ("acid", ROWS % 20, False),
        ("age", 20 * y + rng.integers(0, 20, N), False),  # it decides the class, but by a threshold
    ],
)
def test_group_ids(name, column, expected):
    assert screening.group_ids(table(column, name)).tolist() == [expected, False, False, False]


def test_copies_are_found_despite_gaps_and_signed_zeros():
    values = np.array([[0.0, np.nan, 1], [1, 2, 2], [-0.0, -np.nan, 3], [2, 1, 4], [1, 2, 5]])
    dataset = Dataset.of(values, [0, 1, 0, 1, 0])
    assert screening.first_copy_of(dataset, np.array([True, True, False])).tolist() == [0, 1, 0, 3, 1]


def test_sampling_keeps_rare_classes_heavy_rows_and_each_class_total():
    labels = np.repeat([0, 1, 2], [5000, 800, 20])
    weights = np.where(np.arange(len(labels)) == 7, 1000.0, 1)
    dataset = Dataset.of(np.zeros((len(labels), 1)), labels, sample_weight=weights)
    sampled = sample_by_class(dataset, 220, np.random.default_rng(0))
    assert np.bincount(labels[sampled > 0]).tolist() == [100, 100, 20]
    np.testing.assert_allclose(np.bincount(labels, sampled), [5999, 800, 20])
    assert sampled[7] == pytest.approx(1000, rel=0.2)
