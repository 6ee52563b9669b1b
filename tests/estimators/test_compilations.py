"""A second fit of the same shape compiles nothing, and fits of many shapes keep a bounded amount of code."""

import logging

import jax
import numpy as np
import pytest
from numba import njit
from numba.core import event

import jaxfs
from jaxfs._utils import compiling
from jaxfs._utils.compiling import jit_recent
from jaxfs.engine import genetic
from jaxfs.rankings.registry import MEASURES
from jaxfs.selection.registry import EVALUATORS, SEARCHES
from tests.utils.test_compiling import count_executables

pytestmark = pytest.mark.slow


def table(seed, n_features=6):
    y = np.arange(60) % 2
    return np.random.default_rng(seed).normal(size=(60, n_features)) + 2 * y[:, None], y


@pytest.fixture
def compilations(caplog):
    """Lists what JAX traces or compiles, and what Numba compiles, during a call."""

    def during(call):
        caplog.clear()
        with (
            jax.log_compiles(),
            caplog.at_level(logging.WARNING),
            event.install_recorder("numba:compile") as numba,
        ):
            call()
        by_jax = [line for line in caplog.messages if line.startswith(("Compiling", "Finished tracing"))]
        return [*by_jax, *(each.data["dispatcher"] for _, each in numba.buffer)]

    return during


def check_second_call(compilations, call):
    """The second call has other values and another seed."""
    call(0)
    assert compilations(lambda: call(1)) == []


def test_the_count_sees_both_compilers(compilations):
    assert compilations(lambda: jit_recent(lambda x: x + 1)(1))
    assert compilations(lambda: njit(lambda x: x + 1)(1))


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "auto"])
def test_searches(name, compilations):
    evaluator = "auto" if name in ("seeded_chc", "gates", "elimination") else "consistency"
    search = SEARCHES[name](trials=100)
    check_second_call(
        compilations,
        lambda seed: jaxfs.FeatureSelector(search, evaluator, random_state=seed).fit(*table(seed)),
    )


@pytest.mark.parametrize(
    "evaluator",
    [
        *(name for name in EVALUATORS if name != "auto"),
        *(kind(backend="xla") for kind in (jaxfs.EDT, jaxfs.KNN, jaxfs.SmoothNeighbours)),
    ],
    ids=str,
)
def test_evaluators(evaluator, compilations):
    scoring = "brier" if isinstance(evaluator, jaxfs.SmoothNeighbours) else "accuracy"

    def score(seed):
        masks = np.random.default_rng(seed).random((20, 6)) < 0.5
        jaxfs.score_subsets(*table(seed), masks, evaluator, 2, scoring)

    check_second_call(compilations, score)


@pytest.mark.parametrize("measure", MEASURES)
def test_measures(measure, compilations):
    check_second_call(compilations, lambda seed: jaxfs.score_features(*table(seed), measure))


def test_assess(compilations):
    selector = jaxfs.FeatureSelector(jaxfs.SeededCHC(trials=100))
    check_second_call(
        compilations, lambda seed: jaxfs.assess(selector, *table(seed), cv=2, random_state=seed)
    )


def test_fits_of_new_widths_free_the_code_of_old_ones(monkeypatch):
    # Keeping one shape shows in two fits what keeping eight would show in nine.
    monkeypatch.setattr(compiling, "_MAX_KEPT", 1)
    for name in ("_init", "_tell_and_ask"):
        monkeypatch.setattr(genetic, name, jit_recent(getattr(genetic, name).__wrapped__))
    counts = [count_executables("cpu")]
    for width in (7, 8):
        jaxfs.FeatureSelector(jaxfs.CHC(trials=100), "distance", random_state=0).fit(*table(0, width))
        counts.append(count_executables("cpu"))
    assert counts[0] < counts[1] == counts[2]
