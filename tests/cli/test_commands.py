import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs.cli import main as cli

QUICK = ["--search=chc", "--evaluator=edt", "--trials=100", "--seed=0"]


@pytest.fixture
def cells(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.normal(size=(90, 3)).round(3), columns=["noise", "[red]\x1b[2Jsize", "more noise"]
    )
    table["ill"] = np.where(table.iloc[:, 1] > 0, "yes", "no")
    table["patient"] = [f"p{row // 3}" for row in range(90)]
    table.to_csv(tmp_path / "cells.csv", index=False)
    return str(tmp_path / "cells.csv")


def test_select_prints_one_json_object_that_equals_the_librarys_result(cells, capsys):
    assert (
        cli.main(
            [
                "select",
                cells,
                "--target=ill",
                "--groups=patient",
                "--json",
                "--set=evaluator.scale=none",
                *QUICK,
            ]
        )
        == 0
    )
    out, err = capsys.readouterr()
    X, y = jaxfs.read_table(cells, "ill", keep=True)
    selector = jaxfs.FeatureSelector(jaxfs.CHC(trials=100), jaxfs.EDT(scale="none"), random_state=0)
    result = selector.fit(X.drop(columns="patient"), y, X["patient"]).result_
    expected = {
        "selected": [X.columns[1]],
        "score": result.score,
        "n_rows": 90,
        "n_features": 3,
        "trials": 100,
    }
    assert json.loads(out).items() >= expected.items()
    assert "90 rows" in err


@pytest.mark.parametrize("command", [["select", *QUICK], ["rank"]])
def test_column_names_stay_text(command, cells, capsys):
    assert cli.main([*command, cells, "--target=ill"]) == 0
    out = capsys.readouterr().out
    assert "[red]" in out
    assert "\x1b" not in out


def test_rank_puts_the_best_first(cells, capsys):
    cli.main(["rank", cells, "--target=ill", "--measure=t_test", "--json"])
    X, y = jaxfs.read_table(cells, "ill")
    scores = jaxfs.score_features(X, y, "t_test")
    assert list(json.loads(capsys.readouterr().out)["scores"].items()) == [
        (X.columns[i], scores[i]) for i in np.argsort(-scores)
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target=il"], "Did you mean 'ill'"),
        (["--target=noise", "--evaluator=c45"], "C45 needs classes"),
        (["--target=ill", "--evaluator=Ridge"], "Ridge needs numbers"),
        (["--target=ill", "--groups=ill"], "cannot also serve as the groups"),
        (["--target=ill", "--search=chx"], "Did you mean 'chc'"),
        (["--target=ill", "--search=chc", "--set=search.populaton=3"], "Did you mean 'search.population'"),
        (["--target=ill", "--trials=0"], "trials must be"),
        (["--target=ill", "--colour"], "--colour"),
        ([], "target"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(arguments, message, cells, capsys):
    assert cli.main(["select", cells, *arguments]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert message in err.splitlines()[-1]


def test_a_missing_file(tmp_path, capsys):
    assert cli.main(["select", str(tmp_path / "absent.csv")]) == 2
    assert "absent.csv" in capsys.readouterr().err


def test_ctrl_c_prints_the_best_so_far(cells, capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxfs.engine.progress.ProgressBar.update", interrupt)
    assert cli.main(["select", cells, "--target=ill", "--json", *QUICK]) == 130
    result = json.loads(capsys.readouterr().out)
    assert (result["interrupted"], result["trials"]) == (True, 50)


@pytest.mark.slow
def test_demo_and_info(capsys):
    assert cli.main(["demo", "--json", "--trials=100"]) == 0
    demo = json.loads(capsys.readouterr().out)
    assert demo["score"] > 0.9
    assert 0 < len(demo["selected"]) < demo["n_features"] == 30
    assert cli.main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["backend"] in ("cpu", "xla", "hopper")


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "jaxfs.cli.main", "select", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--target" in run.stdout
    assert not {"jax", "numpy", "pandas"} & {line.split("|")[-1].strip() for line in run.stderr.splitlines()}


def test_an_ambiguous_file_names_the_flag_that_resolves_it(tmp_path, capsys):
    rows = [f"{'refused' if row == 5 else row / 2},{row % 2}" for row in range(40)]
    (tmp_path / "ages.csv").write_text("\n".join(["age,class", *rows]))
    assert cli.main(["rank", str(tmp_path / "ages.csv")]) == 2
    assert "--missing 'refused' or --nominal 'age'." in capsys.readouterr().err
    assert cli.main(["rank", str(tmp_path / "ages.csv"), "--missing=refused"]) == 0


def test_a_reader_that_leaves_early_costs_no_files(cells, tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", buffering=1) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", pipe)
        assert cli.main(["select", cells, "--target=ill", "--no-assess", f"--out={tmp_path}", *QUICK]) == 0
    assert jaxfs.load_result(tmp_path / "result.json").selected == ["[red]\x1b[2Jsize"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["cells.csv", "--taget", "ill"], "(did you mean --target?). See 'jaxfs select --help'."),
        (["cels.csv"], "There is no file cels.csv. Did you mean cells.csv?"),
        (["."], "is a folder"),
        (["cells.csv", "--checkpoint=cells.csv"], "is an input. Name a new file."),
    ],
)
def test_typing_mistakes_get_advice(arguments, advice, cells, monkeypatch, capsys):
    monkeypatch.chdir(Path(cells).parent)
    assert cli.main(["select", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line


@pytest.mark.parametrize("tab", ["tab", r"\t"])
def test_a_tab_can_be_typed_and_a_name_can_start_with_a_tilde(tab, cells, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.read_csv(cells).to_csv(tmp_path / "~cells.tsv", sep="\t", index=False)
    assert cli.main(["rank", "~cells.tsv", "--target=ill", "--separator", tab, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["n_features"] == 4


@pytest.mark.parametrize(
    "command", [["select", "--no-assess"], ["assess"], ["compare"]], ids=lambda command: command[0]
)
def test_a_report_tells_what_reading_left_out(command, cells, tmp_path, capsys):
    table = pd.read_csv(cells).drop(columns="patient")
    table.loc[:9, "ill"] = None
    table.to_csv(cells, index=False)
    method = "--search=forward", "--evaluator=naive_bayes", "--folds=2"
    assert cli.main([*command, cells, "--target=ill", "--json", f"--out={tmp_path}", *method]) == 0
    out, err = capsys.readouterr()
    dropped = "Dropped 10 of 90 rows"
    assert json.loads(out)["notices"][0].startswith(dropped)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count(dropped) == err.count(dropped) == 1


def test_a_scikit_learn_evaluator_by_name_and_the_reading_that_the_result_records(cells, tmp_path):
    options = ["--search=forward", "--evaluator=GaussianNB", "--jobs=1", "--no-assess", "--no-progress"]
    assert (
        cli.main(["select", cells, "--target=ill", "--missing=-999", f"--out={tmp_path / 'out'}", *options])
        == 0
    )
    result = jaxfs.load_result(tmp_path / "out" / "result.json")
    assert any(name.endswith("size") for name in result.selected)
    assert (
        result.provenance.reading.items()
        >= {"file": "cells.csv", "target": "ill", "missing": ["-999"]}.items()
    )
