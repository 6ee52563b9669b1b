from itertools import product

import numpy as np
import pandas as pd
import pytest

from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.c45 import C45
from jaxfs.evaluators.c45.layout import Workspace
from tests.evaluators.plain_c45 import PlainC45
from tests.evaluators.wrapper_cases import (
    CLOSE_VALUES,
    WEKA_SETS,
    compare_with_weka,
    mixed_table,
    random_masks,
)


@pytest.mark.parametrize("name", WEKA_SETS)
@pytest.mark.slow
def test_predicts_as_weka_does(name, beside_data):
    agreement, probabilities, expected = compare_with_weka(C45(), "j48", beside_data, name)
    assert agreement >= 0.99
    if name not in CLOSE_VALUES:
        np.testing.assert_allclose(probabilities, expected, atol=1e-9)


def compare_with_plain(seed, missing, weights=None, **options):
    """Check three masks, and return how many subtrees were raised."""
    train = Dataset.of(*mixed_table(seed, missing=missing), sample_weight=weights)
    queries = train.schema.encode(mixed_table(seed + 1000, n_rows=40)[0])
    masks = random_masks(seed, 3, train.n_features)
    trees = [PlainC45(train, np.flatnonzero(mask), **options) for mask in masks]
    expected = [[tree.probabilities(query) for query in queries] for tree in trees]
    np.testing.assert_allclose(
        C45(**options).predictor(train, queries, 1).probabilities(masks), expected, atol=1e-9
    )
    return sum(tree.n_raised for tree in trees)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_a_plain_implementation(missing, weighted):
    weights = np.random.default_rng(0).uniform(0.3, 2, 120) if weighted else None
    assert sum(compare_with_plain(seed, missing, weights) for seed in range(6)) > 0


@pytest.mark.parametrize(
    "options",
    [
        {"confidence": 0.02},
        {"min_leaf_rows": 1},
        {"min_leaf_rows": 9},
        {"prune": False},
        {"raise_subtrees": False},
    ],
    ids=str,
)
def test_options_equal_a_plain_implementation(options):
    for seed, missing in enumerate([0, 0.1]):
        compare_with_plain(seed, missing, **options)


def test_a_workspace_that_is_too_small_is_replaced(monkeypatch):
    capacities, allocate = [], Workspace.of
    monkeypatch.setattr(Workspace, "of", lambda *sizes: capacities.append(sizes[-1]) or allocate(*sizes))
    compare_with_plain(0, 0.5, np.full(120, 20.0), prune=False)
    assert len(capacities) > 1


def test_ranks_beyond_one_group_of_bits():
    x = np.random.default_rng(0).permutation(20_000).astype(float)
    tree = C45().tree(Dataset.of(x[:, None], np.digitize(x, [4095.5, 8192.5, 17_000.5])))
    assert sorted(tree.nodes["threshold"][tree.nodes["n_children"] > 0]) == [4095, 8192, 17_000]


@pytest.mark.parametrize(
    "options", [{"confidence": 0}, {"confidence": 0.6}, {"min_leaf_rows": 0}, {"prune": "no"}], ids=str
)
def test_refuses_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        C45(**options).tree(Dataset.of(*mixed_table(0)))


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("seed", range(15))
def test_branches_only_for_the_levels_that_occur_predict_as_all_branches_do(seed, missing):
    rng = np.random.default_rng(seed)
    codes = np.minimum(rng.geometric([0.1, 0.2, 0.3, 0.7], (600, 4)), 40)
    y = (codes[:, 0] + codes[:, 1] // 3 + (rng.random(600) < 0.3)) % 3
    X = pd.DataFrame(codes).mask(rng.random(codes.shape) < missing)
    masks, found = np.array(list(product([False, True], repeat=4))), []
    # On 130 rows both count as many levels, so the mean gain treats them alike.
    for levels in (np.arange(41), np.arange(-300, 300)):
        dataset = Dataset.of(X.astype(pd.CategoricalDtype(levels)), y)
        found.append(C45().predictor(dataset.take(np.arange(130)), dataset.values, 1).probabilities(masks))
    np.testing.assert_allclose(*found, atol=1e-12)


def test_a_tree_on_many_levels_has_nodes_in_proportion_to_its_rows():
    codes = np.random.default_rng(0).integers(1000, size=3000)
    X = pd.DataFrame({"level": pd.Categorical(codes, np.arange(100_000))})
    assert len(C45().tree(Dataset.of(X, codes % 2)).nodes) == 1 + len(np.unique(codes))
