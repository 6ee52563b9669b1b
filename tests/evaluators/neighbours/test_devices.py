"""Several devices give the same result as one. JAX fixes its devices at start-up, so a child process runs them."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from sklearn.datasets import make_classification

import jaxfs
from jaxfs._utils.devices import local_mesh, shard_masks
from jaxfs.data.dataset import Dataset
from jaxfs.selection.tasks import make_task

pytestmark = pytest.mark.slow

N_DEVICES = 3  # This divides none of the counts below.
X, y = make_classification(90, 11, n_informative=4, n_classes=3, random_state=0)
MASKS = np.random.default_rng(0).random((200, 11)) < 0.5


def runs():
    result = (
        jaxfs.FeatureSelector(jaxfs.CHC(population=10, trials=200), jaxfs.EDT(backend="xla"), cv=2, n_runs=4)
        .set_params(random_state=0)
        .fit(X, y)
        .result_
    )
    return result.runs.to_json(), result.history.to_json()


def outer_folds():
    selector = jaxfs.FeatureSelector(
        jaxfs.CHC(population=8, trials=100), jaxfs.EDT(backend="xla"), random_state=0
    )
    report = jaxfs.assess(selector, X, y, cv=4, random_state=0)
    return report.score, report.stability


def smooth_scores():
    return jaxfs.score_subsets(X, y, MASKS, jaxfs.SmoothNeighbours(backend="xla"), "loo", "brier").tolist()


def inside_a_mesh():
    with jax.set_mesh(jax.make_mesh((jax.local_device_count(),), ("theirs",))):
        return smooth_scores()


def placement():
    """How many devices hold the loss, and which device each of seven masks is sharded to."""
    evaluator = jaxfs.EDT(backend="xla")
    loss = evaluator.bind(make_task(Dataset.of(X, y), evaluator, 2, "accuracy", 1)).device_loss
    mesh, live = local_mesh(), np.ones((1, 7), bool)

    def own_index(_, __, live):
        return jax.numpy.where(live, jax.lax.axis_index(mesh.axis_names), 0)

    owners = shard_masks(own_index, mesh, (), MASKS[None, :7], live)
    return min(len(leaf.devices()) for leaf in jax.tree.leaves(loss)), owners.tolist()


CASES = runs, outer_folds, smooth_scores


@pytest.fixture(scope="module")
def on_several():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(N_DEVICES)}
    child = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout)


def test_every_device_holds_the_folds_and_takes_its_share(on_several):
    assert on_several["placement"] == [N_DEVICES, [[0, 1, 2, 0, 1, 2, 0]]]


def test_works_inside_the_users_own_mesh(on_several):
    assert on_several["inside_a_mesh"] == on_several["smooth_scores"]


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_that_of_one_device(on_several, case):
    with jax.default_device(jax.devices("cpu")[0]):
        assert on_several[case.__name__] == list(case())


if __name__ == "__main__":
    print(json.dumps({case.__name__: case() for case in (*CASES, placement, inside_a_mesh)}))
