"""--out never destroys a file of the user's, and never loses the command's own result."""

import errno
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs.cli import main as cli
from jaxfs.report import folder as report_folder

QUICK = ["--search=forward", "--evaluator=naive_bayes", "--seed=0", "--folds=2", "--model=naive_bayes"]
NAMES = ["report.html", "result.json", "summary.json", "selected.csv", "history.csv"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jaxfs.report.page._body", lambda findings: ())  # The plots are slow.
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    X.assign(label=X["a"] + X["b"] > 0).to_csv("t.csv", index=False)
    Path("o").mkdir()


def select(*options):
    return cli.main(["select", "t.csv", *QUICK, "--no-assess", "--out=o", *options])


def contents():
    return {path.name: path.read_bytes() for path in Path("o").iterdir() if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("edited", [False, True])
def test_a_users_file_is_refused_before_the_search(name, edited, monkeypatch, capsys):
    if edited:
        assert select() == 0
    with Path("o", name).open("a") as file:
        file.write(" " if edited else '{"mine": 1}')
    before = contents()
    monkeypatch.setattr(jaxfs.FeatureSelector, "fit", lambda *_, **__: pytest.fail("searched"))
    assert select() == 2
    assert f"would replace {name!r} in o," in capsys.readouterr().err
    assert contents() == before


def test_the_library_refuses_too_and_writes_nothing():
    assert select() == 0
    Path("history.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"'history\.csv'"):
        jaxfs.write_report(".", jaxfs.load_result("o/result.json"))
    assert sorted(path.name for path in Path().iterdir()) == ["history.csv", "o", "t.csv"]


def test_commands_take_turns_in_a_folder_beside_files_that_they_do_not_write():
    Path("o/comparison.csv").write_text("mine")
    assert select() == 0
    assert cli.main(["assess", "t.csv", *QUICK, "--out=o"]) == 0
    Path("o/folds.csv").write_text("mine")
    assert select("--max-features=1") == 0
    assert set(contents()) == {*NAMES, "runs.csv", "trade-off.csv", "comparison.csv", "folds.csv"}
    assert contents()["comparison.csv"] == contents()["folds.csv"] == b"mine"
    assert len(jaxfs.load_result("o/result.json").selected) == 1


def test_an_edited_result_stays_protected_after_a_report_that_has_none():
    assert select() == 0
    Path("o/result.json").write_bytes(contents()["result.json"].replace(b"[]", b'["my note"]', 1))
    assert cli.main(["assess", "t.csv", *QUICK, "--out=o"]) == 0
    assert select() == 2


def test_a_page_that_lists_only_its_tables_is_replaced():
    assert select() == 0
    page = Path("o/report.html")
    page.write_bytes(re.sub(rb"<!-- \w+\.(json|html) .*\n", b"", page.read_bytes()))
    assert select("--max-features=1") == 0
    assert len(json.loads(contents()["summary.json"])["selected"]) == 1


@pytest.mark.parametrize("n_written", range(7))
def test_an_interrupted_report_is_replaced(n_written, monkeypatch):
    assert select() == 0
    steps, write = iter(range(9)), report_folder.write_atomically

    def write_some(path, content):
        if next(steps) == n_written:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(report_folder, "write_atomically", write_some)
        assert select("--max-features=1") == 130
    assert select("--min-features=3") == 0
    assert pd.read_csv("o/selected.csv")["feature"].tolist() == list("abc")


def test_a_file_made_during_the_search_costs_neither_it_nor_the_result(monkeypatch):
    monkeypatch.setattr("jaxfs.cli.select._alternatives", lambda *_: Path("o/runs.csv").touch() or {})
    assert select() == 0
    assert contents() == {"runs.csv": b""}
    assert jaxfs.load_result(*Path("o").glob("report-*/result.json")).selected


class Full(io.StringIO):
    def flush(self):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("name", ["stdout", "stderr"])
@pytest.mark.parametrize("stream", [Full(), None], ids=["full", "closed"])
def test_files_are_written_though_printing_fails(name, stream, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, name, stream)
        assert select() == 2
        assert cli.main(["info"]) == 2 * (name == "stdout")
    assert set(contents()) >= set(NAMES)
    out, err = capsys.readouterr()
    assert "Cannot write to standard output" in err if name == "stdout" else "Selected" in out
