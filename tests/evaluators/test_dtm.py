import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import make_validation
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.dtm import DTM


def brute_force_votes(dataset, train, row, mask):
    values, query = dataset.values[train][:, mask], dataset.values[row, mask]
    matches = ((values == query) | (np.isnan(values) & np.isnan(query))).all(axis=1)
    voters = train[matches] if matches.any() else train
    return np.bincount(dataset.labels[voters], dataset.weights[voters], dataset.n_classes)


def brute_force_accuracy(dataset, validation, mask):
    scores = []
    for train, query in validation.folds:
        blocks = validation.blocks
        right = [
            brute_force_votes(
                dataset, train if blocks is None else train[blocks[train] != blocks[row]], row, mask
            ).argmax()
            == dataset.labels[row]
            for row in query
        ]
        scores.append(np.average(right, weights=dataset.weights[query]))
    return np.mean(scores)


def random_problem(seed, grouped=False, n_features=6):
    rng = np.random.default_rng(seed)
    patterns = rng.choice([0.1, 0.2, -3.0, np.nan], (25, n_features))
    X = patterns[rng.integers(25, size=45)]
    X[np.arange(45), rng.integers(n_features, size=45)] = 0.1  # Make near copies, which differ in one column.
    groups = rng.integers(7, size=45) if grouped else None
    weights = rng.permutation(np.arange(45) % 4)
    masks = rng.random((8, n_features)) < np.linspace(0, 1, 8)[:, None]
    return Dataset.of(X, rng.permutation(np.arange(45) % 3), groups, weights), masks


@pytest.mark.parametrize("cv", ["loo", 3])
@pytest.mark.parametrize("grouped", [False, True])
@given(seed=st.integers(0, 10_000), n_features=st.sampled_from([1, 6, 90]))  # 90 overflow one key.
def test_scores_equal_a_brute_force(cv, grouped, seed, n_features):
    dataset, masks = random_problem(seed, grouped, n_features)
    validation = make_validation(cv, dataset)
    scores = DTM().bind(Task(dataset, [validation])).score(masks)
    np.testing.assert_allclose(scores, [brute_force_accuracy(dataset, validation, mask) for mask in masks])


@given(seed=st.integers(0, 10_000))
def test_probabilities_equal_a_brute_force(seed):
    dataset, masks = random_problem(seed)
    train = np.flatnonzero(dataset.weights[:30])
    found = DTM().predictor(dataset.take(train), dataset.values[30:], 1).probabilities(masks)
    votes = np.array(
        [[brute_force_votes(dataset, train, row, mask) for row in range(30, 45)] for mask in masks]
    )
    np.testing.assert_allclose(found, votes / votes.sum(axis=2, keepdims=True))


@given(seed=st.integers(0, 10_000))
def test_left_out_probabilities_come_in_the_order_of_the_rows(seed):
    dataset, masks = random_problem(seed, grouped=True)
    dataset = dataset.take(np.flatnonzero(dataset.weights))
    found = DTM().block_predictor(dataset, dataset.groups, 1).probabilities(masks)
    outside = [np.flatnonzero(dataset.groups != group) for group in dataset.groups]
    votes = np.array(
        [
            [brute_force_votes(dataset, train, row, mask) for row, train in enumerate(outside)]
            for mask in masks
        ]
    )
    np.testing.assert_allclose(found, votes / votes.sum(axis=2, keepdims=True))


def test_the_fallback_majority_leaves_the_row_out():
    dataset = Dataset.of(np.arange(10.0)[:, None], np.arange(10) % 2)
    objective = DTM().bind(Task(dataset, [make_validation(DTM.default_cv, dataset)]))
    assert objective.score(np.array([[True], [False]])).tolist() == [0, 0]


def test_a_score_depends_on_neither_its_batch_nor_the_threads():
    rng = np.random.default_rng(0)
    dataset = Dataset.of(rng.integers(3, size=(3000, 12)), rng.integers(3, size=3000))
    validations, masks = [make_validation("loo", dataset)], rng.random((60, 12)) < 0.4
    together = DTM().bind(Task(dataset, validations, n_threads=2)).score(masks)
    alone = DTM().bind(Task(dataset, validations))
    assert together.tolist() == [alone.score(mask[None])[0] for mask in masks]
