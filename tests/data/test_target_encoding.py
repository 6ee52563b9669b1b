"""Whether a target is taken as classes or as numbers."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import jaxfs

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5))
AGES = (45 + 8 * X[:, 0] + 4 * rng.normal(size=600)).round().astype(int)


def task_of(y, table=X, **options):
    return jaxfs.Dataset.of(table, y, **options).target.task


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (X[:, 0], "regression"),
        (X[:, 0] > 0, "classification"),
        (np.where(X[:, 0] > 0, "ill", "well"), "classification"),
        (pd.Series(X[:, 0].round(1)).astype("category"), "classification"),
        (np.arange(600) % 20, "classification"),
        (np.arange(600.0) % 20, "classification"),
        (rng.integers(100_000, 900_000, 600), "regression"),
        (rng.integers(300, size=600), "regression"),
        (AGES, "regression"),
        (pd.Series(AGES, dtype="Int64"), "regression"),
        (pd.to_timedelta(X[:, 0], unit="h"), "regression"),
        ([Decimal(f"{each:.3f}") for each in X[:, 0]], "regression"),
    ],
)
def test_the_task_follows_from_the_target(y, task):
    assert task_of(y) == task


@given(seed=st.integers(0, 999), n_values=st.integers(21, 60))
def test_the_features_tell_quantities_from_codes(seed, n_values):
    rng = np.random.default_rng(seed)
    y, noise = rng.integers(n_values, size=1200), rng.normal(size=(1200, 6))
    curved = np.c_[noise, np.cos(5 * y / n_values) + 0.5 * rng.normal(size=1200)]
    assert task_of(y, curved) == "regression"
    assert task_of(y, noise + rng.normal(size=(n_values, 6))[y]) == "classification"


def test_encoded_letters_stay_classes(data_folder):
    table, letters = jaxfs.read_table(data_folder / "letter.arff")
    assert task_of(letters.astype(str).factorize(sort=True)[0], table) == "classification"


def test_an_unclear_target_stops_until_the_task_or_a_method_decides():
    y, mask = rng.integers(30, size=600), [True] * 5
    with pytest.raises(ValueError, match=r"30 different whole numbers.*task='regression'"):
        task_of(y)
    assert task_of(y, task="classification") == "classification"
    assert 0 < jaxfs.score_subsets(X, y, mask, "naive_bayes")[0] < 0.1
    assert -0.1 < jaxfs.score_subsets(X, y, mask, Ridge(), n_jobs=1)[0] < 0


def test_numbers_held_as_text_serve_a_regression():
    dataset = jaxfs.Dataset.of(X[:3], ["$1,200.50", "$80.00", "$3.25"], task="regression")
    assert dataset.target.numbers().tolist() == [1200.5, 80, 3.25]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (X[:, 0], {"evaluator": "c45"}, "is taken as numbers, but C45 needs classes"),
        (X[:, 0], {"evaluator": Ridge(), "scoring": "f1"}, "scoring='f1' needs classes. For numbers.* r2"),
        (
            np.where(X[:, 0] > 0, "a", "b"),
            {"evaluator": Ridge()},
            "is taken as classes, but Ridge needs numbers",
        ),
        (np.where(X[:, 0] > 0, "a", "b"), {"task": "regression"}, "holds text such as"),
        (np.full(600, 0.5), {"evaluator": Ridge()}, "only one value"),
        (np.r_[np.inf, X[1:, 0]], {}, "holds infinity"),
        (AGES, {"task": "regresion"}, "Did you mean 'regression'"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        jaxfs.FeatureSelector("forward", **options).fit(X, y)


def test_a_count_that_loses_its_rare_values_as_classes_points_to_the_task():
    counts = np.r_[rng.integers(4, size=598), 19, 40]
    (notice,) = jaxfs.FeatureSelector("ranker", "naive_bayes").fit(X, counts).result_.notices
    assert "19" in notice
    assert notice.endswith("pass task='regression'.")
