import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import RFECV
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytest.importorskip("lightgbm")

from experiments.quality import methods, records, tables
from experiments.quality.splits import Split


def draw(name, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 6)) * [1, 10, 1, 100, 1, 1]).add_prefix("x")
    y = (X["x1"] / 10 + X["x4"] + 0.3 * rng.normal(size=300)).to_numpy()
    return Split(X[:200], y[:200], X[200:], y[200:], "regression")


def test_elimination_equals_rfecv_where_a_fifth_is_one_feature():
    split = draw("", 0)
    theirs = RFECV(split.booster(), cv=split.folds(0)).fit(split.values, split.y).support_
    assert not theirs.all()
    np.testing.assert_array_equal(methods.rfecv(split, 0), theirs)


def test_the_linear_judge_is_a_scaled_ridge():
    split, mask = draw("", 0), np.arange(6) > 0
    model = make_pipeline(StandardScaler(), Ridge()).fit(split.X.loc[:, mask], split.y)
    assert split.linear(mask) == pytest.approx(100 * model.score(split.X_test.loc[:, mask], split.y_test))


def test_only_missing_and_forgotten_records_are_measured(tmp_path):
    path, drawn = tmp_path / "results.jsonl", []

    def complete(n_splits):
        records.complete(path, ["a"], n_splits, ["all"], 1, lambda *key: drawn.append(key[1]) or draw(*key))

    complete(1)
    complete(2)
    records.forget(path, "all")
    complete(1)
    assert drawn == [0, 1, 0]
    assert records.read(path)["split"].tolist() == [0]


def test_splits_are_averaged_before_a_gain_counts_as_no_loss():
    rows = [
        (0, "all", 80, 70),
        (1, "all", 90, 70),
        (0, "rfecv", 77, 75),
        (1, "rfecv", 91, 69),
        (2, "all", 0, 0),
    ]
    found = pd.DataFrame(rows, columns=["split", "method", "lightgbm", "linear"])
    lost = tables.losses(found.assign(table="a", kept=50, seconds=1)).loc["a", "rfecv"]
    assert lost[["lightgbm", "linear", "splits"]].tolist() == [1, 0, 2]
