import os
import signal
import sys
import threading
import time
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline

from jaxfs import CHC, EDT, GENESIS, EDTClassifier, FeatureSelector, PerRun, score_subsets
from jaxfs.engine import cache, progress

X, y = load_wine(return_X_y=True)
SPLITS = [[split] for split in ShuffleSplit(3, test_size=0.4, random_state=0).split(X)]


def selector(search=None, backend="cpu", **options):
    options = {"random_state": 0, "scoring": "accuracy"} | options
    return FeatureSelector(search or CHC(trials=400), EDT(backend=backend), **options)


def fit(*arguments, **options):
    return selector(*arguments, **options).fit(X, y).result_


@pytest.mark.parametrize("search", [CHC(trials=400), GENESIS(trials=400)], ids=repr)
@pytest.mark.slow
def test_back_ends_agree_and_a_run_does_not_depend_on_those_beside_it(search):
    three = fit(search, cv=PerRun(SPLITS), n_runs=3)
    on_xla = fit(search, "xla", cv=PerRun(SPLITS), n_runs=3)
    assert (three.backend, on_xla.backend) == ("cpu", "xla")
    pd.testing.assert_frame_equal(on_xla.history, three.history)
    np.testing.assert_array_equal(on_xla.masks, three.masks)
    pd.testing.assert_frame_equal(fit(search, cv=SPLITS[0]).history, three.history.query("run == 0"))
    for mask, split, score in zip(three.masks, SPLITS, three.runs["score"], strict=True):
        assert score_subsets(X, y, mask, "edt", split) == pytest.approx(score, abs=1e-7)
    assert three.score == three.runs["score"].max()


@pytest.mark.slow
def test_runs_that_share_folds_differ_by_their_keys_alone():
    result = fit(cv=3, n_runs=3)
    assert len({tuple(history["trials"]) for _, history in result.history.groupby("run")}) == 3
    pd.testing.assert_frame_equal(fit(backend="xla", cv=3, n_runs=3).history, result.history)


def test_history_has_each_generation_once_and_never_worsens():
    result = fit()
    history = result.history
    assert history["generation"].tolist() == list(range(1, len(history) + 1))
    assert history["score"].is_monotonic_increasing
    assert history.iloc[[0, -1]]["trials"].tolist() == [50, 400]
    assert history.iloc[-1][["score", "size"]].tolist() == [result.score, len(result.selected)]


def test_threads_and_the_cache_change_nothing(monkeypatch):
    expected = fit(n_jobs=3).history
    monkeypatch.setattr(cache, "how_many_fit", lambda *_: 0)
    pd.testing.assert_frame_equal(fit(n_jobs=1).history, expected)


def test_an_unseeded_result_names_the_seed_that_repeats_it():
    unseeded = fit(random_state=None)
    pd.testing.assert_frame_equal(fit(random_state=unseeded.seed).history, unseeded.history)


@pytest.mark.parametrize("backend", ["cpu", "xla"])
def test_callbacks_see_every_generation_and_can_stop(backend):
    seen = []
    result = fit(
        None, backend, cv=PerRun(SPLITS), n_runs=3, callbacks=[lambda now: now.generation == 4, seen.append]
    )
    assert [each.generation for each in seen] == [1, 2, 3, 4]
    assert (seen[-1].trials, seen[-1].score) == (result.trials, result.score)
    assert set(result.runs["stop"]) == {"callback"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_the_best_so_far(request):
    # A shell's background jobs start with the signal ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    begun = threading.Event()
    endless = selector(CHC(trials=10**6), callbacks=lambda _: begun.set())
    threading.Thread(
        target=lambda: (begun.wait(), time.sleep(0.1), os.kill(os.getpid(), signal.SIGINT)), daemon=True
    ).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, y)
    assert endless.result_.interrupted
    assert score_subsets(X, y, endless.support_, cv="loo") == pytest.approx(endless.result_.score, abs=1e-7)
    assert endless.transform(X).shape == (len(X), endless.support_.sum())


def test_ctrl_c_stops_an_enclosing_grid_search():
    calls = []

    def interrupt(now):
        calls.append(now)
        raise KeyboardInterrupt

    pipeline = make_pipeline(selector(callbacks=interrupt), EDTClassifier())
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(pipeline, {"featureselector__max_features": [3, 4]}).fit(X, y)
    assert len(calls) == 1


@pytest.mark.parametrize("where", ["terminal", "notebook", "pipe"])
@pytest.mark.slow
def test_the_bar_shows_the_best_score_and_time_left_to_people_only(where, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: where == "terminal")
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    fit(CHC(trials=150), callbacks=lambda _: time.sleep(0.11))
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err for part in ("/150 [", "<00:0", "best 0.9")) if where != "pipe" else not err


def test_a_second_fit_of_the_same_shape_compiles_nothing(caplog):
    fit(None, "xla", cv=3, n_runs=3)
    with jax.log_compiles():
        selector(CHC(trials=300), "xla", cv=3, n_runs=3, random_state=5).fit(X[:, ::-1], y)
    assert not [record for record in caplog.records if "Compiling" in record.message]
