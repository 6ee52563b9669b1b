"""jaxfs runs under JAX's strict rank and dtype promotion.

The whole suite runs under those rules with 32-bit types. These cases take each JAX path with 64-bit types too,
where sums and ranges are wider, and with options that are NumPy's scalars, as a grid of options holds them.
"""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs.data.dataset import Dataset
from jaxfs.rankings.gates import gates
from jaxfs.searches.sampling import choose

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 10))).add_prefix("x")
y = np.digitize(X["x0"] + X["x1"], [-0.5, 0.5])
X.loc[::7, "x2"] = np.nan
X["x3"] = pd.Categorical(rng.choice(list("abc"), 60))
MASKS = rng.random((9, 10)) < 0.5

BUDGET = {"population": np.int64(8), "trials": np.int64(60), "size_penalty": np.float64(0.013)}
COSTS = {"costs": np.arange(1.0, 11), "max_cost": 20, "cost_penalty": 0.001, "min_features": 2}
SEARCHES = {
    "chc": (jaxfs.CHC(**BUDGET, threshold=np.int64(2)), {}),
    "genesis": (jaxfs.GENESIS(**BUDGET, report_interval=np.int64(20)), {"max_features": 4}),
    "seeded": (jaxfs.SeededCHC(**BUDGET, departure_penalty=np.float64(0.003), threshold=np.int64(1)), {}),
    "hybrid": (jaxfs.GeneticHybrid(**BUDGET), COSTS),
}


@pytest.fixture(autouse=True)
def wide_types(enable_x64):
    with enable_x64(True):
        yield


def test_the_suite_runs_under_the_strict_rules():
    with pytest.raises(ValueError, match="rank_promotion"):
        jax.numpy.ones((2, 2)) + jax.numpy.ones(2)
    with pytest.raises(ValueError, match="dtype_promotion"):
        jax.numpy.ones(2, int) + jax.numpy.ones(2, float)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_genetic_search_reports_its_subsets_score(name):
    search, constraints = SEARCHES[name]
    options = {"evaluator": "naive_bayes", "cv": "loo", "scoring": "accuracy"}
    result = jaxfs.FeatureSelector(search, random_state=0, **options, **constraints).fit(X, y).result_
    assert result.score == pytest.approx(jaxfs.score_subsets(X, y, result.support, **options)[0], abs=1e-6)


@pytest.mark.parametrize("n_items", [100, 300, 1100])
def test_each_way_to_choose_picks_the_right_number(n_items):
    counts = np.int32([0, 3, 40])
    chosen = jax.jit(choose)(jax.random.key(0), np.ones((3, n_items), bool), counts)
    np.testing.assert_array_equal(np.sum(chosen, axis=1), counts)


@pytest.mark.parametrize(("evaluator", "scoring"), [("edt", "balanced_accuracy"), ("knn", "f1_macro")])
def test_the_neighbour_loss_agrees_with_the_cpu(evaluator, scoring):
    losses = jaxfs.neighbour_loss(X, y, evaluator, "loo", scoring)(MASKS)
    expected = jaxfs.score_subsets(X, y, MASKS, evaluator, "loo", scoring)
    np.testing.assert_allclose(1 - np.asarray(losses), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("evaluator", "cv", "scoring"),
    [(jaxfs.SmoothNeighbours, "loo", "brier"), (jaxfs.Consistency, None, "accuracy")],
)
def test_a_back_end_agrees_with_the_cpu(evaluator, cv, scoring):
    scores = [
        jaxfs.score_subsets(X, y, MASKS, evaluator(backend=each), cv, scoring) for each in ("xla", "cpu")
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_gates_do_not_depend_on_the_width_of_types(enable_x64):
    with enable_x64(False):
        expected = gates(Dataset.of(X, y), 1)
    np.testing.assert_allclose(gates(Dataset.of(X, y), 1), expected, atol=1e-3)
