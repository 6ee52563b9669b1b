"""A job in a forked child finishes or raises, and never hangs. Each parent is a new process."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxfs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="forks after importing JAX"),
]

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 30))
y = X[:, 0] + X[:, 1] > 0
MASKS = rng.random((40, 30)) < 0.5
COSTS = {"costs": np.arange(1.0, 31), "max_cost": 12}


def select(*pair, **options):
    return jaxfs.FeatureSelector(*pair, random_state=0, **options).fit(X, y).get_support(indices=True)


def genetic():
    return select(jaxfs.CHC(population=8, trials=40), "naive_bayes")


def model_in_workers():
    """Score one model that uses OpenMP's threads, and one that uses joblib's workers."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(max_iter=2)
    return [
        jaxfs.score_subsets(X, y, MASKS[:1], each, cv=2, n_jobs=1)
        for each in (model, CalibratedClassifierCV(model, cv=2, n_jobs=2))
    ]


NEED_NO_JAX = {
    "stepwise": lambda: select("forward", "naive_bayes", max_features=2),
    "ranking within a budget": lambda: select("ranker", "naive_bayes", **COSTS),
    "cfs": lambda: jaxfs.score_subsets(X, y, MASKS, "cfs", None),
    "consistency": lambda: jaxfs.score_subsets(X, y, MASKS, jaxfs.Consistency(backend="xla"), None),
    "measure": lambda: jaxfs.score_features(X, y, "info_gain"),
    "classifier": lambda: jaxfs.NaiveBayesClassifier().fit(X, y).predict(X),
    "model": model_in_workers,
}
NEED_JAX = {
    "default": select,
    "assess": lambda: jaxfs.assess(jaxfs.FeatureSelector("chc", "naive_bayes"), X, y),
    "draws within a budget": lambda: select("random", "naive_bayes", **COSTS),
    "neighbours": lambda: jaxfs.score_subsets(X, y, MASKS, jaxfs.EDT(backend="xla")),
    "smooth": lambda: jaxfs.score_subsets(X, y, MASKS, jaxfs.SmoothNeighbours(backend="xla"), "loo", "brier"),
}


def outcome(job):
    try:
        return np.asarray(job()).tolist()
    except RuntimeError as error:
        return str(error)


def in_a_fork(job):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def work():
        signal.alarm(120)
        theirs.send(outcome(job))

    child = context.Process(target=work)
    child.start()
    child.join()
    return ours.recv() if ours.poll() else f"ended by {child.exitcode}"


def after_fits():
    genetic()
    here = {name: outcome(job) for name, job in NEED_NO_JAX.items()}
    return here, {name: in_a_fork(job) for name, job in (NEED_NO_JAX | NEED_JAX).items()}


def around_the_users_own_jax():
    """No module of jaxfs that uses JAX has been imported before either fork."""
    import jax

    def own_jax_and_a_fit():
        assert jax.config.jax_num_cpu_devices == n_devices
        jax.numpy.ones(3).sum().item()
        return genetic()

    n_devices = jax.config.jax_num_cpu_devices
    before = in_a_fork(own_jax_and_a_fit)
    jax.numpy.ones(3).sum().item()
    return before, in_a_fork(genetic)


def run(*arguments):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_after_a_fit_a_child_finishes_unless_it_needs_jax():
    here, forked = json.loads(run(__file__, "after_fits"))
    assert {name: forked[name] for name in NEED_NO_JAX} == here
    for name in NEED_JAX:
        assert "get_context('spawn')" in forked[name], name


def test_a_child_runs_jax_unless_its_parent_had_started_it():
    before, after = json.loads(run(__file__, "around_the_users_own_jax"))
    assert before == outcome(genetic)
    assert "get_context('spawn')" in after


def test_a_child_that_is_the_first_to_import_jaxfs_knows_its_parents_jax():
    program = """
import os, jax
jax.devices()
if not os.fork():
    from jaxfs._utils.forks import jax_can_run
    print(jax_can_run(), flush=True)
    os._exit(0)
os.wait()
from jaxfs._utils.forks import jax_can_run
print(jax_can_run())
"""
    assert run("-c", program).split() == ["False", "True"]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
