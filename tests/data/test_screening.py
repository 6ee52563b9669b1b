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


def is_row_number(column, labels, name="column", others=None):
    others = np.random.default_rng(1).normal(size=(len(column), 3)) if others is None else others
    dataset = Dataset.of(pd.DataFrame({name: column, **dict(enumerate(others.T))}), labels)
    return screening.row_ids(dataset)[0]


MEASUREMENTS = {
    "bell": lambda rng: rng.normal(5e6, 1e6, 400),
    "skewed": lambda rng: rng.lognormal(14, 0.6, 400),
    "waits": lambda rng: rng.exponential(1e7, 400),
    "even": lambda rng: rng.uniform(0, 1e7, 400),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "blur"),
    [(shape, blur) for shape in MEASUREMENTS for blur in (0, 0.3, 1, 30) if blur or shape != "even"],
)
def test_a_measurement_is_kept_in_any_order_and_unit(shape, blur, seed):
    rng = np.random.default_rng(seed)
    column = np.unique(MEASUREMENTS[shape](rng).round())
    labels = column + blur * rng.normal(0, column.std(), len(column)) > np.median(column)
    for order in slice(None), slice(None, None, -1), rng.permutation(len(column)):
        assert not any(is_row_number(column[order] * unit, labels[order]) for unit in (1, 1e-3))


def kept_rows(rng, n_rows, among, start=0):
    return start + np.sort(rng.choice(among, n_rows, replace=False))


KEYS = {
    "filtered": lambda rng: kept_rows(rng, N, 3 * N),
    "sparse": lambda rng: kept_rows(rng, N, 10**6),
    "a rate for each class": lambda rng: np.r_[kept_rows(rng, 120, 10**4), kept_rows(rng, 80, 10**6, 10**4)],
    "led by a year": lambda rng: np.concatenate(
        [kept_rows(rng, 40, 9999, year * 10**6) for year in range(5)]
    ),
    "falling": lambda rng: kept_rows(rng, N, 10**6)[::-1],
}
FILINGS = {
    "by class": ROWS >= 120,
    "by class, with corrections": (ROWS >= 120) ^ (ROWS % 47 == 9),
    "in batches": ROWS // 40 % 3,
    "by patient": y,
}


@pytest.mark.parametrize("filing", FILINGS)
@pytest.mark.parametrize("key", KEYS)
def test_a_key_with_gaps_does_not_leak_how_the_rows_were_filed(key, filing):
    assert all(is_row_number(KEYS[key](np.random.default_rng(seed)), FILINGS[filing]) for seed in range(3))


def test_a_sparse_key_is_known_by_its_name_in_any_order():
    key = np.random.default_rng(0).choice(10**6, N, replace=False)
    assert [is_row_number(key, y, name) for name in ("sampleID", "index", "paid")] == [True, True, False]
    assert not is_row_number(key[ROWS // 2], y, "site_id")


def test_a_sparse_key_does_not_hide_copies():
    rng = np.random.default_rng(0)
    key, labels, rows = kept_rows(rng, N, 10**6), rng.integers(0, 2, N), rng.permutation(N) % 190
    assert is_row_number(key, labels[rows], others=rng.normal(size=(N, 3))[rows])
    assert not is_row_number(key, labels, others=rng.integers(0, 15, (N, 3)))  # a few coincide by chance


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
