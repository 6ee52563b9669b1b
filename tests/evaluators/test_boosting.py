"""The boosting evaluator and ranking, as a user meets them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

import jaxfs
from jaxfs import Boosting, score_subsets
from jaxfs.data.dataset import Dataset
from tests.evaluators.wrapper_cases import bind, mixed_table, random_masks

each_scoring = pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "r2"])


def table(seed, scoring):
    X, y = mixed_table(seed)
    return X, y + np.random.default_rng(seed).normal(0, 0.5, len(y)) if scoring == "r2" else y


@each_scoring
def test_a_score_depends_on_neither_its_batch_nor_threads_nor_budget(scoring):
    (X, y), masks = table(0, scoring), random_masks(0, 20, 6)
    together = bind(Boosting(), X, y, scoring=scoring, n_threads=3).score(masks)
    with jaxfs.memory_budget("1MB"):
        alone = bind(Boosting(), X, y, scoring=scoring)
        np.testing.assert_array_equal(together, [alone.score(mask[None])[0] for mask in masks])
    assert len(np.unique(together)) > 10


@each_scoring
def test_the_empty_mask_and_useless_columns_predict_the_baseline(scoring):
    X, y = table(1, scoring)
    X = X.assign(constant=1.5, empty=np.nan, no_level=pd.Categorical([None] * len(X)))
    expected = cross_val_score(
        DummyRegressor() if scoring == "r2" else DummyClassifier(), X, y, cv=KFold(3), scoring=scoring
    )
    masks = [np.zeros(9, bool), np.arange(9) >= 6]
    np.testing.assert_allclose(score_subsets(X, y, masks, "boosting", KFold(3), scoring), expected.mean())


@each_scoring
def test_a_weight_counts_as_repeated_rows(scoring):
    (X, y), masks = table(2, scoring), random_masks(2, 8, 6)
    weights = np.random.default_rng(2).integers(4, size=120)
    rows, splits = np.repeat(np.arange(120), weights), list(KFold(3).split(X))
    repeated = [[np.flatnonzero(np.isin(rows, side)) for side in split] for split in splits]
    np.testing.assert_allclose(
        bind(Boosting(), X, y, splits, scoring, sample_weight=weights).score(masks),
        bind(Boosting(), X.iloc[rows], y[rows], repeated, scoring).score(masks),
        atol=1e-9,
    )


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_do_not_matter(factor, offset):
    (X, y), masks = table(3, "r2"), random_masks(3, 8, 6)
    X = X.round(1)
    converted = X.assign(real=X["real"] * factor + offset), y * factor + offset
    scores = [score_subsets(*each, masks, "boosting", KFold(3)) for each in ((X, y), converted)]
    np.testing.assert_allclose(*scores, atol=1e-8)


def test_a_query_does_not_affect_the_others():
    dataset = Dataset.of(*mixed_table(4))
    train, masks = dataset.take(np.arange(80)), random_masks(4, 4, 6)
    all_, few = (Boosting().predictor(train, dataset.values[80:stop], 1) for stop in (120, 83))
    np.testing.assert_array_equal(all_.probabilities(masks)[:, :3], few.probabilities(masks))
    np.testing.assert_array_equal(all_.predict(masks), all_.probabilities(masks).argmax(axis=2))


@pytest.mark.parametrize("present", [[1], [0, 2]])
def test_a_class_that_a_fold_lacks_has_no_probability(present):
    dataset = Dataset.of(*mixed_table(5))
    train = dataset.take(np.flatnonzero(np.isin(dataset.labels, present)))
    probabilities = Boosting().predictor(train, dataset.values, 1).probabilities(random_masks(5, 3, 6))
    np.testing.assert_allclose(probabilities[..., present].sum(axis=2), 1)


def test_a_fold_with_a_constant_target_predicts_it():
    dataset = Dataset.of(np.arange(30.0)[:, None], np.r_[np.full(29, 0.1), 7])
    predictor = Boosting().predictor(dataset.take(np.arange(29)), dataset.values, 1)
    assert (predictor.predict(np.ones((1, 1), bool)) == 0.1).all()


@pytest.mark.parametrize("side", [-1, 1])
def test_one_stump_learns_the_side_of_missing_values(side):
    x = np.tile([-2, -1, 1, 2, np.nan], 20)
    y = np.nan_to_num(x, nan=side) > 0
    assert score_subsets(x[:, None], y, [[1]], Boosting(n_trees=1, max_depth=1, learning_rate=1)) == 1


def test_leaving_groups_out_hides_a_groups_own_rows():
    groups = np.repeat(np.arange(8), 10)
    X, y = groups[:, None], groups % 2
    assert score_subsets(X, y, [[1]], "boosting", "loo") == 1
    assert score_subsets(X, y, [[1]], "boosting", "loo", groups=groups) == 0


def test_importances_are_the_folds_mean_ranking():
    X, y = make_friedman1(300, 9, random_state=0)
    mask, folds = np.arange(9) != 1, list(KFold(3).split(X))
    expected = np.mean(
        [jaxfs.score_features(X[train][:, mask], y[train], "boosting") for train, _ in folds], axis=0
    )
    importances = bind(Boosting(), X, y, folds, "r2").importances(mask)
    np.testing.assert_allclose(importances, np.insert(expected, 1, 0))
    assert set(np.argsort(-importances)[:4]) == {0, 2, 3, 4}


@pytest.mark.parametrize("search", [jaxfs.Ranker(measure="boosting", size=5), jaxfs.Forward(size=5)], ids=str)
def test_finds_planted_features(search):
    selector = jaxfs.FeatureSelector(search, "boosting", random_state=0).fit(
        *make_friedman1(400, 10, random_state=0)
    )
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "option",
    [{"n_trees": 0}, {"max_depth": 11}, {"learning_rate": 0}, {"max_bins": 256}, {"min_leaf_rows": 0.5}],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        bind(Boosting(**option), *mixed_table(0))


def test_finds_a_rare_class_as_well_as_lightgbm(data_folder):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = jaxfs.read_table(data_folder / "sick.arff")
    cv, size = StratifiedKFold(5, shuffle=True, random_state=0), {"max_depth": 4, "max_bin": 32}
    model = lightgbm.LGBMClassifier(
        n_estimators=25, learning_rate=0.25, min_child_samples=5, verbose=-1, n_jobs=1, **size
    )
    for scoring in ("balanced_accuracy", "neg_log_loss"):
        ours = score_subsets(X, y, np.ones(X.shape[1], bool), "boosting", cv, scoring)[0]
        assert ours > cross_val_score(model, X, y, cv=cv, scoring=scoring).mean() - 0.01
