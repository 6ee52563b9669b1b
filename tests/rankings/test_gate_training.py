"""The gates' training against a plain one in float64, whose gradients are differences of the loss."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_info, threadpool_limits

from jaxfs._utils.compiling import jit_recent
from jaxfs.data.dataset import Dataset
from jaxfs.rankings import gate_training as gates
from jaxfs.rankings.embedding import Embedding
from jaxfs.rankings.gate_training import train_gates
from jaxfs.rankings.gates import _anova, gates_and_anova


def embedding(n_rows, n_blocks, is_numeric=False):
    rng = np.random.default_rng(n_rows)
    labels, feature_of = rng.integers(3, size=n_rows), np.array([0, 1, 2, 3, 1, 1])
    labels = labels + rng.normal(size=n_rows) / 2 if is_numeric else labels
    points = (rng.normal(size=(n_rows, 6)) + labels[:, None] * (feature_of == 2)) / 2
    return Embedding(points, feature_of, labels, rng.uniform(0.2, 2, n_rows), np.arange(n_rows) % n_blocks)


def loss(values, rows):
    points, feature_of, labels, weights, blocks = rows
    queries = slice(gates.QUERIES)
    distances = (points[queries, None] - points[None]) ** 2 @ values[feature_of]
    votes = np.exp(-distances) * weights * (blocks[queries, None] != blocks)
    gaps = labels[queries, None] - labels
    shared = np.where(abs(gaps) < 1, 1 - gaps**2, 0) if labels.dtype.kind == "f" else gaps == 0
    right = (votes * shared).sum(axis=1) / np.maximum(votes.sum(axis=1), 1e-300)
    return -np.average(np.log(right + 0.1), weights=weights[queries])


def plainly_trained(rows):
    n_rows, rng, start = len(rows.points), np.random.default_rng(0), gates.INITIAL_GATE / 2
    values, mean, square, history = np.full(4, start), 0, 0, []
    for step in range(1, gates.STEPS + 1):
        batch = rows.take(rng.choice(n_rows, min(n_rows, gates.KEYS), replace=False))
        rises = [loss(values + nudge, batch) - loss(values - nudge, batch) for nudge in 1e-5 * np.eye(4)]
        gradient = np.array(rises) / 2e-5 + gates.PENALTY / np.sqrt(n_rows)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        history.append(values := np.maximum(values - gates.LEARNING_RATE * start * move, 0))
    return np.mean(history, axis=0)


# There are fewer rows than queries, fewer than keys, as many, and more. In one block, no row has a neighbour.
@pytest.mark.parametrize("table", [(20, 20), (70, 5), (70, 5, True), (80, 80), (120, 120), (30, 1)])
def test_training_descends_the_loss(table, monkeypatch):
    monkeypatch.setattr(gates, "KEYS", 80)
    rows = embedding(*table)
    np.testing.assert_allclose(train_gates(rows), plainly_trained(rows), rtol=1e-3)


@pytest.mark.parametrize(("is_numeric", "f_test"), [(False, f_classif), (True, f_regression)])
def test_the_anova_is_an_f_test_and_a_weighted_fit(is_numeric, f_test):
    rows = embedding(70, 70, is_numeric)
    points = rows.points - np.average(rows.points, axis=0, weights=rows.weights)
    explained, p_values = _anova(rows._replace(points=points, feature_of=np.arange(6)))
    np.testing.assert_allclose(p_values, f_test(points, rows.targets)[1])
    inputs = rows.targets[:, None] if is_numeric else np.eye(3)[rows.targets]
    fits = [
        LinearRegression().fit(inputs, each, rows.weights).score(inputs, each, rows.weights)
        for each in points.T
    ]
    np.testing.assert_allclose(explained, fits, atol=1e-10)


def test_tables_of_similar_shapes_share_a_compilation(monkeypatch):
    traced, train = [], gates._train.__wrapped__
    monkeypatch.setattr(gates, "_train", jit_recent(lambda *args: traced.append(1) or train(*args)))
    rows = embedding(70, 70)
    train_gates(rows)
    train_gates(embedding(73, 5))
    train_gates(rows._replace(points=rows.points[:, :3], feature_of=rows.feature_of[:3]))
    assert len(traced) == 1


def test_padding_wastes_little_work():
    for size in range(128, 5000):
        assert size <= gates._padded_size(size) <= 1.125 * size


@pytest.mark.parametrize(("n_columns", "is_worth_it"), [(500, False), (5000, True)])
def test_only_a_large_table_trains_on_an_accelerator(n_columns, is_worth_it, monkeypatch):
    devices = []

    def train(*args):
        devices.append(jax.config.jax_default_device)
        return np.zeros((gates.STEPS, n_columns))

    monkeypatch.setattr(gates, "_train", train)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    rows = embedding(gates.KEYS, 2)
    train_gates(rows._replace(points=np.zeros((gates.KEYS, n_columns)), feature_of=np.arange(n_columns)))
    assert devices == [None if is_worth_it else jax.local_devices(backend="cpu")[0]]


@pytest.mark.slow
def test_a_job_without_gates_does_not_import_optax():
    program = "import sys, jaxfs; jaxfs.FeatureSelector, jaxfs.assess; assert 'optax' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_scores_do_not_depend_on_threads():
    rng = np.random.default_rng(0)
    dataset, scores = Dataset.of(rng.normal(size=(150, 700)), np.arange(150) % 2), []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            scores.append(gates_and_anova(dataset, n_threads))
            assert threadpool_info() == before
    np.testing.assert_array_equal(*scores)
