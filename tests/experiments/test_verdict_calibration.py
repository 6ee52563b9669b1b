import pandas as pd

from experiments.calibration import permutation, verdict


def test_an_interval_is_checked_against_the_truth_for_its_model_and_training_size():
    def record(protocol, kind, **figures):
        return {"design": "40 rows", "protocol": protocol, "kind": kind, "outcome": "unclear"} | figures

    records = [
        record("3 folds", "truth", gains={"A": 0.1, "B": 0.5}),
        record("3 folds", "truth", gains={"A": 0.3, "B": 0.5}),
        record("5 folds", "truth", gains={"A": 0.9, "B": 0.9}),
        *(record("one split", "verdict", headline=model, low=0.15, high=0.25) for model in "AAAB"),
    ]
    assert verdict.summary(pd.DataFrame(records))["covered"].tolist() == [0.75]


def test_the_p_values_experiment_runs(tmp_path, capsys):
    arguments = ["--tables=1", "--permutations=1", "--model=linear", f"--out={tmp_path / 'runs.jsonl'}"]
    permutation.main(arguments)
    assert len(capsys.readouterr().out.splitlines()) == 2 + len(permutation.DESIGNS)


def test_the_experiment_runs_and_resumes(tmp_path, capsys, monkeypatch):
    arguments = ["--tables=1", "--designs=40 rows", "--model=linear", f"--out={tmp_path / 'runs.jsonl'}"]
    verdict.main(arguments)
    first = capsys.readouterr().out
    monkeypatch.setattr(verdict, "measure", None)
    verdict.main(arguments)
    assert capsys.readouterr().out == first != ""
