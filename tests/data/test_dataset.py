import numpy as np
import pandas as pd
import pytest

from jaxfs.data.dataset import Dataset

X = np.arange(8.0).reshape(4, 2)


def test_classes_are_sorted_unless_declared():
    y = ["b", "a", "b", "a"]
    assert list(Dataset.of(X, y).classes) == ["a", "b"]
    dataset = Dataset.of(X, pd.Series(pd.Categorical(y, ["b", "never", "a"])), sample_weight=[1, 2, 3, 4])
    assert list(dataset.classes[dataset.labels]) == y
    assert list(dataset.class_weights) == [4, 0, 6]


def test_take_keeps_rows_together():
    taken = Dataset.of(X, [0, 1, 2, 1], list("qpqr"), [1, 2, 3, 4]).take(np.array([3, 0]))
    assert taken.values.tolist() == taken.frame.to_numpy().tolist() == [[6, 7], [0, 1]]
    assert [list(taken.labels), list(taken.groups), list(taken.weights)] == [[1, 0], [2, 1], [4, 1]]
    assert taken.n_classes == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:0], "y": []}, "no rows"),
        ({"y": None}, "y is None"),
        ({"y": pd.Series(["a"] * 4, name="kind")}, r"'kind' has only one class \('a'\)"),
        ({"y": [0, 1]}, "2 values, but X has 4 rows"),
        ({"y": [0.5, 0.5, 0.5, 0.5]}, "only one value"),
        ({"y": ["a", None, "b", "a"]}, "missing .* first in row 1"),
        ({"y": ["a", np.nan, "b", "a"]}, "missing .* first in row 1"),
        ({"y": pd.Series(["a", 1, "a", 1])}, "mixes text and numbers"),
        ({"groups": [1, 2]}, "groups has 2 values"),
        ({"groups": ["p", np.nan, "q", "q"]}, "groups is missing"),
        ({"sample_weight": [1, -1, 1, 1]}, "sample_weight must be"),
        ({"sample_weight": [1, 0, 1, 0]}, "only one class"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Dataset.of(**{"X": X, "y": [0, 1, 0, 1]} | arguments)
