"""EDT, k-NN, smooth votes and DTM on a numeric target, against brute forces in float64 and scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import jaxfs
from jaxfs import DTM, EDT, KNN, Dataset, SmoothNeighbours, memory_budget, score_subsets
from jaxfs.data.splits import make_validation
from jaxfs.evaluators.neighbours import smooth
from tests.evaluators.wrapper_cases import bind, mixed_table, random_masks

K = 5
EVALUATORS = {
    "edt": EDT(scale="none"),
    "knn": KNN(K, scale="none", missing="equal"),
    "smooth": SmoothNeighbours(k=K, scale="none"),
    "dtm": DTM(),
}
every_evaluator = pytest.mark.parametrize("name", EVALUATORS)


def table(seed, n_rows=90):
    """Columns with no ties, with many, with missing numbers and with missing levels, and a target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, [1, 2, 9, 6, 3], (n_rows, 5)).astype(float))
    X[0] = rng.normal(size=n_rows)
    y = X.sum(axis=1).to_numpy() + rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < [0, 0, 0, 0.2, 0.2]).astype({4: "category"}), y


def plain_votes(name, dataset, train, others, row, mask):
    """How much each of the ``others`` votes on a row. The distance to a missing number is learnt on ``train``."""
    values, known = dataset.values, train[~np.isnan(dataset.values[train, 3])]
    deviation = np.sqrt(np.cov(values[known, 3], aweights=dataset.weights[known], ddof=0))
    terms = np.nan_to_num(values[others] - values[row]) ** 2
    terms[:, 4] = terms[:, 4] > 0
    one_missing = np.isnan(values[others]) != np.isnan(values[row])
    distances = np.where(one_missing, [0, 0, 0, np.ceil(2 * deviation) ** 2, 1], terms)[:, mask].sum(axis=1)
    if name == "dtm":
        return (distances == 0) | distances.all()
    if name == "smooth":
        excess = distances - distances.min()
        radius = smooth.RADIUS_FACTOR * np.sort(excess)[:K].mean()
        radius += smooth.RELATIVE_FLOOR * distances.min() + smooth.ABSOLUTE_FLOOR
        return np.maximum(0, 1 - excess / radius) ** 4
    return distances <= np.sort(distances)[: EVALUATORS[name].k].max()


def plain_predictions(name, dataset, train, query, blocks, mask):
    predictions = []
    for row in query:
        others = train if blocks is None else train[blocks[train] != blocks[row]]
        votes = plain_votes(name, dataset, train, others, row, mask) * dataset.weights[others]
        predictions.append(np.average(dataset.target.numbers()[others], weights=votes))
    return np.array(predictions)


@every_evaluator
@pytest.mark.parametrize("cv", ["loo", 3])
@settings(max_examples=4)
@given(seed=st.integers(0, 10_000), grouped=st.booleans())
def test_scores_equal_a_brute_force(name, cv, seed, grouped):
    (X, y), rng, masks = table(seed), np.random.default_rng(seed), random_masks(seed, 6, 5)
    rows = {
        "groups": rng.integers(7, size=90) if grouped else None,
        "sample_weight": rng.integers(4, size=90),
    }
    dataset = Dataset.of(X, y, **rows)
    validation = make_validation(cv, dataset)

    def plain_scores(mask, train, query):
        found = plain_predictions(name, dataset, train, query, validation.blocks, mask)
        weights = dataset.weights[query]
        return [metric(y[query], found, sample_weight=weights) for metric in (r2_score, mean_absolute_error)]

    expected = np.mean([[plain_scores(mask, *fold) for mask in masks] for fold in validation.folds], axis=0)
    r2, mae = (score_subsets(X, y, masks, EVALUATORS[name], cv, each, **rows) for each in ("r2", "mae"))
    np.testing.assert_allclose(np.c_[r2, -mae], expected, rtol=0, atol=1e-5 if name == "smooth" else 1e-11)


@every_evaluator
def test_fewer_rows_than_k_may_lie_outside_a_block(name):
    (X, y), blocks, rows = table(0), np.maximum(np.arange(90) - 87, 0), np.arange(90)
    dataset, masks = Dataset.of(X, y), random_masks(0, 6, 5)
    found = EVALUATORS[name].block_predictor(dataset, blocks, 1).predict(masks)
    expected = [plain_predictions(name, dataset, rows, rows, blocks, mask) for mask in masks]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 if name == "smooth" else 1e-12)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error"])
@pytest.mark.parametrize("evaluator", [EDT(scale="minmax"), KNN(7)], ids=["edt", "knn"])
@pytest.mark.parametrize("shape", [(2500, 6), (120, 400)], ids=["tall", "wide"])
def test_scores_equal_scikit_learns(evaluator, scoring, shape):
    rng, folds = np.random.default_rng(0), KFold(2)
    X = rng.normal(size=shape)
    y, masks = X[:, 0] * X[:, 1] + X[:, 2], rng.random((4, shape[1])) < 0.7
    model = make_pipeline(MinMaxScaler(), KNeighborsRegressor(evaluator.k))
    expected = [cross_val_score(model, X[:, mask], y, cv=folds, scoring=scoring).mean() for mask in masks]
    np.testing.assert_allclose(score_subsets(X, y, masks, evaluator, folds, scoring), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["edt", "knn", "smooth", "dtm"])
def test_the_rows_that_vote_on_a_class_vote_on_its_indicator(name):
    (X, y), masks = mixed_table(0), random_masks(0, 24, 6)
    X["real"] = X["real"].round(1)  # Steps of 0.1 tie on paper, but not in floating point.
    evaluator = type(EVALUATORS[name])()
    classes, numbers = (Dataset.of(X, y == 1, task=task) for task in ("classification", "regression"))
    shares = evaluator.block_predictor(classes, np.arange(120), 1).probabilities(masks)[..., 1]
    means = evaluator.block_predictor(numbers, np.arange(120), 1).predict(masks)
    np.testing.assert_allclose(means, shares, rtol=0, atol=2e-6 if name == "smooth" else 1e-14)


@every_evaluator
def test_a_score_depends_on_neither_its_batch_nor_the_threads_nor_the_budget(name):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(400, 200)) / 10, rng.normal(size=400)
    masks = rng.random((40, 200)) < np.repeat([0.01, 0.05, 0.5, 0.95], 10)[:, None]

    def objective(n_threads):
        return bind(EVALUATORS[name], X, y, "loo", "neg_mean_squared_error", n_threads)

    alone, together = objective(1), objective(3).score(masks).tolist()
    assert [alone.score(mask[None])[0] for mask in masks] == together
    with memory_budget("4MB"):
        assert objective(2).score(masks).tolist() == together


@every_evaluator
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1e100, 0), (1, 1e6), (-1, 1e9)])
def test_units_and_offsets_cost_no_precision(name, factor, offset):
    (X, y), masks = table(0), random_masks(0, 12, 5)
    y = np.round(y * 1024) / 1024  # The offset can then be added exactly.
    plain, moved = (score_subsets(X, each, masks, name, "loo") for each in (y, y * factor + offset))
    # Only a prediction's last rounding, to the spacing of floats at the offset, may differ.
    np.testing.assert_allclose(
        moved, plain, rtol=0, atol=1e-11 + np.spacing(offset) + (name == "smooth") * 1e-7
    )


@every_evaluator
def test_an_outlier_does_not_blur_the_predictions_that_it_has_no_vote_in(name):
    (X, y), blocks, masks = table(0), np.arange(90) // 10, random_masks(0, 12, 5)
    predictions = [
        EVALUATORS[name].block_predictor(Dataset.of(X, each), blocks, 1).predict(masks)[:, blocks == 4]
        for each in (y, np.where(np.arange(90) == 45, 1e18, y))
    ]
    np.testing.assert_allclose(*predictions, rtol=0, atol=1e-5 if name == "smooth" else 0)


@every_evaluator
def test_a_constant_training_target_is_predicted_exactly(name):
    X, y = table(0)
    dataset = Dataset.of(X, np.where(np.arange(90) < 60, 0.1, y), sample_weight=np.abs(y))
    predictor = EVALUATORS[name].predictor(dataset.take(np.arange(60)), dataset.values[60:], 1)
    assert (predictor.predict(random_masks(0, 6, 5)) == 0.1).all()


@pytest.mark.parametrize("kind", [EDT, KNN, SmoothNeighbours])
def test_numbers_stay_on_the_cpu(kind):
    dataset = Dataset.of(*table(0))
    task = jaxfs.Task(dataset, [make_validation("loo", dataset)], "r2")
    assert kind(backend="xla").bind(replace(task, workload=jaxfs.Workload(1e9))).backend == "cpu"


def test_the_loss_in_jax_says_that_it_needs_classes():
    with pytest.raises(ValueError, match=r"needs classes.*score_subsets"):
        jaxfs.neighbour_loss(*table(0), scoring="r2")
