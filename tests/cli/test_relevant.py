import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfs
from jaxfs.cli import main as cli

HOSTILE = "=<b>$x$\x1b[2J"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 5)), columns=[HOSTILE, *"bcde"])
    X["twin"] = 0.1 * rng.normal(size=120) - X["b"]
    X.assign(patient=np.arange(120) // 2, label=X[HOSTILE] + X["b"] > 0).to_csv("t.csv", index=False)
    return X


def relevant(*options):
    return cli.main(["relevant", "t.csv", "--target=label", "--groups=patient", "--seed=0", *options])


def test_json_holds_the_librarys_answer(table, capsys):
    assert relevant("--json", "--fdr=0.05", "--exclude=e") == 0
    printed, y = json.loads(capsys.readouterr().out), table[HOSTILE] + table["b"] > 0
    selector = jaxfs.AllRelevantSelector(0.05, random_state=0, exclude=["e"]).fit(
        table, y, np.arange(120) // 2
    )
    assert printed["q_values"] == dict(zip(table.columns, selector.q_values_, strict=True))
    assert printed["selected"] == [HOSTILE, "b", "twin"]
    assert ["b", "twin"] in [cluster["features"] for cluster in printed["clusters"]]


def test_names_stay_text_in_the_terminal_the_table_and_the_page(capsys):
    assert relevant("--out=o") == 0
    printed, page = capsys.readouterr().out, Path("o/report.html").read_text()
    assert "'b', 'twin'" in printed
    assert "\x1b" not in printed + page
    assert "<b>" not in page
    assert "&lt;b&gt;$x$" in page
    assert "120 rows in 60 groups" in page
    saved = pd.read_csv("o/q-values.csv", index_col="feature")
    assert saved.loc[f"'{HOSTILE}", "relevant"]
    assert len(saved) == 6


def test_an_empty_list_is_an_answer_and_an_edited_table_is_not_replaced(capsys):
    options = "--out=o", "--fdr=0.05", f"--exclude={HOSTILE}", "--exclude=b", "--exclude=twin"
    assert relevant(*options) == 0
    assert "Found none of 6" in capsys.readouterr().out
    assert "too weak to see" in Path("o/report.html").read_text()
    Path("o/q-values.csv").write_text("mine")
    assert relevant(*options) == 2
    assert Path("o/q-values.csv").read_text() == "mine"
