import json

import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs.cli import main as cli

QUICK = ["--search=forward", "--evaluator=knn", "--seed=0"]
SELECTOR = jaxfs.FeatureSelector("forward", "knn")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 8)).round(3), columns=["\x1b[2Jsize", *"abcdefg"])
    return table.assign(label=table.iloc[:, 0] > 0)


@pytest.fixture
def run(tmp_path, capsys):
    def run(command, table, *options, status=0):
        table.to_csv(tmp_path / "table.csv", index=False)
        assert cli.main([command, str(tmp_path / "table.csv"), *QUICK, *options]) == status
        out, err = capsys.readouterr()
        assert "\x1b" not in out + err
        return json.loads(out, parse_constant=pytest.fail) if "--json" in options else out, err

    return run


def test_the_commands_give_the_librarys_figures(run, table):
    X, y, days = table.iloc[:, :-1], table["label"], pd.date_range("2024-01-01", periods=90)[::-1]
    report = jaxfs.assess(SELECTOR, X, y, 3, time=days)
    options = table.assign(day=days), "--time=day", "--folds=3", "--json"
    assessed, selected = run("assess", *options)[0], run("select", *options)[0]
    assert (assessed["score"], assessed["stability"]) == (report.score, report.stability)
    assert (selected["held_out_score"], selected["baseline_score"]) == (report.score, report.baseline_score)
    compared = run("compare", *options, "--method=forward", "--method=best_first:cfs", "--model=knn")[0]
    assert list(compared["methods"]) == ["forward", "best_first:cfs", "all features"]
    assert compared["methods"]["forward"]["score"] == report.score


def test_select_says_plainly_whether_it_helped(run, table):
    out, _ = run("select", table)
    assert all(words in out for words in ("(optimistic)", "all features", "Selection helped"))
    assert "No signal was found" in run("select", table.iloc[:, 1:])[0]
    assert "Held-out" not in run("select", table, "--no-assess")[0]
    assert "100%" in run("assess", table)[0]
    assert "stability" in run("compare", table)[0]


def test_a_table_too_small_to_assess_is_still_selected_on(run, table):
    result, err = run("select", table[:6].assign(label=list("aaaaab")), "--json")
    assert result["selected"]
    assert result["held_out_score"] is None
    assert "No held-out estimate. Holding rows out needs" in err


def test_ctrl_c_during_the_assessment_keeps_the_selection(run, table, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxfs.analysis.final_model.FinalModel.jackknife", interrupt)
    result, err = run("select", table, "--json", status=130)
    assert table.columns[0] in result["selected"]
    assert "interrupted" in err


def test_select_shows_the_trade_off_and_substitutes(run, table):
    options = table.assign(twice=table.iloc[:, 0] * 2), "--trade-off", "--substitutes", "--no-assess"
    result = run("select", *options, "--json")[0]
    assert [point["features"] for point in result["trade_off"] if point["selected"]] == [result["selected"]]
    assert [pair["substitute"] for pair in result["substitutes"]] == ["twice"]
    assert all(words in run("select", *options, "--cost=a=2")[0] for words in ("each cost", "size: twice"))


@pytest.mark.parametrize("command", ["select", "assess", "compare"])
def test_a_leak_is_pointed_out_once(command, tmp_path, capsys):
    rows = "".join(f"{row * row % 61}.5,{row % 2},{row % 2}\n" for row in range(30))
    (path := tmp_path / "leaky.csv").write_text("size,treated,class\n" + rows)
    assert cli.main([command, str(path), "--search=gates", "--folds=2", "--seed=0"]) == 0
    assert capsys.readouterr().err.count("almost perfectly alone: 'treated'") == 1
