from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectKBest

from jaxfs.estimators.score_features import score_features
from jaxfs.rankings.registry import MEASURES

each_measure = pytest.mark.parametrize("measure", MEASURES)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    X = pd.DataFrame(
        {
            "number": y + rng.normal(0, 0.4, 240),
            "level": np.array(list("pqr"))[np.where(rng.random(240) < 0.8, y, 0)],
            "noise": rng.normal(size=240),
            "noise_level": rng.choice(list("uv"), 240),
        }
    )
    X = X.mask(rng.random(X.shape) < 0.05)
    return X.assign(
        constant=0.1, constant_level="k", empty=np.nan, empty_level=pd.Categorical([None] * 240)
    ), y


@each_measure
@pytest.mark.filterwarnings("error")
def test_signal_beats_noise_and_constant_columns_score_zero(table, measure):
    scores = score_features(*table, measure)
    assert (scores.dtype, scores.shape) == (np.float64, (8,))
    assert scores[:2].min() > 3 * abs(scores[2:4]).max()
    assert scores[4:].tolist() == [0, 0, 0, 0]


@each_measure
@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e300, 0), (-3.7, 1e6)])
def test_a_columns_unit_does_not_matter(table, measure, factor, offset):
    X, y = table
    converted = X.assign(number=X.number * factor + offset)
    np.testing.assert_allclose(
        score_features(converted, y, measure), score_features(X, y, measure), atol=1e-7
    )


@each_measure
def test_row_order_unused_classes_and_threads_do_not_matter(table, measure):
    (X, y), order = table, np.random.default_rng(1).permutation(240)
    scores, declared = score_features(X, y, measure, n_jobs=1), pd.Categorical(y, [7, 2, 1, 0, 9])
    np.testing.assert_array_equal(score_features(X, y, measure, n_jobs=3), scores)
    np.testing.assert_allclose(score_features(X.iloc[order], declared[order], measure), scores, atol=1e-10)


@pytest.mark.parametrize("measure", sorted(MEASURES.keys() - {"relieff"}))  # whose copies are neighbours
def test_a_weight_counts_as_repeated_rows(table, measure):
    (X, y), weights = table, np.random.default_rng(2).integers(4, size=240)
    rows = np.repeat(np.arange(240), weights)
    np.testing.assert_allclose(
        score_features(X, y, measure, sample_weight=weights), score_features(X.iloc[rows], y[rows], measure)
    )


@each_measure
def test_weights_that_sum_to_one_do_not_shrink_the_table(table, measure):
    weighted = score_features(*table, measure, sample_weight=np.full(240, 1 / 240))
    np.testing.assert_allclose(weighted, score_features(*table, measure), atol=1e-10)


@each_measure
def test_the_smallest_table(measure):
    assert np.isfinite(score_features([[0.0, "a"], [1.0, "b"]], [0, 1], measure)).all()


def test_relieff_takes_no_neighbour_from_a_rows_own_group():
    groups = np.repeat(np.arange(4), 11)
    X, y = groups[:, None] / 3, groups % 2  # the other group of a row's class is 2/3 away, and misses 1/3
    assert score_features(X, y, "relieff") == pytest.approx([1 / 3])
    assert score_features(X, y, "relieff", groups=groups) == pytest.approx([-1 / 3])


def test_serves_select_k_best():
    selector = SelectKBest(partial(score_features, measure="gain_ratio"), k=2).fit(
        *load_iris(return_X_y=True)
    )
    assert selector.get_support(indices=True).tolist() == [2, 3]


def test_an_unknown_measure_is_named(table):
    with pytest.raises(ValueError, match=r"Unknown measure 'relief'.*Did you mean 'relieff'"):
        score_features(*table, "relief")
