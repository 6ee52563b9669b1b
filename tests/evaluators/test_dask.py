"""scikit-learn models on a local Dask cluster, through joblib."""

import itertools
import threading

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from sklearn.naive_bayes import GaussianNB

import jaxfs

pytestmark = pytest.mark.slow

N_WORKERS, N_THREADS = 3, 4
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x")
y = X["x0"] + X["x1"] > 0
MASKS = np.unpackbits(np.arange(44, 64, dtype=np.uint8)[:, None], axis=1)[:, 2:]


@pytest.fixture(scope="module")
def client():
    """The workers share this process, so that tests can watch them, but get their work over sockets."""
    place = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=N_THREADS,
            processes=False,
            scheduler_kwargs=scheduler,
            **place,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def before_each_fit(monkeypatch, action):
    fit = GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda *given: (action(), fit(*given))[1])


def test_the_workers_do_the_fits_and_the_result_is_the_same(client, monkeypatch):
    selector, workers = jaxfs.FeatureSelector("forward", GaussianNB(), cv=2, n_jobs=1), set()
    expected = selector.fit(X, y).result_
    before_each_fit(monkeypatch, lambda: workers.add(get_worker().name))  # It raises outside a worker.
    with parallel_config("dask"):
        result = selector.fit(X, y).result_
    pd.testing.assert_frame_equal(result.history, expected.history, check_exact=True)
    assert result.selected == expected.selected
    assert len(workers) > 1


def test_a_few_masks_fill_a_cluster_that_is_larger_than_the_client(client, monkeypatch):
    begun, all_workers_busy = itertools.count(1), threading.Event()

    def wait_for_more_fits_than_the_other_workers_can_hold():
        if next(begun) > (N_WORKERS - 1) * N_THREADS:
            all_workers_busy.set()
        assert all_workers_busy.wait(60)

    before_each_fit(monkeypatch, wait_for_more_fits_than_the_other_workers_can_hold)
    with parallel_config("dask"):
        scores = jaxfs.score_subsets(X, y, MASKS[-N_WORKERS:], GaussianNB(), cv=N_THREADS, n_jobs=1)
    assert scores.min() > 0.9


@pytest.mark.parametrize(("options", "n_sent"), [({}, 2), ({"scatter": [X]}, 1)])
def test_the_table_is_sent_once_a_batch_or_once_in_all(client, monkeypatch, options, n_sent):
    sent, state = [], pd.DataFrame.__getstate__
    monkeypatch.setattr(pd.DataFrame, "__getstate__", lambda frame: sent.append(frame is X) or state(frame))
    with parallel_config("dask", **options):
        for _ in range(2):
            jaxfs.score_subsets(X, y, MASKS, GaussianNB(), cv=2)
    assert sum(sent) == n_sent
