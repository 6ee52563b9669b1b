import numpy as np

from jaxfs.analysis.outer_folds import outer_folds
from jaxfs.data.dataset import Dataset


def test_a_fold_that_would_train_on_a_single_time_is_dropped():
    years = np.arange(80) // 20
    dataset = Dataset.of(np.random.default_rng(0).normal(size=(80, 2)), np.arange(80) % 2)
    folds, notices = outer_folds(3, dataset, np.arange(80), years, 0)
    assert [set(years[fold.train]) for fold in folds] == [{0, 1}, {0, 1, 2}]
    assert notices == ["The rows allow only 2 outer folds, not 3."]
