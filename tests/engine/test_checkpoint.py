import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import jaxfs
from jaxfs.cli import main as cli
from jaxfs.engine import checkpoint_file, genetic, provenance
from jaxfs.engine.cache import ScoreCache
from jaxfs.engine.result import to_document

X, y = load_wine(return_X_y=True, as_frame=True)
CHC = jaxfs.CHC(population=10, trials=300)
SELECTORS = {
    "compiled": jaxfs.FeatureSelector(CHC, jaxfs.EDT(backend="xla"), n_runs=2, random_state=0),
    "host": jaxfs.FeatureSelector(CHC, "edt", n_runs=2, random_state=0),
    "default": jaxfs.FeatureSelector(random_state=0),
    "stepwise": jaxfs.FeatureSelector("floating", "naive_bayes", random_state=0),
    "hybrid": jaxfs.FeatureSelector("hybrid", "naive_bayes", random_state=0),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def work(monkeypatch):
    """Counts the compiled generations and the masks really scored, and presses Ctrl-C at ``limit``."""

    class Work:
        done, limit = 0, np.inf

        def add(self, amount):
            self.done += amount
            if self.done >= self.limit:
                self.limit = np.inf
                raise KeyboardInterrupt

    class Counted:
        def __init__(self, objective):
            self.objective = objective

        def score(self, masks, validation):
            counter.add(len(masks))
            return self.objective.score(masks, validation)

    def init(cache, objective):
        inner = getattr(objective, "_objective", None)
        if inner is not None:
            objective._objective = Counted(inner)
            objective._objective.refine = inner.refine
        plain_init(cache, Counted(objective) if inner is None else objective)

    def run(*arguments):
        counter.add(1)
        return plain_run(*arguments[:-1], 2)

    counter, plain_init, plain_run = Work(), ScoreCache.__init__, genetic._run
    monkeypatch.setattr(ScoreCache, "__init__", init)
    monkeypatch.setattr(genetic, "_run", run)
    return counter


def facts(result, *ignored):
    return {name: value for name, value in to_document(result).items() if name not in ("seconds", *ignored)}


def interrupt(work, limit, job):
    work.done, work.limit = 0, limit
    with pytest.raises(KeyboardInterrupt):
        job()
    work.done = 0


def begin(path, selector=SELECTORS["stepwise"], **changes):
    """Leave a checkpoint of an unfinished search."""
    selector = clone(selector).set_params(checkpoint=path, **changes)
    clone(selector).set_params(callbacks=lambda progress: progress.generation > 2).fit(X, y)
    return selector


@pytest.mark.parametrize("name", SELECTORS)
@pytest.mark.slow
def test_a_search_resumes_exactly_without_redoing_its_work(name, path, work):
    expected, whole = facts(clone(SELECTORS[name]).fit(X, y).result_), work.done
    selector = clone(SELECTORS[name]).set_params(checkpoint=path)
    interrupt(work, 0.7 * whole, lambda: selector.fit(X, y))
    assert facts(selector.fit(X, y).result_) == expected
    assert 0 < work.done < 0.7 * whole
    work.done = 0
    assert facts(clone(selector).fit(X, y).result_) == expected
    assert not work.done


@pytest.mark.parametrize("backends", [("xla", "cpu"), ("cpu", "xla")])
@pytest.mark.slow
def test_another_device_resumes_with_a_notice(backends, path, work, monkeypatch):
    def move_to(backend):
        monkeypatch.setattr(jaxfs.Evaluator, "uses_accelerator", lambda *_: backend == "xla")
        monkeypatch.setattr(provenance, "device_name", lambda: backend)

    move_to("cpu")
    expected, whole = clone(SELECTORS["host"]).fit(X, y).result_, work.done
    selector = clone(SELECTORS["host"]).set_params(checkpoint=path)
    move_to(backends[0])
    interrupt(work, 8 if backends[0] == "xla" else whole // 2, lambda: selector.fit(X, y))
    move_to(backends[1])
    result = selector.fit(X, y).result_
    assert result.notices[0].startswith(f"Begun on {backends[0]}")
    pd.testing.assert_frame_equal(result.history, expected.history)
    assert whole / 20 < work.done < 0.8 * whole


def test_callbacks_see_the_whole_of_a_resumed_run(path):
    selector, generations = begin(path, SELECTORS["compiled"]), []
    result = selector.set_params(callbacks=lambda now: generations.append(now.generation)).fit(X, y).result_
    assert generations == list(range(1, result.runs["generations"].max() + 1))


def test_an_unseeded_run_adopts_the_checkpoints_seed(path):
    assert begin(path, random_state=123).set_params(random_state=None).fit(X, y).result_.seed == 123


@pytest.mark.parametrize(
    ("changes", "table", "named"),
    [
        ({}, X.assign(hue=X["hue"] + 1e-9), "data"),
        ({"random_state": 1}, X, "seed"),
        ({"max_features": 3}, X, "max_features"),
        ({"search": jaxfs.Floating(trials=9)}, X, r"search\.trials"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_left_untouched(path, changes, table, named):
    selector, before = begin(path), path.read_bytes()
    with pytest.raises(ValueError, match=f"differs in its {named}"):
        selector.set_params(**changes).fit(table, y)
    assert path.read_bytes() == before


def test_other_folds_under_the_same_settings_are_refused(path):
    selector = clone(SELECTORS["stepwise"]).set_params(checkpoint=path)
    selector.set_params(cv=StratifiedKFold(3).split(X, y), callbacks=lambda _: True).fit(X, y)
    with pytest.raises(ValueError, match="differs in its folds"):
        selector.set_params(cv=StratifiedKFold(4).split(X, y)).fit(X, y)


def test_damage_anywhere_is_refused_or_harmless(path):
    selector, whole = begin(path), path.read_bytes()
    contents = lambda file: (file.notes, provenance.plain({key: get() for key, get in file.sources.items()}))  # noqa: E731
    expected, n_refused = contents(checkpoint_file.CheckpointFile(path)), 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            assert contents(checkpoint_file.CheckpointFile(path)) == expected
        except ValueError:
            n_refused += 1
    assert n_refused > len(whole) / 14
    for content in b"", whole[:-40], b"a,b\n1,2\n":
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            selector.fit(X, y)
        assert path.read_bytes() == content


def test_a_newer_checkpoint_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("checkpoint.json", '{"kind": "jaxfs checkpoint", "format": 2}')
    with pytest.raises(ValueError, match="Upgrade"):
        begin(path)


def test_an_unwritable_path_or_a_bad_option_fails_first_and_leaves_nothing(tmp_path, path, work):
    for unwritable in tmp_path, tmp_path / "absent" / "file":
        with pytest.raises(OSError, match="Cannot write"):
            begin(unwritable)
    with pytest.raises(ValueError, match="cv"):
        begin(path, cv=1)
    assert not work.done
    assert not list(tmp_path.iterdir())


def test_clones_cannot_share_a_checkpoint_in_turn_or_at_once(path):
    selector = clone(SELECTORS["stepwise"]).set_params(checkpoint=path)
    grid = GridSearchCV(make_pipeline(selector, GaussianNB()), {}, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="another run"):
        grid.fit(X, y)
    path.unlink()
    rival = clone(selector).set_params(max_features=2)
    with pytest.raises(ValueError, match="Another run has written"):
        selector.set_params(callbacks=lambda _: bool(rival.fit(X, y))).fit(X, y)
    assert clone(rival).fit(X, y).result_.seconds == rival.result_.seconds


@pytest.mark.parametrize("name", ["compiled", "stepwise"])
@pytest.mark.slow
def test_an_assessment_resumes_exactly(name, path, work):
    selector = clone(SELECTORS[name]).set_params(n_runs=1)
    expected, whole = jaxfs.assess(selector, X, y, cv=2, random_state=5), work.done
    interrupt(work, 0.8 * whole, lambda: jaxfs.assess(selector, X, y, cv=2, random_state=5, checkpoint=path))
    report = jaxfs.assess(selector, X, y, cv=2, random_state=None, checkpoint=path)
    pd.testing.assert_frame_equal(report.folds, expected.folds, check_exact=True)
    assert (report.masks == expected.masks).all()
    assert 0 < work.done < 0.45 * whole
    with pytest.raises(ValueError, match="differs in its model"):
        jaxfs.assess(selector, X, y, cv=2, random_state=5, model="c45", checkpoint=path)


def test_a_comparison_keeps_any_selectors_folds(path, monkeypatch):
    methods = {"two": SelectKBest(k=2), "five": SelectKBest(k=5)}
    expected = jaxfs.compare(methods, X, y, checkpoint=path)
    monkeypatch.setattr(SelectKBest, "fit", lambda *_: pytest.fail("It selected again."))
    pd.testing.assert_frame_equal(jaxfs.compare(methods, X, y, checkpoint=path), expected)


# Writes at every step, so that kills land inside writes too. Each fork is a new run that needs no imports.
_VICTIMS = """
import os, sys
import jaxfs.analysis.nested
from jaxfs.cli.main import main
from jaxfs.engine import checkpoint_file
checkpoint_file._MIN_PAUSE = checkpoint_file._PAUSE_PER_WRITE = 0
for _ in sys.stdin:
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        status = main(sys.argv[1:])
        sys.stdout.flush()
        os._exit(status)
    print("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks after importing JAX")
@pytest.mark.slow
def test_a_command_killed_at_random_moments_gives_the_uninterrupted_result(tmp_path, path, capsys):
    def stamp():
        return path.stat().st_mtime_ns if path.exists() else None

    X.assign(wine=y).to_csv(tmp_path / "wine.csv", index=False)
    command = ["select", str(tmp_path / "wine.csv"), "--target=wine", "--json", "--folds=2", "--trade-off"]
    command += ["--search=chc", "--evaluator=naive_bayes", "--trials=600", "--set=search.population=10"]
    with subprocess.Popen(
        [sys.executable, "-c", _VICTIMS, *command, f"--checkpoint={path}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ
        | {
            "XDG_CACHE_HOME": str(tmp_path),
            "JAX_PLATFORMS": "cpu",
            "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        },
    ) as victims:
        rng = np.random.default_rng(0)
        for _ in range(4):
            print(file=victims.stdin, flush=True)
            seen, child, deadline = stamp(), int(victims.stdout.readline()), time.monotonic() + 120
            for _ in range(rng.integers(5, 40)):
                while stamp() == seen and time.monotonic() < deadline:
                    time.sleep(0.0005)
                seen = stamp()
            time.sleep(rng.uniform(0, 0.003))
            os.kill(child, signal.SIGKILL)
            assert victims.stdout.readline() == f"ended {-signal.SIGKILL}\n"
        _, output, ending = victims.communicate("\n")[0].splitlines()
    assert ending == "ended 0"
    resumed = json.loads(output)
    assert cli.main([*command, f"--seed={resumed['seed']}"]) == 0
    assert resumed == json.loads(capsys.readouterr().out)
    assert resumed["assessment"]
