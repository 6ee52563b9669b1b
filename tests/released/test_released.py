"""What users stored with the release at c393480 must go on opening. Never write ``c393480/`` again.

``write.py`` made the folder on Colab's versions, so that the pickles load on those and on later ones. Colab's
scikit-learn does not stratify grouped folds: its checkpoint is ``assess_groups.unstratified``, and the other two
of that job come from scikit-learn 1.10.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import jaxfs
from jaxfs.engine.result_file import to_document
from tests.released import jobs

FOLDER = Path(__file__).with_name("c393480")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
SELECTORS = jobs.SEARCHES | jobs.DEFAULTS


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_same_answer(answer, expected):
    assert answer["selected"] == expected["selected"]
    assert answer["scores"] == pytest.approx(expected["scores"])


@pytest.fixture(scope="module")
def fitted():
    return pickle.loads((FOLDER / "fitted.pickle").read_bytes())


@pytest.fixture
def copy(tmp_path):
    return lambda name: Path(shutil.copy(FOLDER / name, tmp_path))


@pytest.mark.parametrize("name", SELECTORS)
def test_a_result_opens_whole(name):
    assert to_document(jaxfs.load_result(FOLDER / f"{name}.json")).items() >= stored(name).items()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", SELECTORS)
def test_a_pickled_selector_opens_whole(name, fitted):
    selector, document = fitted[name], stored(name)
    assert to_document(selector.result_).items() >= document.items()
    assert selector.get_feature_names_out().tolist() == document["selected"]
    assert (selector.transform(jobs.X) == jobs.X[document["selected"]].to_numpy()).all()
    assert clone(selector).get_params(deep=False).keys() == SELECTORS[name].get_params(deep=False).keys()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", jobs.CLASSIFIERS)
def test_a_pickled_classifier_predicts_as_it_did(name, fitted):
    np.testing.assert_allclose(fitted[name].predict_proba(jobs.GRADED[:10]), ANSWERS[name], atol=1e-6)


@pytest.mark.parametrize("name", jobs.SEARCHES)
def test_a_named_search_gives_its_seeded_result(name):
    document, expected = to_document(clone(jobs.SEARCHES[name]).fit(jobs.X, jobs.y).result_), stored(name)
    assert document["score"] == pytest.approx(expected["score"], abs=1e-6)
    assert (document["selected"], document["fingerprint"]) == (expected["selected"], expected["fingerprint"])
    for key in "features", "trials", "generations", "stop":
        assert document["runs"][key] == expected["runs"][key]


@pytest.mark.parametrize("state", ["finished", "unfinished"])
@pytest.mark.parametrize("name", jobs.SOUND_JOBS)
def test_a_sound_checkpoint_resumes(name, state, copy, tmp_path):
    answer, notices = jobs.SOUND_JOBS[name][0](checkpoint := copy(f"{name}.{state}"))
    assert_same_answer(answer, ANSWERS[f"job {name}"])
    assert not any("again" in notice for notice in notices)
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_a_commands_checkpoint_resumes(copy, tmp_path, capsys):
    assert jobs.select_command(tmp_path, copy("command.finished")) == 0
    printed = json.loads(capsys.readouterr().out)
    for key in "selected", "score", "held_out_score", "baseline_score", "trials":
        assert printed[key] == ANSWERS["command"][key]
