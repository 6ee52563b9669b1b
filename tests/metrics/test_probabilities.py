import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, roc_auc_score

from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.probabilities import AveragePrecision, Brier, NegativeLogLoss, RocAuc


def truth(labels, weights, n_classes):
    observations, positive = np.arange(labels.size).reshape(labels.shape), 1 if n_classes == 2 else None
    return FoldTargets(labels, weights, observations, np.arange(n_classes), positive=positive)


def brier(labels, probabilities, sample_weight):
    columns = enumerate(probabilities.T)
    return (
        1 - sum(brier_score_loss(labels == c, each, sample_weight=sample_weight) for c, each in columns) / 2
    )


def area(labels, probabilities, sample_weight):
    probabilities = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return roc_auc_score(labels, probabilities, sample_weight=sample_weight, multi_class="ovr")


def average_precision(labels, probabilities, sample_weight):
    probabilities = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return average_precision_score(labels, probabilities, sample_weight=sample_weight)


def negative_log_loss(labels, probabilities, sample_weight):
    return -log_loss(labels, probabilities, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("scorer", "measure"),
    [
        (RocAuc, area),
        (AveragePrecision, average_precision),
        (NegativeLogLoss, negative_log_loss),
        (Brier, brier),
    ],
)
@given(seed=st.integers(0, 999), n_classes=st.integers(2, 4), weighted=st.booleans())
def test_equals_scikit_learn(scorer, measure, seed, n_classes, weighted):
    rng, sizes = np.random.default_rng(seed), [30, 21]
    labels = np.stack([np.arange(30) % n_classes] * 2)
    weights = rng.uniform(0.1, 3, labels.shape) if weighted else np.ones(labels.shape)
    weights[1, sizes[1] :] = 0
    outputs = rng.multinomial(4, np.full(n_classes, 1 / n_classes), (2, 2, 30)) / 4  # ties, zeros and ones
    expected = [
        np.mean([measure(labels[i, :n], each[i, :n], weights[i, :n]) for i, n in enumerate(sizes)])
        for each in outputs
    ]
    np.testing.assert_allclose(
        scorer().score(outputs, truth(labels, weights, n_classes)), expected, atol=1e-11
    )


def test_a_class_that_a_fold_lacks_has_no_curve_there():
    labels = np.array([[0, 1, 2, 2], [0, 0, 2, 2]])
    outputs = np.stack([np.eye(4)[labels], np.full((2, 4, 4), 0.25)])
    np.testing.assert_array_equal(RocAuc().score(outputs, truth(labels, np.ones((2, 4)), 4)), [1, 0.5])


def test_a_fold_of_one_class_has_no_area():
    outputs = np.eye(2)[None, [[0, 1], [0, 1]]]
    assert RocAuc().score(outputs, truth(np.array([[1, 1], [0, 1]]), np.ones((2, 2)), 2)) == [1]
    with pytest.raises(ValueError, match="two classes"):
        RocAuc().score(outputs, truth(np.array([[0, 0], [1, 1]]), np.ones((2, 2)), 2))
