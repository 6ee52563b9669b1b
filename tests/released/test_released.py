"""What users stored with the release at c393480 must go on opening. Never write ``c393480/`` again.

``write.py`` made the folder on Colab's versions, so that the pickles load on those and on later ones. Colab's
scikit-learn does not stratify grouped folds: its checkpoint is ``assess_groups.unstratified``, and the other two
of that job come from scikit-learn 1.10.
"""

import json
import pickle
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import sklearn
from sklearn.base import clone

import jaxfs
from jaxfs.engine.result import to_document
from tests.released import jobs
from tests.test_docs import examples_in

FOLDER = Path(__file__).with_name("c393480")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
SELECTORS = jobs.SEARCHES | jobs.DEFAULTS


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_same_answer(answer, expected):
    assert answer["selected"] == expected["selected"]
    assert answer["scores"] == pytest.approx(expected["scores"])


class WithoutTrees(pickle.Unpickler):
    """The pickle also holds a fitted ``C45Classifier``, which the changelog says to fit again."""

    def find_class(self, module, name):
        return (
            type(name, (), {"__new__": lambda *_: None})
            if "kernels.c45" in module
            else super().find_class(module, name)
        )


@pytest.fixture(scope="module")
def fitted():
    with (FOLDER / "fitted.pickle").open("rb") as file:
        return WithoutTrees(file).load()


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
@pytest.mark.parametrize("name", sorted(set(jobs.CLASSIFIERS) - {"C45Classifier"}))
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
    if name == "compare" and sklearn.__version__ != "1.6.1":
        pytest.skip("a scikit-learn model's options are part of a run, and differ between versions")
    answer, notices = jobs.SOUND_JOBS[name][0](checkpoint := copy(f"{name}.{state}"))
    assert_same_answer(answer, ANSWERS[f"job {name}"])
    assert not any("again" in notice for notice in notices)
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_a_commands_checkpoint_resumes(copy, tmp_path, capsys):
    assert jobs.select_command(tmp_path, copy("command.finished")) == 0
    printed = json.loads(capsys.readouterr().out)
    for key in "selected", "score", "held_out_score", "baseline_score", "trials":
        assert printed[key] == ANSWERS["command"][key]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *((name, f"{name}.unfinished") for name in jobs.FLAWED_JOBS),
        ("assess_groups", "assess_groups.unstratified"),
    ],
)
def test_a_flawed_checkpoint_is_kept_and_its_search_starts_again(name, file, copy, tmp_path):
    job = (jobs.FLAWED_JOBS | jobs.SOUND_JOBS)[name][0]
    answer, notices = job(checkpoint := copy(file))
    # A checkpoint that the released default began is finished for neighbours, even if it starts again.
    fresh = jobs.COPIED_FOR_NEIGHBOURS if name == "default_copied" else job
    assert_same_answer(answer, fresh(None)[0])
    assert any(f"started again, and the old file is kept as {file}.old" in notice for notice in notices)
    assert_same_answer(job(checkpoint)[0], answer)
    assert sorted(path.name for path in tmp_path.iterdir()) == [file, f"{file}.old"]
    assert (tmp_path / f"{file}.old").read_bytes() == (FOLDER / file).read_bytes()


@pytest.mark.parametrize("name", ["forward_numbered", "default_copied"])
def test_a_finished_fit_gives_its_stored_result(name, copy):
    assert_same_answer(jobs.FLAWED_JOBS[name][0](copy(f"{name}.finished"))[0], ANSWERS[f"job {name}"])


@pytest.mark.parametrize(
    ("table", "options", "difference"),
    [(jobs.X, {"keep": ["m0"]}, "keep"), (jobs.X, {"screen": False}, "screen"), (jobs.NUMBERS, {}, "data")],
)
def test_another_runs_checkpoint_is_still_refused(table, options, difference, copy):
    checkpoint = copy("forward.finished")
    with pytest.raises(ValueError, match=f"differs in its {difference}"):
        jobs.selector("forward", "naive_bayes", checkpoint=checkpoint, **options).fit(table, jobs.y)
    assert checkpoint.read_bytes() == (FOLDER / "forward.finished").read_bytes()


@pytest.mark.parametrize(("name", "examples"), json.loads((FOLDER / "manual.json").read_text()).items())
@pytest.mark.slow
def test_the_releases_examples_still_run(name, examples, run_examples):
    """Those that the manual still holds, word for word and in order, are run by its own test."""
    page = next(Path(__file__).parents[2].glob(name if name == "README.md" else f"docs/{name}"), None)
    if page is None or examples_in(page)[: len(examples)] != examples:
        with jax.numpy_rank_promotion("allow"):  # JAX's default, which the test suite changes
            run_examples(examples)
