import numpy as np
import pandas as pd
import pytest

from jaxfs.analysis.final_model import FinalModel
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import Fold
from jaxfs.evaluators.base import Task


@pytest.mark.parametrize("start", [pd.Timestamp(0), pd.Timestamp(0, tz="UTC"), pd.Timedelta(0)])
def test_a_named_model_takes_dates_and_durations_as_numbers(start):
    rng = np.random.default_rng(0)
    days = rng.permutation(np.r_[:50, 100:150])
    task = Task(
        Dataset.of(pd.DataFrame({"when": start + pd.to_timedelta(days, "D")}), days > 75), (), "accuracy", 1
    )
    fold = Fold(np.arange(60), np.arange(60, 100))
    assert FinalModel.of("LogisticRegression").score(task, fold, np.ones((1, 1), bool), rng) == [1]


def test_a_named_model_takes_columns_named_by_numbers():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    table = pd.DataFrame(rng.normal(size=(40, 3)) + np.outer(labels, [0, 0, 20]))
    task, fold = Task(Dataset.of(table, labels), (), "accuracy", 1), Fold(np.arange(20), np.arange(20, 40))
    assert FinalModel.of("GaussianNB").score(task, fold, np.array([[False, False, True]]), rng) == [1]
