import numpy as np
import pytest

from jaxfs import KNN, KNNClassifier, score_subsets
from jaxfs.data.dataset import Dataset
from jaxfs.data.datasets import load_dataset
from jaxfs.evaluators.neighbours.scaled_fold import TIE_TOLERANCE
from tests.evaluators.wrapper_cases import WEKA_SETS, mixed_table, random_masks, weka_answers

ROUNDING = 1e-12


def ibk_terms(train, query):
    """Each feature's share of the squared distances from one query, by IBk's rules in float64."""
    low, high = np.fmin.reduce(train.values), np.fmax.reduce(train.values)
    span = np.where(high > low, high - low, np.inf)
    rows, point = ((each - np.nan_to_num(low)) / span for each in (train.values, query))
    known = np.where(np.isnan(rows), point, rows)
    from_missing = np.where(np.isnan(known), 1, np.maximum(known, 1 - known))
    numeric = np.where(np.isnan(rows - point), from_missing, rows - point)
    return np.where(train.schema.n_levels > 0, train.values != query, numeric**2)


def votes_of(train, distances, k, tolerance):
    voters = distances <= np.sort(distances)[k - 1] * (1 + tolerance)
    return np.bincount(train.labels[voters], minlength=train.n_classes)


def splits_a_tie(distances, k):
    """Whether rounding decides which rows tie with the k-th. A tie that comes out exact does not count."""
    kth = np.sort(distances)[k - 1]
    near = distances[np.isclose(distances, kth, rtol=ROUNDING, atol=0)]
    return len(set(near)) > 1 and (distances <= near.max()).sum() > k


@pytest.fixture(scope="module", params=WEKA_SETS)
def case(request, beside_data):
    X, y = load_dataset(request.param)
    answers = weka_answers(beside_data, request.param)["cv"]
    return X, y, np.array(list(answers["folds"]), int), answers


@pytest.mark.parametrize("k", [1, 5, 10])
@pytest.mark.slow
def test_predicts_as_weka_does(case, k):
    X, y, fold_of, answers = case
    dataset = Dataset.of(X, y)
    folds = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(10)]
    expected = dataset.classes[[int(digit, 36) for digit in answers[f"ibk{k}"]["predictions_train_range"]]]
    accuracies, n_unexplained = [], 0
    for train, query in folds:
        predictions = KNNClassifier(k).fit(X.iloc[train], y.iloc[train]).predict(X.iloc[query])
        accuracies.append(np.mean(predictions == y.iloc[query]))
        rows = dataset.take(train)
        for place in np.flatnonzero(predictions != expected[query]):
            # Summed in Weka's order, which rounds as Weka does.
            distances = ibk_terms(rows, dataset.values[query[place]]).cumsum(axis=1)[:, -1]
            winner = dataset.classes[votes_of(rows, distances, k, ROUNDING).argmax()]
            n_unexplained += not (splits_a_tie(distances, k) and predictions[place] == winner)
    assert n_unexplained <= max(1, len(y) // 100)
    assert score_subsets(X, y, np.ones(X.shape[1]), KNN(k), folds) == pytest.approx(np.mean(accuracies))


def without_shared(terms, k):
    """The distances of the rows that seem to vote, without the features that add the same to all of them."""
    distances = terms.sum(axis=1)
    close = distances <= np.sort(distances)[k - 1] * (1 + TIE_TOLERANCE)
    return np.where(close, terms[:, np.ptp(terms[close], axis=0) > 0].sum(axis=1), np.inf)


# Weka's files have no missing numbers, and hardly a query outside the training range.
@pytest.mark.parametrize("k", [1, 5, 10])
@pytest.mark.parametrize("seed", range(3))
def test_missing_constant_and_outlying_values_follow_ibk(seed, k):
    (X, y), (others, _) = mixed_table(seed), mixed_table(seed + 1000, n_rows=40)
    gaps = np.where(np.arange(len(X)) % 3, 7.0, np.nan)
    train = Dataset.of(X.assign(constant=5.0, gappy_constant=gaps, empty=np.nan), y)
    wild = 3 * others["real"]
    queries = train.schema.encode(others.assign(real=wild, constant=wild, gappy_constant=wild, empty=wild))
    masks = random_masks(seed, 24, train.n_features)
    terms = [ibk_terms(train, query) for query in queries]
    votes = np.array(
        [
            [votes_of(train, without_shared(each[:, mask], k), k, TIE_TOLERANCE) for each in terms]
            for mask in masks
        ]
    )
    predictor = KNN(k).predictor(train, queries, 1)
    np.testing.assert_allclose(predictor.probabilities(masks), votes / votes.sum(axis=2, keepdims=True))
    np.testing.assert_array_equal(predictor.predict(masks), votes.argmax(axis=2))
