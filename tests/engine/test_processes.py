"""The library in two real processes, which find each other as they would under Slurm."""

import json
import random

import jax
import pytest

import jaxfs
from jaxfs.engine.processes import collective, count_processes, is_first_process
from tests.engine import process_scenarios as scenarios
from tests.loopback import free_port, run_processes

pytestmark = pytest.mark.slow

SLURM_PORTS = range(2**16 - 2**12, 2**16)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    # JAX derives the port from the job's number. A random one keeps two test runs on one machine apart.
    folder = tmp_path_factory.mktemp("processes")
    port = free_port(random.SystemRandom().sample(SLURM_PORTS, 100))
    slurm = {
        "SLURM_JOB_ID": str(SLURM_PORTS.index(port)),
        "SLURM_STEP_NODELIST": "127.0.0.1",
        "SLURM_NTASKS": "2",
        "SLURM_LOCALID": "0",
    }
    variables = [slurm | {"SLURM_PROCID": str(index)} for index in range(2)]
    for process in run_processes(folder, port, [[scenarios.__file__]] * 2, variables):
        assert process.returncode == 0, process.stderr
    first, second = (json.loads((folder / f"host{index}/outcomes.json").read_text()) for index in range(2))
    return {name: (first[name], second[name]) for name in first}


def on_the_cpu(outcome):
    """The outcome with the CPU as its device, since the two processes run there on any machine."""
    return outcome | {"device": "cpu"} if "device" in outcome else outcome


@pytest.mark.parametrize("scenario", scenarios.ALIKE, ids=lambda scenario: scenario.__name__)
def test_both_processes_get_the_one_process_outcome(outcomes, scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alone = on_the_cpu(scenarios.outcome(scenario, 0))
    assert "error" not in alone
    assert outcomes[scenario.__name__] == (alone, alone)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("other_data", "ValueError: Process 1 differs from process 0 in its data."),
        ("other_options", "in its search.trials."),
        ("other_seed", "in its seed."),
        ("other_folds", "in its folds"),
        ("other_masks", "in its masks."),
        ("other_data_to_assess", "in its data."),
        ("other_call", "out of step"),
        ("bad_table_on_the_second", "has 60 values, but X has 59 rows"),
        ("failure_on_the_second", "ZeroDivisionError: division by zero"),
        ("unwritable_checkpoint", "Cannot write absent/search"),
    ],
)
def test_a_mistake_is_named_on_both_processes(outcomes, name, words):
    for outcome in outcomes[name]:
        assert words in outcome["error"]


def test_another_processes_error_says_whose_it_is(outcomes):
    assert outcomes["failure_on_the_second"][0]["error"].startswith("RuntimeError: Process 1 failed.")
    assert outcomes["bad_table_on_the_second"][0]["error"].startswith("ValueError: Process 1 failed.")


def test_each_process_scores_only_its_share(outcomes):
    assert outcomes["shares"] == ([501], [500])


def test_a_drawn_seed_is_shared_and_repeats_the_result(outcomes):
    first, second = outcomes["unseeded"]
    assert (
        first
        == second
        == on_the_cpu(scenarios.fit(jaxfs.RandomSearch(trials=20), random_state=first["seed"]))
    )


def test_only_the_first_process_has_files_and_both_resume_from_them(outcomes):
    assert outcomes["files"] == ([True, ["assessment", "saved.json", "search"]], [True, []])


@pytest.mark.parametrize("name", ["ctrl_c", "ctrl_c_on_both"])
def test_ctrl_c_leaves_both_with_the_best_subset_so_far(outcomes, name):
    first, second = outcomes[name]
    assert first == second
    result, handler_is_restored = first
    assert result["runs"]["stop"] == ["interrupted"]
    assert len(result["selected"]) == 2
    assert handler_is_restored


def test_a_process_can_work_alone(outcomes):
    for index, outcome in enumerate(outcomes["each_alone"]):
        assert outcome == [on_the_cpu(scenarios.fit(max_features=1 + index))] * 2


def test_one_process_asks_nothing_of_a_back_end(monkeypatch):
    for name in "devices", "process_count", "process_index":
        monkeypatch.delattr(jax, name)
    with collective("job"):
        assert (count_processes(), is_first_process()) == (1, True)
