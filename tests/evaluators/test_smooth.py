import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from jaxfs import SmoothNeighbours, memory_budget, score_subsets
from jaxfs.data.dataset import Dataset
from jaxfs.evaluators.neighbours import smooth
from jaxfs.selection.tasks import make_task

N_ROWS, K = 150, 5
rng = np.random.default_rng(0)
# This column has many ties.
# This one is nominal.
VALUES = np.column_stack(
    [
        rng.normal(size=(N_ROWS, 2)),
        rng.integers(0, 4, N_ROWS),
        np.where(rng.random(N_ROWS) < 0.3, np.nan, rng.normal(size=N_ROWS)),
        np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.integers(0, 3, N_ROWS)),
    ]
)
X = pd.DataFrame(VALUES).astype({4: "category"})
y = (VALUES[:, 0] > 0) + (rng.random(N_ROWS) < 0.3).astype(int)
WEIGHTS = rng.uniform(0.2, 3, N_ROWS)
MASKS = (np.arange(32)[:, None] >> np.arange(5)) % 2 == 1
ROWS = np.arange(N_ROWS)
HOLD_OUTS = [(ROWS[:100], ROWS[100:]), (ROWS[:3], ROWS[50:90])]  # The second has fewer rows than K.


def plain_shares(mask, train, query, blocks):
    """Each class's share of the vote, computed from the definition in float64, one query at a time."""
    known = train[~np.isnan(VALUES[train, 3])]
    gap = 4 * np.cov(VALUES[known, 3], aweights=WEIGHTS[known], ddof=0) if len(known) > 1 else 1
    shares = []
    for row in query:
        others = train[blocks[train] != blocks[row]]
        terms = (VALUES[others] - VALUES[row]) ** 2
        terms[:, 4] = terms[:, 4] > 0
        one_missing = np.isnan(VALUES[others]) != np.isnan(VALUES[row])
        distances = np.where(one_missing, [0, 0, 0, gap, 1], np.nan_to_num(terms))[:, mask].sum(axis=1)
        excess = distances - distances.min()
        radius = smooth.RADIUS_FACTOR * np.sort(excess)[:K].mean()
        radius += smooth.RELATIVE_FLOOR * distances.min() + smooth.ABSOLUTE_FLOOR
        votes = np.bincount(y[others], WEIGHTS[others] * np.maximum(0, 1 - excess / radius) ** 4, 3)
        shares.append(votes / votes.sum())
    return np.array(shares)


def plain_score(mask, train, query, blocks):
    errors = plain_shares(mask, train, query, blocks) - np.eye(3)[y[query]]
    return 1 - np.average((errors**2).sum(axis=1), weights=WEIGHTS[query]) / 2


def bind(backend, cv, groups=None, n_jobs=1):
    evaluator = SmoothNeighbours(k=K, scale="none", backend=backend)
    return evaluator.bind(make_task(Dataset.of(X, y, groups, WEIGHTS), evaluator, cv, "brier", n_jobs))


@pytest.mark.parametrize("backend", ["cpu", "xla"])
@pytest.mark.parametrize("validation", ["rows", "groups", "hold-outs"])
def test_the_brier_score_equals_a_brute_force(backend, validation):
    groups = ROWS % 7 if validation == "groups" else None
    folds = HOLD_OUTS if validation == "hold-outs" else [(ROWS, ROWS)]
    blocks = ROWS if groups is None else groups
    expected = [np.mean([plain_score(mask, *fold, blocks) for fold in folds]) for mask in MASKS]
    scores = bind(backend, HOLD_OUTS if validation == "hold-outs" else "loo", groups).score(MASKS)
    np.testing.assert_allclose(scores, expected, atol=2e-5)


@pytest.mark.parametrize("backend", ["cpu", "xla"])
def test_a_score_does_not_depend_on_its_batch_or_the_threads(backend):
    objective = bind(backend, "loo")
    alone = [objective.score(mask[None])[0] for mask in MASKS]
    shuffled = np.random.default_rng(1).integers(0, len(MASKS), 300)
    assert bind(backend, "loo", n_jobs=3).score(MASKS[shuffled]).tolist() == np.take(alone, shuffled).tolist()


@pytest.mark.slow
def test_xla_equals_the_cpu_on_a_larger_table_and_no_budget_changes_it():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(900, 40)).round(1), rng.integers(0, 4, 900)
    masks = rng.random((7, 40)) < np.linspace(0.05, 1, 7)[:, None]

    def scores(backend):
        return score_subsets(X, y, masks, SmoothNeighbours(backend=backend), "loo", "brier")

    roomy = scores("xla")
    np.testing.assert_allclose(roomy, scores("cpu"), atol=2e-6)
    with memory_budget("3MB"):
        assert scores("xla").tolist() == roomy.tolist()


def test_the_device_loss_is_the_score_inside_compiled_code():
    objective, masks = bind("xla", "loo"), np.stack([MASKS[:20], MASKS[12:]])
    losses = jax.jit(lambda loss, *batch: loss(*batch))(objective.device_loss, masks, np.ones((2, 20), bool))
    np.testing.assert_allclose(1 - losses, [objective.score(each) for each in masks], atol=1e-7)


def test_other_scores_are_of_the_same_votes():
    shares = plain_shares(MASKS[11], ROWS, ROWS, ROWS)
    expected = {
        "accuracy": np.average(shares.argmax(axis=1) == y, weights=WEIGHTS),
        "roc_auc": roc_auc_score(y, shares, multi_class="ovr", sample_weight=WEIGHTS),
    }
    for scoring, score in expected.items():
        evaluator = SmoothNeighbours(k=K, scale="none")
        found = score_subsets(X, y, MASKS[11], evaluator, "loo", scoring, sample_weight=WEIGHTS)
        assert found[0] == pytest.approx(score, abs=1e-3)
