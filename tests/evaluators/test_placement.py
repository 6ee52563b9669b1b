"""Which back end "auto" takes on a machine that has an accelerator."""

import jax
import numpy as np
import pytest

import jaxfs
from jaxfs._utils.placement import use_accelerator


class Chosen(Exception):
    pass


def runs_on_cpu(job, monkeypatch):
    """Stops the job as soon as its search is placed."""

    def tell(evaluator, task):
        chosen = use_accelerator(evaluator.cost(task), evaluator.backend)
        if task.workload != jaxfs.Workload():  # The default's check for leaks has no search.
            raise Chosen(chosen)
        return chosen

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jaxfs.Evaluator, "uses_accelerator", tell)
    with pytest.raises(Chosen) as chosen:
        job()
    return not chosen.value.args[0]


def table(n_rows, n_features):
    return np.random.default_rng(0).normal(size=(n_rows, n_features)), np.arange(n_rows) % 2


@pytest.mark.parametrize(
    ("shape", "options", "on_cpu"),
    [
        ((150, 4), {"model": "neighbours"}, True),
        ((4000, 40), {"model": "neighbours"}, True),
        ((4000, 40), {"model": "neighbours", "n_runs": 3}, False),
        ((500, 36), {"search": "chc"}, True),
        ((500, 36), {"search": "chc", "n_runs": 30}, False),
        ((500, 36), {"search": "forward"}, True),
        ((20_000, 36), {"search": "forward"}, False),
        ((2000, 2000), {"search": "forward"}, True),
        ((2000, 2000), {"search": "chc"}, False),
        ((2000, 2000), {"search": "chc", "max_features": 10}, True),
        ((1000, 20), {"search": "exhaustive"}, False),
        ((3000, 24), {"search": "exhaustive", "max_features": 2}, True),
        ((160, 5000), {"search": "random"}, True),
        ((20_000, 24), {"search": "hybrid"}, True),
        ((20, 4), {"search": "chc", "evaluator": jaxfs.EDT(backend="xla")}, False),
    ],
)
def test_small_and_sparse_searches_stay_on_the_cpu(shape, options, on_cpu, monkeypatch):
    assert runs_on_cpu(lambda: jaxfs.FeatureSelector(**options).fit(*table(*shape)), monkeypatch) == on_cpu


@pytest.mark.parametrize(("n_folds", "on_cpu"), [(2, True), (40, False)])
def test_outer_folds_are_placed_by_the_cost_of_them_all(n_folds, on_cpu, monkeypatch):
    selector = jaxfs.FeatureSelector("chc")
    assert runs_on_cpu(lambda: jaxfs.assess(selector, *table(500, 36), n_folds), monkeypatch) == on_cpu


@pytest.mark.parametrize(("n_masks", "on_cpu"), [(10, True), (100_000, False)])
def test_scoring_follows_the_number_of_masks(n_masks, on_cpu, monkeypatch):
    masks = np.ones((n_masks, 20), bool)
    assert runs_on_cpu(lambda: jaxfs.score_subsets(*table(1000, 20), masks), monkeypatch) == on_cpu
