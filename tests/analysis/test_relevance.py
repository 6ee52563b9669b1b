import numpy as np
import pandas as pd
import pytest

from jaxfs.analysis.relevance import relevance
from jaxfs.data.datasets import load_dataset


def having(table, label):
    return np.flatnonzero(table["relevance"] == label).tolist()


@pytest.mark.parametrize(
    ("name", "in_the_rule", "correlated"),
    [
        ("monks-1-test", [0, 1, 4], []),
        ("monks-2-test", [0, 1, 2, 3, 4, 5], []),
        ("monks-3-test", [1, 3, 4], []),
        ("corral", [0, 1, 2, 3], [5]),
    ],
)
def test_the_features_of_a_known_rule_are_the_strong_ones(name, in_the_rule, correlated, data_folder):
    table = relevance(*load_dataset(name))
    assert (having(table, "strong"), having(table, "weak")) == (in_the_rule, correlated)


@pytest.mark.parametrize("evaluator", ["auto", "naive_bayes"])
def test_a_duplicate_makes_a_strong_feature_weak(evaluator):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "noise"])
    y = X["a"] + X["b"] > 0
    assert relevance(X, y, evaluator)["relevance"].tolist() == ["strong", "strong", "irrelevant"]
    labels = relevance(X.assign(copy=X["b"]), y, evaluator)["relevance"]
    assert labels.to_dict() == {"a": "strong", "b": "weak", "noise": "irrelevant", "copy": "weak"}


@pytest.mark.parametrize("evaluator", ["consistency", "dtm"])
def test_noise_is_seldom_called_relevant(evaluator):
    rng = np.random.default_rng(0)
    tables = [
        relevance(rng.choice(list("abc"), (200, 5)), rng.integers(0, 2, 200), evaluator) for _ in range(10)
    ]
    assert len(having(pd.concat(tables), "irrelevant")) >= 47  # of 50, at an alpha of 0.01


@pytest.mark.parametrize("sizes", [np.full(20, 10), np.arange(1, 21)])
def test_noise_that_a_group_shares_is_seldom_called_relevant(sizes):
    rng = np.random.default_rng(0)
    tables = []
    for _ in range(10):
        groups = rng.permutation(np.repeat(np.arange(20), sizes))
        X = rng.normal(size=(20, 5))[groups] + 0.1 * rng.normal(size=(len(groups), 5))
        tables.append(relevance(X, groups % 2, groups=groups))
    assert len(having(pd.concat(tables), "irrelevant")) >= 47  # of 50, at an alpha of 0.01


@pytest.mark.parametrize("class_follows_group", [False, True])
def test_a_signal_is_found_among_groups(class_follows_group):
    rng = np.random.default_rng(0)
    groups = rng.integers(60, size=400)
    y = groups % 2 if class_follows_group else rng.integers(2, size=400)
    X = rng.normal(size=(60, 2))[groups] + 0.3 * rng.normal(size=(400, 2))
    X[:, 0] += 5 * y
    assert relevance(X, y, groups=groups)["relevance"].tolist() == ["strong", "irrelevant"]


def test_min_gain_and_a_single_column():
    y = np.arange(40) % 2
    X = pd.DataFrame({"only": np.where(y, "yes", "no")})
    assert relevance(X, y).loc["only", ["relevance", "gain"]].tolist() == ["strong", 0.5]
    assert having(relevance(X, y, min_gain=0.5), "irrelevant") == [0]
    with pytest.raises(ValueError, match="n_shuffles"):
        relevance(X, y, n_shuffles=1)
