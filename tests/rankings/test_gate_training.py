"""The gates' gradient against differences of the loss, and their training against a plain float64 one."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from jaxfs.data.dataset import Dataset
from jaxfs.rankings import gate_training as gates
from jaxfs.rankings.gate_training import Embedding, train_gates
from jaxfs.rankings.gates import gates_and_anova


def embedding(n_rows, n_blocks):
    rng = np.random.default_rng(n_rows)
    labels, feature_of = rng.integers(3, size=n_rows), np.array([0, 1, 2, 3, 1, 1])
    points = (rng.normal(size=(n_rows, 6)) + labels[:, None] * (feature_of == 2)) / 2
    return Embedding(points, feature_of, labels, rng.uniform(0.2, 2, n_rows), np.arange(n_rows) % n_blocks)


def loss(opened, rows):
    points, feature_of, labels, weights, blocks = rows
    asked = slice(gates.QUERIES)
    distances = (points[asked, None] - points[None]) ** 2 @ opened[feature_of]
    votes = np.exp(-distances) * weights * (blocks[asked, None] != blocks)
    right = (votes * (labels[asked, None] == labels)).sum(axis=1) / np.maximum(votes.sum(axis=1), 1e-300)
    return -np.average(np.log(right + 0.1), weights=weights[asked])


def plainly_trained(rows):
    n_rows, rng, start = len(rows.points), np.random.default_rng(0), gates.START / 2
    opened, mean, square, history = np.full(4, start), 0, 0, []
    for step in range(1, gates.STEPS + 1):
        batch = rows.take(rng.choice(n_rows, min(n_rows, gates.KEYS), replace=False))
        rises = [loss(opened + nudge, batch) - loss(opened - nudge, batch) for nudge in 1e-5 * np.eye(4)]
        gradient = np.array(rises) / 2e-5 + gates.PENALTY / np.sqrt(n_rows)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        history.append(opened := np.maximum(opened - gates.RATE * start * move, 0))
    return np.mean(history, axis=0)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("n_rows", "n_blocks"), [(20, 20), (70, 5), (120, 120), (30, 1)])
def test_training_descends_the_loss(n_rows, n_blocks, compiled, monkeypatch):
    monkeypatch.setattr(gates, "KEYS", 80)
    monkeypatch.setattr(gates, "_MAX_HOST_CELLS", 0 if compiled else 10**6)
    rows = embedding(n_rows, n_blocks)
    np.testing.assert_allclose(train_gates(rows), plainly_trained(rows), rtol=1e-3)


def test_the_merits_do_not_depend_on_threads():
    rng = np.random.default_rng(0)
    dataset, merits = Dataset.of(rng.normal(size=(150, 700)), np.arange(150) % 2), []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            merits.append(gates_and_anova(dataset, n_threads))
            assert threadpool_info() == before
    np.testing.assert_array_equal(*merits)
