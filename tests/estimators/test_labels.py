import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs import FeatureSelector, Forward

rng = np.random.default_rng(0)
values = rng.normal(size=(90, 4))
y = values[:, 0] + values[:, 1] > 0
values[:, 3] = values[:, 0] + values[:, 3] / 20
LABELS = {
    "integers": pd.Index([1, 2, 3, 0]),
    "wavelengths": pd.Index([400.1, 2.0, 0.0, np.inf], dtype="float32"),
    "tuples": pd.MultiIndex.from_product([["a", "b"], [1, 2.5]]),
    "timestamps": pd.date_range("2020-01-01", periods=4, freq="QS", tz="Europe/Paris"),
    "dates": pd.Index(pd.date_range("2020-01-01", periods=4).date),
    "durations": pd.to_timedelta([1, 2, 3, 4], unit="ms"),
    "months": pd.period_range("2020-01", periods=4, freq="M"),
    "bands": pd.interval_range(0, 4),
}


@pytest.fixture(params=LABELS)
def X(request):
    return pd.DataFrame(values, columns=LABELS[request.param])


def fit(X, search="forward", **options):
    return FeatureSelector(search, "naive_bayes", cv=3, random_state=0, **options).fit(X, y)


def test_constraints_go_by_label(X):
    def options(columns):
        a, b, c, d = columns
        yield {"exclude": [a], "include": c}
        yield {"costs": pd.Series([100, 1, 1, 1], columns)[::-1], "max_cost": 5}
        yield {"feature_groups": [[b, c]], "exclude": d}
        yield {"feature_groups": pd.Series([0, 1, 1, 2], columns)[::-1], "include": [b]}
        yield {"search": Forward(start=[c])}

    named = X.set_axis(list("abcd"), axis=1)
    for by_label, by_name in zip(options(X.columns), options(named.columns), strict=True):
        np.testing.assert_array_equal(fit(X, **by_label).support_, fit(named, **by_name).support_)


def test_results_hold_the_labels(X, tmp_path):
    selector = fit(X, include=X.columns[[0, 1]], max_features=2)
    selector.result_.save(tmp_path / "result.json")
    for result in selector.result_, jaxfs.load_result(tmp_path / "result.json"):
        pd.testing.assert_frame_equal(X[result.selected], X.iloc[:, :2], check_freq=False)
        assert result.trade_off["features"].tolist() == [X.columns[:2].tolist()]
        assert result.feature_names == tuple(map(str, X.columns.tolist()))


def test_analyses_hold_the_labels(X):
    a, b, c, d = X.columns.tolist()
    selector = fit(X, exclude=[c], max_features=2)
    pairs = jaxfs.substitutes(selector, X, y, tolerance=1)
    assert {*pairs["feature"], *pairs["substitute"]} == {a, d}
    frequencies = jaxfs.assess(selector, X, y, cv=2, n_random=0).frequencies
    assert frequencies[frequencies == 1].index.isin([b]).any()
    assert jaxfs.relevance(X, y, "naive_bayes", 2, n_subsets=0, n_shuffles=3).index.tolist() == [a, b, c, d]


@pytest.mark.parametrize("kind", ["integers", "timestamps"])
def test_a_report_lists_the_labels(kind, tmp_path):
    X = pd.DataFrame(values, columns=LABELS[kind])
    jaxfs.write_report(tmp_path, fit(X, include=X.columns[[1]], max_features=1).result_)
    assert pd.read_csv(tmp_path / "selected.csv", dtype=str)["feature"].tolist() == [str(X.columns[1])]
    assert f"<li>{X.columns[1]}</li>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_number_is_a_position_unless_the_labels_are_numbers():
    for labels in LABELS["tuples"], LABELS["bands"], range(4):
        assert fit(pd.DataFrame(values, columns=labels), include=[-2]).support_[2]
    for wrong in 0, True:
        with pytest.raises(ValueError, match="a number is a label"):
            fit(pd.DataFrame(values, columns=[1, 2, 3, 4]), exclude=[wrong])


def test_transform_refuses_the_labels_in_another_order(X):
    with pytest.raises(ValueError, match="same order"):
        fit(X).transform(X.iloc[:, ::-1])
