import tracemalloc

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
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


def test_roc_auc_leaves_out_a_fold_that_holds_out_one_class():
    X, noise = np.split(np.random.default_rng(0).normal(size=(60, 6)), [5], axis=1)
    y, folds = (2 * X[:, 0] > noise[:, 0]) & (np.arange(60) >= 20), list(KFold(3).split(X))
    report = jaxfs.assess(SelectKBest(k=1), X, y, folds, model="linear", scoring="roc_auc", n_random=0)
    model = make_pipeline(StandardScaler(), SelectKBest(k=1), LogisticRegression())
    assert report.score == pytest.approx(cross_val_score(model, X, y, cv=folds[1:], scoring="roc_auc").mean())
    assert any(notice.startswith("In 1 of 3 outer folds") for notice in report.notices)
    with pytest.raises(ValueError, match="In 60 of 60 outer folds the held-out rows all have one class"):
        jaxfs.assess(SelectKBest(k=1), X, y, LeaveOneOut(), scoring="roc_auc")
