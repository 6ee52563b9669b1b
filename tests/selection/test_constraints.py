import json

import numpy as np
import pandas as pd
import pytest

from jaxfs import FeatureSelector, Forward
from jaxfs.cli import main as cli

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 5)), columns=list("abcde"))
y = X["a"] + X["b"] / 2 > 0
X["c"] = X["a"] + X["c"] / 2


def selected(search="exhaustive", evaluator="knn", **options):
    return "".join(FeatureSelector(search, evaluator, random_state=0, **options).fit(X, y).result_.selected)


@pytest.mark.parametrize(
    "groups",
    [[["a", "e"]], [(0, -1), ["b"]], {"pair": ["e", "a"]}, ["x", None, None, "y", "x"], [7, 1, 2, 3, 7]],
)
def test_the_ways_to_write_groups(groups):
    assert selected(feature_groups=groups, max_features=3, exclude="c") == "abe"


@pytest.mark.parametrize(
    "costs", [[9, 1, 2, 0, 0], {"a": 9, 1: 1, "c": 2}, pd.Series({"c": 2, "b": 1, "a": 9})]
)
def test_a_cheap_proxy_replaces_a_costly_feature(costs):
    assert selected(costs=costs, max_features=2) == "ab"
    assert selected(costs=costs, max_features=2, max_cost=3) == "bc"
    assert selected(costs=costs, max_features=2, cost_penalty=0.025) == "bc"


def test_the_default_and_cfss_last_step_keep_groups_and_a_budget():
    options = {"feature_groups": [["b", "d"]], "costs": [9, 1, 2, 1, 1], "max_cost": 4}
    assert selected("auto", "auto", min_features=3, **options) == "bcd"
    assert selected("forward", "cfs", **options) in ("c", "bcd")
    assert selected("forward", "cfs", **options | {"max_cost": 3}) == "c"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_groups": [["a", "b"], ["b", "c"]]}, "'b' is in two"),
        ({"feature_groups": ["a", "b"]}, "lists of features"),
        ({"feature_groups": [["a", "z"]]}, "Unknown column in feature_groups"),
        ({"feature_groups": [["a", "b"]], "include": "a", "exclude": "b"}, "through its group"),
        ({"feature_groups": [0, 0, 1, 1, 1], "min_features": 4, "max_features": 4}, "whole feature_groups"),
        ({"feature_groups": [0, 0, 1, 1, 1], "search": Forward(size=4)}, "size=4"),
        ({"max_cost": 3}, "need costs"),
        ({"costs": [1, 2]}, "each of 5 features"),
        ({"costs": {"b": -1}}, "feature 1 costs -1"),
        ({"costs": {"b": "high"}}, "must be numbers"),
        ({"costs": [2] * 5, "max_cost": 5, "min_features": 3}, "above max_cost=5"),
        ({"costs": [2] * 5, "max_cost": 1, "include": "a"}, "include alone costs 2"),
        ({"costs": [2] * 5, "cost_penalty": 1, "search": "branch_and_bound"}, "cannot take a cost_penalty"),
    ],
)
def test_the_impossible_is_refused_before_any_work(options, message, monkeypatch):
    monkeypatch.delattr("jaxfs.estimators.selector.select")
    with pytest.raises(ValueError, match=message):
        selected(evaluator="consistency", **options)


def test_from_the_command_line(tmp_path, capsys):
    X.assign(label=y).to_csv(tmp_path / "table.csv", index=False)
    options = "--search forward --exclude e --feature-group b d --cost a=9 --cost c=2.5 --max-cost 3 --min-features 3"
    assert cli.main(["select", str(tmp_path / "table.csv"), "--json", *options.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["selected"], result["cost"]) == (["b", "c", "d"], 2.5)
