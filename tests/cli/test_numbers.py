import json

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

import jaxfs
from jaxfs._utils.text import score_text, with_error
from jaxfs.cli import main as cli

QUICK = [
    "--search=forward",
    "--evaluator=LinearRegression",
    "--cv=2",
    "--folds=2",
    "--max-features=1",
    "--jobs=1",
]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(60, 3)).round(3), columns=["area", "noise", "luck"]
    )
    luck = table.pop("luck")
    table.assign(price=(table.area + luck / 3) * 1e5).to_csv("prices.csv", index=False)
    table.assign(stars=np.digitize(table.area, [-1, 0, 1])).to_csv("stars.csv", index=False)

    def run(*arguments, status=0):
        with parallel_config(backend="sequential"):
            assert cli.main(arguments) == status
        return capsys.readouterr()

    return run


def test_select_reports_in_the_targets_units_and_applies(run, tmp_path):
    out = run("select", "prices.csv", "--target=price", "--scoring=rmse", "--out=found", *QUICK).out
    fields = json.loads((tmp_path / "found/summary.json").read_text())
    assert (fields["selected"], fields["task"], fields["assessment"]["task"]) == (
        ["area"],
        *["regression"] * 2,
    )
    assert -45_000 < fields["held_out_score"] < -25_000
    for text in out, (tmp_path / "found/report.html").read_text():
        assert all(words in text for words in ("regression", "the mean", f"{fields['held_out_score']:,.1f}"))
        assert "majority class" not in text
    run("apply", "found/result.json", "prices.csv", "--keep=price", "--out=fewer.csv")
    pd.testing.assert_frame_equal(pd.read_csv("fewer.csv"), pd.read_csv("prices.csv")[["area", "price"]])


@pytest.mark.parametrize("command", ["select", "assess", "compare"])
@pytest.mark.parametrize(
    ("options", "task"),
    [([], "classification"), (["--task=regression"], "regression"), (["--model=Ridge"], "regression")],
)
def test_the_task_of_whole_numbers(run, command, options, task):
    quick = "--search=forward", "--evaluator=knn", "--folds=2", "--json"
    out, err = run(command, "stars.csv", "--target=stars", *quick, *options)
    assert json.loads(out)["task"] == task
    assert "No held-out" not in err
    assert ("Took the whole numbers" in err) == ("--task=regression" not in options)


def test_a_classifier_as_the_model_is_refused_before_the_search(run):
    out, err = run("select", "prices.csv", "--target=price", "--model=GaussianNB", *QUICK, status=2)
    assert not out
    assert "GaussianNB needs classes" in err


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_rank(run, task):
    fields = json.loads(
        run("rank", "stars.csv", "--target=stars", f"--task={task}", "--measure=f_test", "--json").out
    )
    expected = jaxfs.score_features(*jaxfs.read_table("stars.csv", "stars"), "f_test", task=task)
    assert (fields["task"], list(fields["scores"].values())) == (task, expected.tolist())


@pytest.mark.parametrize("exponent", range(-12, 13))
def test_a_score_of_any_size_keeps_its_digits(exponent):
    score = -1.2345678 * 10.0**exponent
    shown, error = (float(text.replace(",", "")) for text in with_error(score, -score / 10).split(" ± "))
    assert (shown, error) == (pytest.approx(score, rel=0.005), pytest.approx(-score / 10, rel=0.05))
    assert len(score_text(score)) <= 12
