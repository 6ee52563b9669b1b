import tracemalloc

import numpy as np
import pytest

from jaxfs.analysis.outer_folds import outer_folds
from jaxfs.data.dataset import Dataset


def test_a_fold_that_would_train_on_a_single_time_is_dropped():
    years = np.arange(80) // 20
    dataset = Dataset.of(np.random.default_rng(0).normal(size=(80, 2)), np.arange(80) % 2)
    folds, notices = outer_folds(3, dataset, np.arange(80), years, 0)
    assert [set(years[fold.train]) for fold in folds] == [{0, 1}, {0, 1, 2}]
    assert notices == ["The rows allow only 2 outer folds, not 3."]


@pytest.mark.parametrize("cv", ["loo", 500])
def test_many_folds_hold_no_rows_by_folds_array(cv):
    rows = np.arange(2000)
    dataset = Dataset.of(rows[:, None], rows % 2)
    tracemalloc.start()
    folds, _ = outer_folds(cv, dataset, rows, None, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(folds) == (len(rows) if cv == "loo" else cv)
    assert peak < len(rows) * len(folds)  # an eighth of their training rows
    assert all(np.array_equal(np.sort(np.concatenate(fold)), rows) for fold in folds)


def test_given_folds_keep_their_order_and_repeats_but_no_weightless_row():
    rows = np.arange(8)
    dataset = Dataset.of(rows[:, None], rows % 2, sample_weight=rows != 2)
    folds, _ = outer_folds([([5, 0, 0, 2], [1]), ([0, 2, 3], [7, 6])], dataset, rows, None, 0)
    assert [[side.tolist() for side in fold] for fold in folds] == [[[5, 0, 0], [1]], [[0, 3], [7, 6]]]
