import json
import signal

import jax
import numpy as np
import pandas as pd
import pytest

from jaxfs.cli.main import main
from jaxfs.evaluators.wrapper import WrapperObjective
from tests.loopback import free_port, run_processes

# The command, in a process that counts the masks it scores and is killed once they pass a limit.
COUNTING = """
import os, signal, sys
from jaxfs.cli.main import main
from jaxfs.evaluators.wrapper import WrapperObjective

def counting(self, masks, validation=0, score=WrapperObjective.score):
    counts.append(len(masks))
    if sum(counts) > float(os.environ["LIMIT"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return score(self, masks, validation)

counts, WrapperObjective.score = [], counting
status = main(sys.argv[1:])
with open(os.environ["COUNT"], "w") as file:
    file.write(str(sum(counts)))
sys.exit(status)
"""


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_ENABLE_PREEMPTION_SERVICE", "false")
    monkeypatch.delenv("JAXFS_MEMORY", raising=False)


@pytest.fixture
def joined(monkeypatch):
    """The arguments of each attempt to join a cluster. None is made."""
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda **arguments: calls.append(arguments))
    return calls


@pytest.mark.slow
def test_two_processes_resume_after_a_kill_to_the_one_process_result(tmp_path, capsys, monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 20))).add_prefix("x")
    X.assign(y=X["x0"] + X["x1"] > X["x2"]).to_csv(tmp_path / "table.csv", index=False)
    command = [
        "select",
        str(tmp_path / "table.csv"),
        "--target",
        "y",
        "--seed",
        "0",
        "--folds",
        "2",
        "--json",
    ]
    command += ["--search", "backward", "--evaluator", "naive_bayes", "--set", "search.size=3"]
    counts, score = [], WrapperObjective.score
    monkeypatch.setattr(
        WrapperObjective, "score", lambda *given: counts.append(len(given[1])) or score(*given)
    )
    assert main(command) == 0
    alone = json.loads(capsys.readouterr().out)

    def run(*limits):
        port = free_port()
        cluster = ["--distributed", "--coordinator", f"127.0.0.1:{port}", "--processes", 2, "--process-id"]
        files = ["--checkpoint", "kept", "--out", "found"]
        arguments = [["-c", COUNTING, *command, *files, *cluster, index] for index in range(2)]
        variables = [
            {"LIMIT": str(limit), "COUNT": f"../count{index}", "JAX_NUM_CPU_DEVICES": "2"}
            for index, limit in enumerate(limits)
        ]
        return run_processes(tmp_path, port, arguments, variables)

    survivor, victim = run("inf", 70)
    assert (survivor.returncode, victim.returncode) == (3, -signal.SIGKILL)
    assert "jaxfs: Another process has died" in survivor.stderr

    first, second = run("inf", "inf")
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert (
        json.loads(first.stdout) == alone == json.loads((tmp_path / "host0/found/summary.json").read_text())
    )
    assert not second.stdout
    assert "Selecting again" in first.stderr
    assert "Selecting again" not in second.stderr
    assert not list((tmp_path / "host1").iterdir())
    shares = [int((tmp_path / f"count{index}").read_text()) for index in range(2)]
    assert min(shares) > sum(counts) / 4
    assert sum(shares) < sum(counts) - 100


def test_jax_finds_the_cluster_unless_one_is_given(joined):
    assert main(["info"]) == main(["info", "--distributed"]) == 0
    assert main(["info", "--coordinator", "127.0.0.1:8476", "--processes", "4", "--process-id", "0"]) == 0
    given = {"coordinator_address": "127.0.0.1:8476", "num_processes": 4, "process_id": 0}
    assert joined == [{}, given | {"cluster_detection_method": "deactivate"}]


def test_finding_no_cluster_names_the_way_out(monkeypatch, capsys):
    def find_none():
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", find_none)
    assert main(["demo", "--distributed"]) == 2
    assert "give --coordinator, --processes and --process-id" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--coordinator 127.0.0.1:8476", "go together"),
        ("--distributed --processes 2", "go together"),
        ("--coordinator 127.0.0.1 --processes 2 --process-id 0", "must be HOST:PORT"),
        ("--coordinator 127.0.0.1:99999 --processes 2 --process-id 0", "must be HOST:PORT"),
        (
            "--coordinator 127.0.0.1:8476 --processes 2 --process-id 2",
            "--process-id must be a whole number from 0 to 1",
        ),
        ("--memory lots", "must be a size of at least 1MB"),
    ],
)
def test_bad_resources_are_refused_before_joining(options, words, joined, capsys):
    assert main(["demo", *options.split()]) == 2
    assert words in capsys.readouterr().err
    assert not joined


def test_info_shows_the_budget_that_a_command_runs_under(capsys):
    assert main(["info", "--json", "--memory", "250MB"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["host_budget"], facts["device_budget"], facts["processes"]) == (250e6, 250e6, 1)
    assert main(["info", "--memory", "2GB"]) == 0
    assert "host budget    2,000 MB" in capsys.readouterr().out
