"""A saved result's settings repeat its run, and the output keeps the labels, whatever the columns are called."""

import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs import FeatureSelector

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 60)
VALUES = RNG.normal(size=(60, 6)) + np.outer(Y, [0, 3, 0, 1, 1, 2])
LABELS = [
    pd.Index([10, 3, 0, 7, 5, 1]),
    pd.Index([1.5, 2.0, 2.5, 3.0, 3.5, 4.0]),
    pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
    pd.date_range("2020", periods=6),
    pd.date_range("2020", periods=6, tz="UTC"),
    pd.period_range("2020", periods=6, freq="M"),
    pd.timedelta_range("1D", periods=6),
    pd.interval_range(0, 6),
]


def check_repeats(X, path, search="forward", **options):
    FeatureSelector(search, "naive_bayes", **options).fit(X, Y).result_.save(path / "result.json")
    result = jaxfs.load_result(path / "result.json")
    settings = dict(result.provenance.settings)
    for part in "search", "evaluator":
        settings[part] = getattr(jaxfs, settings[part]["class"])(**settings[part]["options"])
    again = FeatureSelector(**settings, random_state=result.seed).fit(X, Y).result_
    assert (again.selected, again.score, again.trials) == (result.selected, result.score, result.trials)
    assert np.array_equal(again.costs, result.costs)


@pytest.mark.parametrize("labels", LABELS)
def test_options_that_name_labels(labels, tmp_path):
    check_repeats(
        pd.DataFrame(VALUES, columns=labels),
        tmp_path,
        jaxfs.BestFirst(start=[labels[5]]),
        include=labels[[0]],
        exclude=labels[1],
        keep={labels[2]},
        feature_groups={"pair": [labels[3], labels[4]]},
        costs={labels[2]: 9, labels[3]: 1},
        max_cost=5,
    )


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (list("abcdef"), {"costs": {1: 9, -1: 1}, "max_cost": 5}),
        (LABELS[1], {"costs": {2: 9}, "max_cost": 5}),
        (list("abcdef"), {"exclude": pd.Series(["b"])}),
        (list("abcdef"), {"feature_groups": pd.Series(list("xyzzww"), list("fedcba"))}),
        (list("abcdef"), {"search": jaxfs.Hybrid(filter=jaxfs.KNN(3))}),
    ],
)
def test_other_options_that_json_would_change(labels, options, tmp_path):
    check_repeats(pd.DataFrame(VALUES, columns=labels), tmp_path, **options)


def test_a_checkpoint_tells_periods_apart(tmp_path):
    X = pd.DataFrame(VALUES, columns=LABELS[5])
    selector = FeatureSelector("forward", "naive_bayes", checkpoint=tmp_path / "kept", exclude=[X.columns[0]])
    selector.fit(X, Y)
    with pytest.raises(ValueError, match="exclude"):
        selector.set_params(exclude=[X.columns[1]]).fit(X, Y)


@pytest.mark.parametrize("labels", LABELS)
def test_pandas_output_keeps_the_labels(labels):
    X = pd.DataFrame(VALUES, columns=labels)
    selector = FeatureSelector("forward", "naive_bayes", include=labels[[0, 3]], max_features=2)
    assert (
        selector.set_output(transform="pandas").fit_transform(X, Y).columns.tolist()
        == labels[[0, 3]].tolist()
    )
