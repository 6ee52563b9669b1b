"""Files that an earlier jaxfs wrote must go on opening and resuming. Never write ``format_1/`` again.

Commit ac3e769 wrote it from the jobs below: each checkpoint by a Ctrl-C part of the way, and each result by
an uninterrupted run.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import jaxfs
from jaxfs.engine.result import to_document
from jaxfs.evaluators.wrapper import WrapperObjective

FOLDER = Path(__file__).with_name("format_1")

# The table is computed, since NumPy does not promise to keep its random streams.
X = pd.DataFrame((np.arange(1, 61)[:, None] ** 2 * np.arange(3, 51, 4) ** 3) % 101 % 10).add_prefix("x")
y = (X.x1 + X.x4 + X.x7 > 13).map({True: "high", False: "low"})
SEARCH = jaxfs.CHC(population=8, trials=60)
SELECTORS = {
    "host": jaxfs.FeatureSelector(SEARCH, "naive_bayes", cv=3, random_state=0),
    "compiled": jaxfs.FeatureSelector(SEARCH, jaxfs.EDT(scale="none", backend="xla"), random_state=0),
}


def assess(selector, checkpoint=None):
    return jaxfs.assess(selector, X, y, cv=3, n_random=2, checkpoint=checkpoint)


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path)


@pytest.fixture
def scored(monkeypatch):
    """The size of each batch that is really scored on the host."""
    sizes, score = [], WrapperObjective.score

    def counted(objective, masks, *rest):
        sizes.append(len(masks))
        return score(objective, masks, *rest)

    monkeypatch.setattr(WrapperObjective, "score", counted)
    return sizes


def assert_is_the_stored_result(result, name):
    stored, document = json.loads((FOLDER / f"{name}.json").read_text()), to_document(result)
    for key in "selected", "score", "seed", "fingerprint", "runs", "history":
        assert document[key] == stored[key]


@pytest.mark.parametrize("name", SELECTORS)
def test_a_result_opens_whole(name, tmp_path):
    result, stored = jaxfs.load_result(FOLDER / f"{name}.json"), (FOLDER / f"{name}.json").read_text()
    result.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()).items() >= json.loads(stored).items()
    assert result.trade_off.query("selected")["features"].tolist() == [result.selected]
    assert result.history["score"].iloc[-1] == result.score


def test_a_host_search_resumes(copy, scored):
    selector = clone(SELECTORS["host"])
    selector.fit(X, y)
    whole = sum(scored)
    assert_is_the_stored_result(selector.set_params(checkpoint=copy("host")).fit(X, y).result_, "host")
    assert 0 < sum(scored) - whole < 0.7 * whole


@pytest.mark.slow
def test_a_compiled_search_resumes(copy):
    # A replayed generation has no population, so its shares are those of its best subset.
    replayed = []
    selector = clone(SELECTORS["compiled"]).set_params(
        checkpoint=copy("compiled"), callbacks=lambda now: replayed.append((now.shares == now.support).all())
    )
    assert_is_the_stored_result(selector.fit(X, y).result_, "compiled")
    assert replayed[:6] == [True] * 5 + [False]


def test_an_assessment_resumes(copy, scored):
    assess(SELECTORS["host"])
    whole = sum(scored)
    report = assess(SELECTORS["host"], copy("assessment"))
    stored = json.loads((FOLDER / "assessment.json").read_text())
    assert [np.flatnonzero(mask).tolist() for mask in report.masks] == stored["features"]
    assert report.folds.to_dict("list") == stored["folds"]
    assert 0 < sum(scored) - whole < 0.6 * whole  # One fold and part of the next were already done.
