import weakref
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import (
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from jaxfs import (
    CHC,
    EDT,
    FeatureSelector,
    KNNClassifier,
    PerRun,
    Ranker,
    assess,
    compare,
    in_time_order,
    stability,
)
from jaxfs.selection import select

X, y = load_wine(return_X_y=True, as_frame=True)


def quick(**options):
    return FeatureSelector(Ranker(measure="t_test", prefixes=6), **{"evaluator": "knn"} | options)


def noise(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_features)), rng.permutation(n_rows) % 2


@pytest.fixture
def fits(monkeypatch):
    """What each search that ran by itself was given."""
    seen, run_stage = [], select._run_stage

    def spy(job, stage):
        dataset = stage.task.dataset
        seen.append(
            {"rows": job.rows, "cv": job.config.cv, "groups": dataset.groups, "weights": dataset.weights}
        )
        return run_stage(job, stage)

    monkeypatch.setattr(select, "_run_stage", spy)
    return seen


@pytest.mark.parametrize(
    ("selector", "model", "same_model"),
    [
        (quick(scoring="accuracy"), GaussianNB(), GaussianNB()),
        (quick(scoring="accuracy"), "auto", KNNClassifier()),
        (SelectKBest(k=3), "neighbours", KNNClassifier(scale="robust", missing="equal")),
    ],
)
def test_the_scores_are_those_of_cross_validating_a_pipeline(selector, model, same_model):
    report, cv = assess(selector, X, y, model=model), StratifiedKFold(5, shuffle=True, random_state=0)
    rivals = {
        "score": make_pipeline(selector, same_model),
        "baseline_score": same_model,
        "majority_score": DummyClassifier(),
    }
    for name, estimator in rivals.items():
        expected = cross_val_score(estimator, X, y, cv=cv)
        np.testing.assert_allclose(report.folds[name], expected)
        assert getattr(report, name) == pytest.approx(expected.mean())
    variances = report.folds["score"].var() * (1 / 5 + 1 / 4), report.score * (1 - report.score) / len(X)
    assert report.standard_error == pytest.approx(max(variances) ** 0.5, rel=1e-3)
    assert report.majority_score < report.random_score < report.score
    assert report.frequencies.sum() == pytest.approx(report.size)


@given(st.integers(0, 1000), st.integers(2, 6), st.integers(1, 9))
def test_stability_at_one_size_is_kunchevas_index(seed, n_selections, size):
    rng = np.random.default_rng(seed)
    masks = np.array([rng.permutation(10) < size for _ in range(n_selections)])
    pairs = [((a & b).sum() * 10 - size**2) / (size * (10 - size)) for a, b in permutations(masks, 2)]
    assert stability(masks) == pytest.approx(np.mean(pairs))


def test_stability_worked_by_hand():
    # Variances 0, 1/3, 1/3 and 0 have the mean 1/6, and half of the bits are set.
    assert stability([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]) == pytest.approx(1 - 4 / 6)
    assert np.isnan([stability([[1, 1], [1, 1]]), stability([[1, 0]])]).all()


def test_pure_noise_is_at_chance_though_the_search_believes_otherwise():
    table, labels = noise(200, 2000)
    selector = FeatureSelector(Ranker(measure="t_test", prefixes=8))
    report = assess(selector, table, labels, model="neighbours", n_random=0)
    assert selector.fit(table, labels).result_.score > 0.7
    assert abs(report.score - 0.5) < 2 * report.standard_error
    assert not report.helped
    assert "No signal was found" in report.verdict


def test_groups_and_copies_with_no_signal_are_at_chance(fits):
    (centres, labels), groups = noise(60, 8), np.arange(300) % 60
    near, weights = centres[groups] + noise(300, 8, seed=1)[0] / 20, 1.0 + groups % 2
    assert assess(quick(screen=False), near, labels[groups]).score > 0.9
    unaided = assess(quick(), near, labels[groups])
    fits.clear()
    grouped = assess(quick(), near, labels[groups], groups=groups, sample_weight=weights)
    for fit in fits:
        np.testing.assert_array_equal(fit["groups"], np.unique(groups[fit["rows"]], return_inverse=True)[1])
        np.testing.assert_array_equal(fit["weights"], weights[fit["rows"]])
    copies = pd.DataFrame(centres[groups]).add_prefix("x")
    numbered = assess(quick(exclude="id"), copies.assign(id=range(300)), labels[groups])
    own_folds = assess(
        quick(), copies.iloc[:120], labels[groups[:120]], KFold(4, shuffle=True, random_state=0)
    )
    for report in unaided, grouped, numbered, own_folds:
        assert abs(report.score - 0.5) < 2 * report.standard_error
    assert all(set(np.bincount(groups[fit["rows"]])) == {0, 5} for fit in fits[:10])
    assert "240 of 300 rows" in numbered.notices[0]


@pytest.mark.parametrize("groups", [None, np.arange(178) % 30])
def test_both_loops_keep_the_time_order(groups, fits):
    days = np.random.default_rng(0).permutation(178) // 3
    report = assess(quick(), X, y, 3, groups, time=pd.to_datetime(days, unit="D"))
    assert len(fits) == len(report.folds) == 3
    for fit in fits:
        own, latest = days[fit["rows"]], days[fit["rows"]].max()
        assert groups is not None or len(own) == (days <= latest).sum()
        assert all(own[train].max() < own[query].min() for train, query in fit["cv"])


def test_time_folds_are_scikit_learns():
    table, labels = noise(120, 3)
    report = assess(SelectKBest(k=2), table, labels, time=np.arange(120), model=GaussianNB())
    expected = cross_val_score(
        make_pipeline(SelectKBest(k=2), GaussianNB()), table, labels, cv=TimeSeriesSplit()
    )
    np.testing.assert_allclose(report.folds["score"], expected)
    with pytest.raises(ValueError, match="fold count"):
        in_time_order(quick(cv="loo"), np.arange(120))


@pytest.mark.slow
def test_folds_in_one_batch_choose_what_they_choose_apart(fits):
    table, labels = noise(91, 12)
    table[0, 0], groups = np.nan, np.arange(91) // 2
    selector = FeatureSelector(CHC(population=8, trials=40), EDT(backend="xla"), n_runs=2)
    together = assess(selector, table, labels, 3, groups, n_random=0, model="knn")
    assert not fits
    apart = assess(selector.set_params(evaluator__backend="cpu"), table, labels, 3, groups, n_random=0)
    np.testing.assert_array_equal(together.masks, apart.masks)
    assert len(fits) == len(np.unique(apart.masks, axis=0)) == 3


def test_rare_classes_are_reported():
    assert "7 (2)" in assess(quick(), X, y.where(y.index > 1, 7)).notices[0]
    few = assess(quick(), X, y.index < 3)
    assert (len(few.folds), few.majority_score) == (3, 0.5)
    assert "only 3 outer folds" in few.notices[0]


@pytest.mark.parametrize("model", ["auto", "LogisticRegression"])
def test_the_model_takes_nominal_missing_and_wild_values(model):
    numbers, labels = noise(120, 2)
    table = pd.DataFrame({"wild": numbers[:, 0] * 1e9, "gappy": np.where(labels, np.nan, numbers[:, 1])})
    table["colour"] = pd.Categorical(np.where(numbers[:, 0] > 1, None, np.where(labels, "red", "blue")))
    assert assess(FeatureSelector("forward"), table, labels, 3, model=model, n_random=1).baseline_score > 0.95


def test_all_features_leave_out_what_the_user_excluded():
    table, labels = noise(100, 2)
    assert assess(quick(exclude=[2]), np.c_[table, labels], labels).baseline_score < 0.7


def test_a_tall_table_is_sampled_without_losing_its_rare_class():
    table = noise(24_000, 2)[0]
    report = assess(SelectKBest(k=1), table, table[:, 0] > 2.3, 2, model="neighbours", n_random=0)
    assert report.score > 0.95
    assert report.majority_score == 0.5
    assert "samples" in report.notices[0]


@pytest.mark.slow
def test_compare_gives_each_method_its_own_assessment():
    methods = {"best three": SelectKBest(k=3), "cfs": "best_first:cfs"}
    table = compare(methods, X, y, 3, model="neighbours")
    assert list(table.index) == ["best three", "cfs", "all features"]
    report = assess(SelectKBest(k=3), X, y, 3, model="neighbours")
    expected = [report.score, 3, report.stability]
    assert table.loc["best three", ["score", "size", "stability"]].tolist() == expected
    assert table.loc["all features", ["score", "size"]].tolist() == [report.baseline_score, 13]
    assert table.loc["cfs", "gain"] == pytest.approx(table.loc["cfs", "score"] - report.baseline_score)


@pytest.mark.parametrize(
    ("selector", "options", "message"),
    [
        (quick(cv=[([0, 1], [2])]), {}, "fixed row indices"),
        (quick(cv=PerRun([[([0, 1], [2])]])), {}, "fixed row indices"),
        (quick(cv=PredefinedSplit(y)), {}, "fixed row indices"),
        (GaussianNB(), {}, "Expected a feature selector"),
        (quick(), {"model": "cfs"}, "is a filter"),
        (quick(), {"model": "RandomForest"}, "RandomForestClassifier"),
        (quick(), {"time": ["spring"] * 178}, "numbers or dates"),
        (quick(), {"time": [1] * 178}, "more distinct values"),
        (quick(), {"groups": y}, "two distinct rows or groups"),
    ],
)
def test_mistakes_are_refused_before_any_fit(selector, options, message, fits):
    with pytest.raises(ValueError, match=message):
        assess(selector, X, y, **options)
    assert not fits


def test_copies_do_not_narrow_the_standard_error():
    values, labels = noise(60, 8)
    report = assess(SelectKBest(k=2), np.tile(values, (5, 1)), np.tile(labels, 5), 3, n_random=0)
    assert report.least_errors["score"] == pytest.approx(np.sqrt(report.score * (1 - report.score) / 60))


@pytest.mark.slow
def test_an_unseeded_splitter_takes_the_same_seed_in_a_batch_as_apart():
    table, labels = noise(90, 12)
    selector = FeatureSelector(CHC(population=8, trials=40), EDT(backend="xla"), cv=KFold(2, shuffle=True))
    together = assess(selector, table, labels, 3, n_random=0)
    apart = assess(selector.set_params(evaluator__backend="cpu"), table, labels, 3, n_random=0)
    np.testing.assert_array_equal(together.masks, apart.masks)


def test_the_folds_notices_reach_the_report_also_from_a_checkpoint(tmp_path):
    values, labels = noise(90, 3)
    table = pd.DataFrame(values).add_prefix("x").assign(leak=labels, rare=np.arange(90) == 0)
    selector, path = FeatureSelector("gates"), tmp_path / "checkpoint"
    report = assess(selector, table, labels, 3, n_random=0, checkpoint=path)
    leak, constant = sorted(report.notices, reverse=True)
    assert leak.startswith("Predicts the class almost perfectly alone: 'leak'.")
    assert constant == "In 1 of 3 folds: Set aside as constant: 'rare'."
    assert assess(selector, table, labels, 3, n_random=0, checkpoint=path).notices == report.notices
    compared = compare({"gates": selector, "ranker": quick()}, table, labels, 3)
    assert compared.attrs["notices"] == tuple(f"gates: {notice}" for notice in report.notices)


def test_a_notice_whose_counts_vary_between_folds_is_given_once():
    (values, labels), rows = noise(60, 3), np.r_[0:60, 0:31]
    report = assess(FeatureSelector("gates"), values[rows], labels[rows], 3, n_random=0)
    (notice,) = (each for each in report.notices if "Exact copies" in each)
    assert notice.startswith("In 3 of 3 folds (the counts are one fold's): ")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("groups", [None, np.arange(178) // 2], ids=["rows", "groups"])
def test_a_rare_class_raises_no_warning_in_either_loop(groups):
    labels = y.where(y.index > 1, 7)
    for cv in 3, StratifiedKFold(3) if groups is None else StratifiedGroupKFold(3):
        assert "7 (2)" in assess(quick(cv=4), X, labels, cv, groups, n_random=0).notices[0]


def test_a_fitted_fold_is_let_go_before_the_next(monkeypatch):
    fitted, fit = weakref.WeakSet(), SelectKBest.fit
    held = []

    def spy(self, X, y):
        held.append(len(fitted))
        fitted.add(self)
        return fit(self, X, y)

    monkeypatch.setattr(SelectKBest, "fit", spy)
    assess(SelectKBest(k=2), X, y, model="knn", n_random=0)
    assert held == [0] * 5
