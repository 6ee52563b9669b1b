"""The held-out curve and the losses from dropping a feature, against scikit-learn's own fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import KFold

import jaxfs
from jaxfs.analysis.paths import common_sizes

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 6)), columns=[*"abcde", 7])
Y = (X @ [2, 1, 1, 0.3, 0.3, 0] + RNG.normal(size=90)).rename("yield")
FOLDS = list(KFold(3).split(X))
SELECTOR = jaxfs.FeatureSelector("forward", "knn", random_state=0)
OPTIONS = {"model": LinearRegression(), "scoring": "mae", "n_random": 0}

pytestmark = pytest.mark.usefixtures("in_one_process")


def row_scores(features, train, query):
    table = X[features].to_numpy()
    model = LinearRegression().fit(table[train], Y[train])
    return -np.abs(model.predict(table[query]) - Y[query])


def fitted(train):
    return clone(SELECTOR).fit(X.iloc[train].to_numpy(), Y[train])


@pytest.fixture(scope="module")
def report():
    return jaxfs.assess(SELECTOR, X, Y, FOLDS, **OPTIONS)


def test_the_curve_scores_each_folds_own_path(report):
    paths = [fitted(train).result_.trade_off["features"] for train, _ in FOLDS]
    assert report.curve.index.tolist() == sorted(set.intersection(*(set(path.index) for path in paths)))
    assert len(report.curve) > 2
    for size, point in report.curve.iterrows():
        subsets = [X.columns[[int(str(name).lstrip("x")) for name in path[size]]] for path in paths]
        scores = [row_scores(subset, *fold).mean() for subset, fold in zip(subsets, FOLDS, strict=True)]
        assert point.score == pytest.approx(np.mean(scores))
        assert point.standard_error >= np.std(scores, ddof=1) * np.sqrt(1 / 3 + 1 / 2) - 1e-9
    assert (report.target, report.n_rows) == ("yield", 90)


def test_a_drop_loss_is_a_mean_over_the_folds_that_chose_the_feature(report):
    losses = [
        {
            label: (row_scores(subset, *fold) - row_scores(subset.drop(label), *fold)).mean()
            for label in subset
        }
        for subset, fold in zip((X.columns[mask] for mask in report.masks), FOLDS, strict=True)
    ]
    assert report.drop_losses.to_dict() == pytest.approx(pd.DataFrame(losses).mean().to_dict())
    assert report.drop_losses.index[0] == "a"


def test_on_a_test_table_the_curves_error_comes_from_its_rows():
    train, query = FOLDS[0]
    table, frozen = X.to_numpy(), FrozenEstimator(fitted(train))
    # A scikit-learn scorer sets no lower bound on the error.
    options = OPTIONS | {"scoring": make_scorer(mean_absolute_error, greater_is_better=False)}
    report = jaxfs.assess(frozen, table[train], Y[train], test=(table[query], Y[query]), **options)
    scores = row_scores(["a"], train, query)
    assert report.curve.loc[1].tolist() == pytest.approx([scores.mean(), stats.sem(scores)], rel=1e-4)


def test_another_selector_has_no_curve_and_a_long_subset_lists_thirty():
    table = np.random.default_rng(0).normal(size=(90, 40))
    report = jaxfs.assess(SelectKBest(f_regression, k=35), table, table[:, 0], 2, model="linear", n_random=0)
    assert (report.curve.shape, report.target) == ((0, 2), None)
    assert len(report.drop_losses) == 30
    assert (report.frequencies[report.drop_losses.index] == 1).all()


def test_they_survive_a_checkpoint_a_pickle_and_changes_to_the_table(report, tmp_path):
    table, model = X.to_numpy(copy=True), LinearRegression()
    for _ in range(2):
        later = jaxfs.assess(
            SELECTOR, table, Y, FOLDS, **OPTIONS | {"model": model}, checkpoint=tmp_path / "run"
        )
    table[:], model.fit_intercept = 0, False
    stored = pickle.dumps(later)
    assert X.iloc[5, 0].tobytes() not in stored
    pd.testing.assert_frame_equal(pickle.loads(stored).curve, report.curve)
    np.testing.assert_allclose(pickle.loads(stored).drop_losses, report.drop_losses)


def test_the_grid_is_short_and_has_the_round_sizes():
    paths = [[[0] * size for size in range(1, end)] for end in (201, 300)]
    sizes = common_sizes(paths)
    assert len(sizes) == 10
    assert {1, 2, 3, 5, 10, 200} <= set(sizes)
    assert common_sizes([paths[0], []]) == []
