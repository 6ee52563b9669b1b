import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from jaxfs import CHC, EDT, FeatureSelector, Forward, Space, score_subsets
from jaxfs.engine.best_by_size import BestBySize, BestBySizeTracker

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 6)), columns=list("abcdef"))
y = X["a"] + X["b"] / 2 + X["c"] / 4 > 0
MASKS = (np.arange(1, 64)[:, None] >> np.arange(6)) % 2 == 1
COSTS = np.array([0.5, 0.1, 0.2, 0.3, 0, 0.1])


def masks_of(table):
    return np.array([X.columns.isin(features) for features in table["features"]])


@pytest.mark.parametrize(
    ("search", "backend", "costs"),
    [
        ("exhaustive", "cpu", None),
        ("exhaustive", "cpu", COSTS),
        (CHC(population=8, trials=600), "cpu", None),
        (CHC(population=8, trials=600), "xla", COSTS),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_a_search_that_sees_everything_has_the_best_of_each_size_or_cost(search, backend, costs):
    selector = FeatureSelector(search, EDT(backend=backend), costs=costs, n_runs=2, random_state=0).fit(X, y)
    table, scores = selector.result_.trade_off, pd.Series(score_subsets(X, y, MASKS, cv="loo"))
    best = scores.groupby((MASKS @ (np.ones(6) if costs is None else costs)).round(1)).max()
    assert table.index.tolist() == best.index.tolist()
    np.testing.assert_allclose(table["score"], best, atol=1e-6)
    np.testing.assert_allclose(table["score"], score_subsets(X, y, masks_of(table), cv="loo"), atol=1e-6)
    assert table.loc[table["selected"], "features"].tolist() == [selector.result_.selected]


def test_standard_errors_are_those_of_the_rows_and_mark_the_smallest():
    table = FeatureSelector("floating", EDT(scale="none")).fit(X, y).result_.trade_off
    hits = cross_val_score(KNeighborsClassifier(1), X[table.loc[2, "features"]], y, cv=LeaveOneOut())
    assert table.loc[2, "standard_error"] == pytest.approx(stats.sem(hits, ddof=0), rel=1e-5)
    best = table.loc[table["score"].idxmax()]
    near = table.index[table["score"] >= best["score"] - best["standard_error"]]
    assert table.index[table["smallest"]].tolist() == [near.min()]
    assert FeatureSelector("forward", "cfs").fit(X, y).result_.trade_off["standard_error"].isna().all()


def test_switching_needs_no_rows_and_keeps_the_constraints():
    options = {"feature_groups": [["b", "c"]], "include": "f", "min_features": 3, "max_features": 5}
    stored = pickle.dumps(FeatureSelector("floating", "knn", **options).fit(X, y))
    assert len(stored) < X.to_numpy().nbytes
    selector = pickle.loads(stored)
    table = selector.result_.trade_off
    assert table.index.tolist() == [3, 4, 5]
    for size, features in table["features"].items():
        np.testing.assert_array_equal(selector.switch_to(size).transform(X), X[features])
        assert "f" in features
        assert ("b" in features) == ("c" in features)
    for mark in "smallest", "selected":
        assert [list(selector.switch_to(mark).get_feature_names_out())] == table["features"][
            table[mark]
        ].tolist()
    with pytest.raises(ValueError, match=r"no subset of size 2\. The nearest are 3, 4, 5"):
        selector.switch_to(2)
    assert FeatureSelector(Forward(size=3), "knn").fit(X, y).result_.trade_off.index.tolist() == [3]


def test_the_defaults_points_have_the_reported_score():
    table = FeatureSelector("gates", random_state=0, scoring="accuracy").fit(X, y).result_.trade_off
    np.testing.assert_allclose(
        table["score"], score_subsets(X, y, masks_of(table), "smooth", "loo"), atol=1e-6
    )


def test_a_wide_table_has_few_bins_and_the_host_and_device_agree_on_them():
    space, rng = Space.of(3000), np.random.default_rng(1)
    genes = rng.permuted(
        np.arange(3000) < np.append(np.arange(1, 50), rng.integers(50, 3001, 951))[:, None], axis=1
    )
    losses, tracker = rng.integers(8, size=1000) / 8, BestBySizeTracker(space)
    for rows in np.array_split(np.arange(1000), 7):
        tracker.add(genes[rows], losses[rows])
    host, device = tracker.best_by_size(), BestBySize.blank(space).merged(genes, losses, np.ones(1000, bool))
    np.testing.assert_array_equal(host.genes, device.genes)
    np.testing.assert_array_equal(host.losses, device.losses)
    assert len(host.losses) <= 513
    assert host.genes.sum(axis=1)[:50].tolist() == list(range(50))
