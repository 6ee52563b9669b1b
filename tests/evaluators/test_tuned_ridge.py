import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import BayesianRidge
from sklearn.preprocessing import StandardScaler

from jaxfs import Dataset
from jaxfs.evaluators.linear.tuned import Downdates, RidgePredictor


def test_the_penalty_is_that_of_the_greatest_evidence():
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(100, 40)))
    y, queries = X @ rng.normal(size=40) + 5 * rng.normal(size=100), rng.normal(size=(50, 40))
    predicted = RidgePredictor(Dataset.of(X, y), queries, 32).predict(np.ones((1, 40), bool))[0]
    np.testing.assert_allclose(
        predicted, BayesianRidge().fit(X, y).predict(queries), atol=0.1 * predicted.std()
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_on_many_rows_the_probabilities_are_those_of_discriminant_analysis(n_classes):
    rng = np.random.default_rng(0)
    y = np.minimum(rng.integers(0, n_classes + 1, 5000), n_classes - 1)
    X = rng.normal(size=(5000, 6)) + rng.normal(size=(n_classes, 6))[y]
    probabilities = RidgePredictor(Dataset.of(X, y), X[:200], 32).probabilities(np.ones((1, 6), bool))[0]
    np.testing.assert_allclose(
        probabilities, LinearDiscriminantAnalysis().fit(X, y).predict_proba(X[:200]), atol=0.01
    )


def test_many_useless_features_do_not_make_it_sure():
    rng = np.random.default_rng(0)
    train = Dataset.of(rng.normal(size=(60, 55)), np.arange(60) % 2)
    probabilities = RidgePredictor(train, rng.normal(size=(500, 55)), 32).probabilities(
        np.ones((1, 55), bool)
    )
    assert np.square(probabilities - 0.5).mean() < 0.05


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.permutations(range(6)))
def test_the_cost_of_dropping_columns_is_the_rise_in_a_refitted_loss(seed, order):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6))
    y = X @ rng.normal(size=6) + rng.normal(size=50)
    fit = RidgePredictor(Dataset.of(X, y), X[:0], 32).fit(np.ones(6, bool))
    penalised = np.linalg.inv(fit.inverse)
    moments = StandardScaler().fit_transform(X).T @ ((y - y.mean()) / y.std()) / 50

    def loss(kept):
        return -moments[kept] @ np.linalg.solve(penalised[np.ix_(kept, kept)], moments[kept])

    downdates = Downdates(fit)
    downdates.drop(np.array(order[:2]))
    assert downdates.single_costs()[order[2]] == pytest.approx(loss(order[3:]) - loss(order[2:]), abs=1e-9)
    assert downdates.cost(np.array(order[2:4])) == pytest.approx(loss(order[4:]) - loss(order[2:]), abs=1e-9)
