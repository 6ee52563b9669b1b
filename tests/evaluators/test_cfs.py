from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score as uncertainty

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.cfs import CFS
from jaxfs.rankings.association import Associations


def bind(X, y, **options):
    return CFS(**options).bind(Task(Dataset.of(X, y)))


def halls_merit(columns, y):
    pairs = sum(uncertainty(*pair) for pair in combinations(columns, 2))
    return sum(uncertainty(column, y) for column in columns) / np.sqrt(max(len(columns), 1) + 2 * pairs)


@given(seed=st.integers(0, 10_000))
def test_merits_equal_halls_formula(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(60) % 3
    X = np.where(rng.random((60, 5)) < rng.random(5), y[:, None], rng.integers(4, size=(60, 5)))
    X[:, 2] = 0
    masks = rng.random((4, 5)) < np.linspace(0, 1, 4)[:, None]
    expected = [halls_merit(X.T[mask], y) for mask in masks]
    np.testing.assert_allclose(bind(X.astype(str), y).score(masks), expected, rtol=0, atol=1e-6)


@given(seed=st.integers(0, 10_000), n_rows=st.sampled_from([20, 64, 129]), weight=st.sampled_from([1, 2.5]))
def test_pairs_counted_by_bits_or_by_rows_equal_scikit_learns(seed, n_rows, weight):
    rng = np.random.default_rng(seed)
    codes = rng.integers([2, 3, 8, 12], size=(n_rows, 4))  # The last has too many levels for bit sets.
    codes[:, 1] = np.where(rng.random(n_rows) < 0.7, codes[:, 0], codes[:, 1])
    dataset = Dataset.of(codes.astype(str), np.arange(n_rows) % 2, sample_weight=np.full(n_rows, weight))
    firsts, seconds = np.triu_indices(4, 1)
    expected = [uncertainty(codes[:, i], codes[:, j]) for i, j in zip(firsts, seconds, strict=True)]
    np.testing.assert_allclose(Associations(dataset, 1).between(firsts, seconds), expected, atol=1e-12)


def test_independent_features_are_redundant_only_under_wekas_rule():
    X = np.array(list(product([False, True], repeat=2)) * 5)
    # Each feature holds one of the class's two bits, so its symmetrical uncertainty is 2/3.
    y, both = X @ [1, 2], np.ones((1, 2), bool)
    assert bind(X, y).score(both) == pytest.approx(4 / 3 / np.sqrt(2))
    assert bind(X, y, independent_is_redundant=True).score(both) == pytest.approx(4 / 3 / 2)


def test_a_table_of_constants_has_no_merit():
    objective = bind(np.ones((6, 3)), np.arange(6) % 2)
    assert objective.score(np.tri(3, dtype=bool)).tolist() == [0, 0, 0]
    assert objective.refine(np.eye(3, dtype=bool)[0], np.ones(3, bool)) == []


def test_refining_adds_what_is_allowed_relevant_and_new_in_order():
    first, second, third, noise = np.array(list(product([False, True], repeat=4)) * 4).T
    X = pd.DataFrame(
        {"a": first, "weak": third, "b": second, "b_copy": second, "noise": noise, "constant": 1.0}
    )
    y = first + 2 * second + 4 * (third & first)
    chosen, allowed = np.arange(6) == 0, np.ones(6, bool)
    assert bind(X, y).refine(chosen, allowed) == [2, 1]
    assert bind(X, y).refine(chosen, allowed, limit=1) == [2]
    assert bind(X, y).refine(chosen, np.arange(6) != 2) == [3, 1]
    assert bind(X, y, locally_predictive=False).refine(chosen, allowed) == []


def test_a_forward_step_on_20000_features_computes_one_row_of_correlations(monkeypatch):
    n_features, y = 20_000, np.arange(40) % 2
    # Every column follows the class, so that none is binned into a constant.
    X = (np.random.default_rng(0).random((40, n_features)) < 0.1) ^ y[:, None]
    objective, between, n_pairs = bind(X, y), Associations.between, []

    def counting(self, firsts, seconds):
        n_pairs.append(len(firsts))
        return between(self, firsts, seconds)

    monkeypatch.setattr(Associations, "between", counting)
    parent = np.zeros(n_features, bool)
    for step in range(3):
        parent[step] = True
        for start in range(0, n_features, 5000):
            masks = np.eye(5000, n_features, start, dtype=bool) | parent
            scores = objective.score(masks)
        assert sum(n_pairs) <= (step + 1) * n_features
    assert scores[-1] == pytest.approx(halls_merit(X.T[masks[-1]], y), abs=1e-6)
