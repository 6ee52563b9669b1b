import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from jaxfs.metrics.base import FoldTargets
from jaxfs.metrics.registry import METRICS

REFERENCES = {
    "r2": (metrics.r2_score, 1),
    "neg_mean_squared_error": (metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": (metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": (metrics.mean_absolute_error, -1),
}


def truth(values, weights):
    return FoldTargets(
        np.zeros(values.shape, int),
        weights,
        np.arange(values.size).reshape(values.shape),
        np.empty(0),
        values,
    )


@pytest.mark.parametrize("name", REFERENCES)
@given(seed=st.integers(0, 999), scale=st.sampled_from([1e-9, 1, 1e9]))
def test_equals_scikit_learn(name, seed, scale):
    rng, sizes, (reference, sign) = np.random.default_rng(seed), [30, 21], REFERENCES[name]
    values, weights = scale * (100 + rng.normal(size=(2, 30))), rng.uniform(0.1, 3, (2, 30))
    values[1, 21:] = weights[1, 21:] = 0
    outputs = values + scale * rng.normal(size=(3, 2, 30))
    expected = [
        sign
        * np.mean(
            [reference(values[i, :n], each[i, :n], sample_weight=weights[i, :n]) for i, n in enumerate(sizes)]
        )
        for each in outputs
    ]
    np.testing.assert_allclose(METRICS[name].score(outputs, truth(values, weights)), expected, rtol=1e-7)


def test_a_constant_fold_scores_as_in_scikit_learn():
    values = np.full((1, 7), 0.1)
    assert METRICS["r2"].score(np.stack([values, values + 1]), truth(values, np.ones((1, 7)))).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("tails", ["normal", "laplace"])
@pytest.mark.parametrize("name", REFERENCES)
def test_the_standard_error_is_the_spread_over_new_residuals(name, tails):
    draw = getattr(np.random.default_rng(0), tails)
    folds = truth(draw(size=(1, 5000)), np.ones((1, 5000)))
    scores = METRICS[name].score(folds.values + 0.5 * draw(size=(1000, 1, 5000)), folds)
    assert METRICS[name].standard_error(scores, folds).mean() == pytest.approx(scores.std(), rel=0.1)
