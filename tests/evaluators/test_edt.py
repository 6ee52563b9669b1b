from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.datasets import load_wine
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from jaxfs import EDT, EDTClassifier, neighbour_loss, score_subsets
from jaxfs.data.datasets import load_dataset

BACKENDS = ["cpu", "xla"]


def mixed_table(n_rows=60):
    rng = np.random.default_rng(0)
    y = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    X = pd.DataFrame(
        {
            "size": y + rng.normal(size=n_rows),
            "count": np.where(rng.random(n_rows) < 0.2, np.nan, rng.poisson(2 + y)),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue", None], n_rows)),
            "flag": rng.random(n_rows) < 0.3 + 0.2 * y,
        }
    )
    return X, y, np.array([[1, 1, 1, 1], [0, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], bool)


def test_tables_1_and_2_of_the_paper():
    X = pd.DataFrame({"A1": [1, 1, 1, 1, 0, 1, 1], "A2": [1, 1, 1, 0, 1, 1, 1]})
    table = EDTClassifier(scale="none").fit(X, list("+-+--++"))
    assert table.entries().reset_index().to_dict("list") == {
        "A1": [1, 1, 0],
        "A2": [1, 0, 1],
        "class": ["+", "-", "-"],
        "weight of +": [4, 0, 0],
        "weight of -": [1, 1, 1],
    }
    assert table.predict(pd.DataFrame({"A1": [0, 1], "A2": [0, 1]})).tolist() == ["-", "+"]


@pytest.mark.usefixtures("data_folder")
def test_all_landsat_features_make_211_errors():
    (X, y), (X_test, y_test) = load_dataset("landsat-train"), load_dataset("landsat-test")
    assert (EDTClassifier(scale="none").fit(X, y).predict(X_test) != y_test).sum() == 211


@pytest.mark.parametrize(
    ("scale", "scaler"), [("none", "passthrough"), ("standard", StandardScaler()), ("minmax", MinMaxScaler())]
)
@pytest.mark.parametrize(
    "cv", [5, ShuffleSplit(3, random_state=0), TimeSeriesSplit(3)], ids=["folds", "shuffle", "time"]
)
def test_without_ties_it_is_scikit_learns_nearest_neighbour(scale, scaler, cv):
    X, y = load_wine(return_X_y=True)
    X, masks = (
        X + np.random.default_rng(0).normal(0, 1e-3, X.shape),
        np.random.default_rng(1).random((4, 13)) < 0.5,
    )
    expected = [
        cross_val_score(make_pipeline(scaler, KNeighborsClassifier(1)), X[:, mask], y, cv=cv).mean()
        for mask in masks
    ]
    np.testing.assert_allclose(score_subsets(X, y, masks, EDT(scale=scale), cv), expected, atol=1e-11)


def test_robust_scaling_is_distance_between_ranks():
    X, y = load_wine(return_X_y=True)
    masks = np.random.default_rng(1).random((6, 13)) < 0.3
    on_ranks = score_subsets(2 * rankdata(X, axis=0), y, masks, EDT(scale="none"), "loo")
    np.testing.assert_array_equal(score_subsets(np.exp(X / 100), y, masks, "edt", "loo"), on_ranks)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1_macro", "matthews_corrcoef"])
def test_weighted_scores_equal_scikit_learns_on_a_mixed_table(scoring, backend):
    X, y, masks = mixed_table()
    weights, folds = np.random.default_rng(1).uniform(0.1, 3, len(y)), list(KFold(7).split(X))

    def score(X, train, test):
        model = EDTClassifier().fit(X.iloc[train], y[train], weights[train])
        return get_scorer(scoring)(model, X.iloc[test], y[test], sample_weight=weights[test])

    expected = [np.mean([score(X.loc[:, mask], *fold) for fold in folds]) for mask in masks]
    scores = score_subsets(X, y, masks, EDT(backend=backend), folds, scoring, sample_weight=weights)
    np.testing.assert_allclose(scores, expected, atol=1e-7)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("grouped", [False, True])
def test_leave_one_out_equals_a_fit_without_each_row_or_group(grouped, backend):
    rng = np.random.default_rng(0)
    # The rows have many duplicates, which must still vote.
    X, y = rng.integers(0, 3, (40, 3)), rng.integers(0, 3, 40)
    groups, splitter = (rng.integers(0, 6, 40), LeaveOneGroupOut()) if grouped else (None, LeaveOneOut())
    expected = (cross_val_predict(EDTClassifier(scale="none"), X, y, groups=groups, cv=splitter) == y).mean()
    for cv in ("loo", splitter):
        score = score_subsets(X, y, [1, 1, 1], EDT(scale="none", backend=backend), cv, groups=groups)
        assert score == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("cv", ["loo", "auto", 5, GroupKFold(4)], ids=str)
def test_patients_with_no_signal_score_near_chance_only_with_groups(cv):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(80), 4)
    X, y = rng.normal(size=(80, 5))[patients] + rng.normal(0, 0.01, (320, 5)), patients % 2
    assert score_subsets(X, y, [True] * 5, cv="loo") == 1
    assert score_subsets(X, y, [True] * 5, cv=cv, groups=patients) < 0.68


@pytest.mark.parametrize("scale", ["robust", "standard", "minmax", "none"])
def test_missingness_carries_signal_and_unseen_values_are_harmless(scale):
    y = np.arange(40) % 2
    X = pd.DataFrame(
        {"dose": np.where(y, np.nan, np.random.default_rng(0).normal(size=40) * 1e3), "site": "a"}
    )
    assert score_subsets(X, y, [1, 0], EDT(scale=scale)) == 1
    new = pd.DataFrame({"dose": [np.nan, 5.0], "site": ["never seen", None]})
    assert EDTClassifier(scale=scale).fit(X, y).predict(new).tolist() == [1, 0]


@pytest.mark.parametrize("weights", [[4, 4, 4, 3, 3, 3, 3], [0.4, 0.4, 0.4, 0.3, 0.3, 0.3, 0.3]])
@pytest.mark.parametrize("labels", ["aaabbbb", "bbbaaaa"])
def test_equal_weighted_votes_go_to_the_first_class(weights, labels):
    assert EDTClassifier().fit(np.zeros((7, 1)), list(labels), weights).predict([[0]]) == "a"


def test_the_empty_subset_predicts_the_majority():
    X, y, _ = mixed_table()
    assert score_subsets(X, y, [0, 0, 0, 0], cv="loo") == pytest.approx(np.bincount(y).max() / len(y))


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
@pytest.mark.slow
def test_the_pure_loss_can_be_jitted_and_vmapped(scoring):
    X, y, masks = mixed_table()
    losses = jax.jit(jax.vmap(lambda loss, masks: loss(masks), (None, 0)))(
        neighbour_loss(X, y, scoring=scoring), masks.reshape(2, 2, 4)
    )
    np.testing.assert_allclose(1 - losses.ravel(), score_subsets(X, y, masks, scoring=scoring), atol=3e-7)


@pytest.mark.slow
def test_a_population_too_large_for_one_batch_is_split():
    X, y, _ = mixed_table()
    loss, masks = neighbour_loss(X, y, cv=2), np.random.default_rng(0).random((11, 4)) < 0.5
    cramped = replace(loss, kernel=replace(loss.kernel, tile_size=3000))
    assert 1 < cramped.kernel.max_masks < 6
    np.testing.assert_allclose(1 - cramped(masks), score_subsets(X, y, masks, cv=2), atol=1e-7)


@pytest.mark.parametrize("scale", ["none", "minmax", "standard"])
def test_a_huge_unit_changes_nothing(scale):
    X, y, _ = mixed_table()
    X = X[["size"]].mask(X["count"].isna())
    expected = score_subsets(X, y, [1], EDT(scale=scale))
    assert score_subsets(X * 2.0**1000, y, [1], EDT(scale=scale)) == expected


def test_a_vanishing_weight_turns_no_vote():
    assert EDTClassifier().fit(np.zeros((3, 1)), list("aab"), [1, 1e-320, 3]).predict([[0]]) == "b"


@pytest.mark.slow
def test_many_batches_on_a_device_keep_their_order():
    X, y, _ = mixed_table()
    masks = np.random.default_rng(0).random((12_000, 4)) < 0.5
    assert len(masks) > 3 * neighbour_loss(X, y, cv=2).kernel.max_masks or jax.default_backend() != "cpu"
    np.testing.assert_array_equal(*(score_subsets(X, y, masks, EDT(backend=each), cv=2) for each in BACKENDS))
