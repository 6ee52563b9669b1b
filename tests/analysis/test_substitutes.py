import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxfs import FeatureSelector, score_subsets, substitutes

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["size", "noise", "more noise"])
X["colour"] = pd.Categorical(rng.choice(["red", "green", "blue"], 200))
X["inverse"] = np.exp(-X["size"])
X["blurred"] = X["size"] + X["noise"] * 0.7
X["hue"] = X["colour"].map({"red": "b", "green": "a", "blue": "c"}).astype(str)
y = (X["size"] > 0) ^ (X["colour"] == "red")


def pairs(table):
    return {frozenset(pair) for pair in zip(table["feature"], table["substitute"], strict=True)}


def test_equivalent_columns_are_listed_and_merely_similar_ones_are_not():
    selector = FeatureSelector("exhaustive", max_features=2).fit(X, y)
    assert pairs(substitutes(selector, X, y)) == {
        frozenset({"size", "inverse"}),
        frozenset({"colour", "hue"}),
    }
    blurred = substitutes(selector, X, y, tolerance=1).set_index("substitute").loc["blurred"]
    assert blurred["similarity"] == pytest.approx(stats.spearmanr(X["size"], X["blurred"]).statistic)
    mask = X.columns.isin(["blurred", "colour"])
    assert blurred["score"] == score_subsets(X, y, mask, cv="loo")[0]


def test_a_swap_keeps_the_constraints():
    options = {"exclude": "hue", "costs": {"inverse": 2}, "max_cost": 1, "max_features": 2}
    assert substitutes(FeatureSelector("exhaustive", **options).fit(X, y), X, y).empty


def test_a_row_number_or_name_is_no_substitute():
    order = np.argsort(X["size"].to_numpy())
    table = X.iloc[order, :4].assign(number=range(200), name=[f"row {row}" for row in range(200)])
    selector = FeatureSelector("exhaustive", max_features=2).fit(table, y.iloc[order])
    selector.support_ = table.columns.isin(["size", "colour"])
    assert substitutes(selector, table, y.iloc[order], tolerance=1).empty
