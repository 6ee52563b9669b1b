import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.naive_bayes import CategoricalNB

from jaxfs import NaiveBayesClassifier, score_subsets
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators import naive_bayes
from jaxfs.evaluators.naive_bayes import NaiveBayes
from tests.evaluators.wrapper_cases import WEKA_SETS, compare_with_weka, mixed_table, random_masks


def probabilities(X, y, queries):
    train = Dataset.of(X, y)
    predictor = NaiveBayes().predictor(train, np.array(queries, float), 1)
    return predictor.probabilities(np.ones((1, train.n_features), bool))[0]


def plain_likelihoods(train, feature, values):
    """One feature's likelihood of each value in each class."""
    column, n_levels = train.values[:, feature], train.schema.n_levels[feature]
    known, result = ~np.isnan(column), np.ones((len(values), train.n_classes))
    step = np.diff(np.unique(column[known])).mean()
    for label in range(train.n_classes):
        seen, weights = (each[known & (train.labels == label)] for each in (column, train.weights))
        if n_levels:
            result[:, label] = ((values[:, None] == seen) @ weights + 1) / (weights.sum() + n_levels)
        else:
            seen, middles = np.rint(seen / step) * step, np.rint(values / step) * step
            mean = np.average(seen, weights=weights)
            normal = norm(mean, max(np.sqrt(np.average((seen - mean) ** 2, weights=weights)), step / 6))
            result[:, label] = normal.cdf(middles + step / 2) - normal.cdf(middles - step / 2)
    return np.where(np.isnan(values)[:, None], 1, result)


@pytest.mark.parametrize("name", WEKA_SETS)
@pytest.mark.slow
def test_predicts_as_weka_does(name, beside_data):
    assert compare_with_weka(NaiveBayes(), "naive_bayes", beside_data, name)[0] >= 0.99


# None of these has a value at half a step, where Weka's result depends on its rounding errors.
@pytest.mark.parametrize("name", ["soybean", "splice", "weather.nominal", "letter"])
def test_probabilities_are_wekas(name, beside_data):
    np.testing.assert_allclose(
        *compare_with_weka(NaiveBayes(), "naive_bayes", beside_data, name)[1:], atol=1e-6
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("keeps_evidence", [True, False])
def test_equals_a_plain_implementation(seed, keeps_evidence, monkeypatch):
    monkeypatch.setattr(naive_bayes, "_CELLS_PER_CHUNK", 1)
    monkeypatch.setattr(naive_bayes, "cache_holds", lambda n_bytes: keeps_evidence)
    train = Dataset.of(*mixed_table(seed), sample_weight=np.random.default_rng(seed).uniform(0.3, 2, 120))
    queries = train.schema.encode(mixed_table(seed + 1000, n_rows=75)[0])
    likelihoods = np.array([plain_likelihoods(train, *each) for each in enumerate(queries.T)])
    predictor = NaiveBayes().predictor(train, queries, 2)
    for masks in np.split(random_masks(seed, 8, train.n_features), [1, 5, 6]):
        joint = np.array([likelihoods[mask].prod(axis=0) for mask in masks]) * (train.class_weights + 1)
        np.testing.assert_allclose(
            predictor.probabilities(masks), joint / joint.sum(2, keepdims=True), atol=1e-9
        )
        np.testing.assert_array_equal(predictor.predict(masks), joint.argmax(axis=2))


@pytest.mark.parametrize("seed", range(6))
def test_leaving_rows_out_at_once_equals_a_fit_for_each(seed):
    X, y = mixed_table(seed, n_rows=30)
    rows = np.arange(30)
    X = X.assign(
        outlier=np.where(rows == 3, 1e200, X["real"]),
        known_once=np.where(rows == 4, 1.0, np.nan),
        known_twice=np.where(rows < 2, rows, np.nan),
        one_differs=1.0 * (rows == 5),
        once_in_a_class=np.where((y > 0) | (rows == np.argmin(y)), X["noise"].round(1), np.nan),
        empty=np.nan,
    )
    y[6] = 3  # This class has one row.
    train = Dataset.of(X, y, sample_weight=np.random.default_rng(seed).uniform(0.5, 3, 30) ** (seed % 2))
    masks = np.vstack([np.eye(train.n_features, dtype=bool), random_masks(seed, 6, train.n_features)])
    fits = [NaiveBayes().predictor(train.take(np.delete(rows, row)), train.values[[row]], 1) for row in rows]
    at_once = NaiveBayes().block_predictor(train, rows, 2)
    expected = np.hstack([fit.probabilities(masks) for fit in fits])
    np.testing.assert_allclose(at_once.probabilities(masks), expected, atol=1e-9)
    np.testing.assert_array_equal(at_once.predict(masks), np.hstack([fit.predict(masks) for fit in fits]))


def test_groups_and_weights_that_a_fit_rescales_are_not_left_out_at_once():
    X, y = mixed_table(0)
    assert NaiveBayes().block_predictor(Dataset.of(X, y), np.arange(120) // 2, 1) is None
    assert NaiveBayes().block_predictor(Dataset.of(X, y, None, np.full(120, 0.1)), np.arange(120), 1) is None


def test_leaving_out_a_dominant_row_keeps_its_digits():
    rows = np.arange(12)
    X, y = np.random.default_rng(0).integers(0, 5, (12, 2)) + rows[:, None] % 2 + 1e4, rows % 2
    weights = np.where(rows == 3, 1e12, 1)
    model = NaiveBayesClassifier().fit(X[rows != 3], y[rows != 3])
    found = score_subsets(X, y, [[1, 1]], "naive_bayes", "loo", "neg_log_loss", sample_weight=weights)
    np.testing.assert_allclose(found, np.log(model.predict_proba(X[3:4])[0, 1]), rtol=1e-6)


def test_nominal_columns_equal_scikit_learn():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(4, size=(200, 5)), rng.integers(3, size=200)
    expected = CategoricalNB(class_prior=(np.bincount(y) + 1) / 203).fit(codes, y).predict_proba(codes)
    np.testing.assert_allclose(probabilities(pd.DataFrame(codes).astype("category"), y, codes), expected)


def test_both_tails_are_alike():
    X, y = np.array([[-1.0], [0], [1], [-2], [0], [2]]), [0, 0, 0, 1, 1, 1]
    low, high = probabilities(X, y, [[-14], [14]])
    np.testing.assert_array_equal(low, high)
    assert high[1] > 0.999


def test_constant_columns_and_absurd_values_leave_the_prior():
    X, y = np.array([[5, np.nan, 0.0], [5, np.nan, 1e-9], [5, np.nan, 0]]), [0, 0, 1]
    np.testing.assert_allclose(probabilities(X, y, [[7, 1, 1e308]]), [[0.6, 0.4]])


def test_a_class_that_always_misses_a_feature_does_not_depend_on_its_origin():
    X, y = np.array([[0.0], [1], [2], [3], [np.nan], [np.nan]]), [0, 0, 1, 1, 2, 2]
    np.testing.assert_allclose(probabilities(X, y, X), probabilities(X + 1000, y, X + 1000))


@pytest.mark.parametrize("seed", range(5))
def test_a_tie_on_paper_goes_to_the_first_class(seed):
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(2, size=(24, 8)), np.repeat([0, 1, 2], [4, 10, 10])
    X = pd.DataFrame(codes).astype(pd.CategoricalDtype([0, 1]))
    queries, masks = rng.integers(2, size=(60, 8)), random_masks(seed, 60, 8)
    counts = np.stack([(queries[:, None] == codes[y == label]).sum(axis=1) for label in range(3)], axis=-1)
    sizes = np.bincount(y)
    # Multiplied by their common denominator, the likelihoods are exact whole numbers.
    likelihoods = (counts + 1) * (np.lcm.reduce(sizes + 2) // (sizes + 2))
    joint = np.array([likelihoods[:, mask].prod(axis=1) for mask in masks]) * (sizes + 1)
    predictor = NaiveBayes().predictor(Dataset.of(X, y), queries.astype(float), 1)
    np.testing.assert_array_equal(predictor.predict(masks), joint.argmax(axis=2))
    np.testing.assert_array_equal(predictor.probabilities(masks).argmax(axis=2), joint.argmax(axis=2))
