"""Checkpoints and seeded answers of the release at c393480, in the details that moving code could change.

``write_details.py`` made ``c393480_details/`` with scikit-learn 1.10. Never write that folder again.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

from jaxfs.engine.genetic import CompiledStepper
from jaxfs.selection.running import Objectives
from tests.released.jobs import DETAILED_JOBS
from tests.released.test_released import assert_same_answer

FOLDER = Path(__file__).with_name("c393480_details")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.fixture
def trials(monkeypatch):
    """Gathers how many subsets were scored on the host, and how many generations were run on the device."""
    counts, bind, advance = [], Objectives.bind, CompiledStepper.advance

    def counted_bind(stage):
        objectives = bind(stage)
        for objective in filter(None, objectives):
            objective.score = partial(counted_score, objective.score)
        return objectives

    def counted_score(score, masks, validation=0):
        counts.append(len(masks))
        return score(masks, validation)

    def counted_advance(self, max_steps):
        standing, trace = advance(self, max_steps)
        counts.append(len(trace.loss))
        return standing, trace

    monkeypatch.setattr(Objectives, "bind", counted_bind)
    monkeypatch.setattr(CompiledStepper, "advance", counted_advance)
    return counts


@pytest.mark.parametrize("name", DETAILED_JOBS)
@pytest.mark.slow
def test_a_job_gives_the_same_answer_and_reuses_the_stored_work(name, trials, tmp_path):
    work = []
    for state in None, "unfinished", "finished":
        checkpoint = state and shutil.copy(FOLDER / f"{name}.{state}", tmp_path)
        answer, notices = DETAILED_JOBS[name][0](checkpoint)
        assert_same_answer(answer, ANSWERS[name])
        assert not any("again" in notice for notice in notices)
        work.append(sum(trials))
        trials.clear()
    assert work[0] > work[1] > work[2] == 0
