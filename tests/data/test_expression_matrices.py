import json

import numpy as np
import pandas as pd
import pytest

from jaxfs.cli import main as cli
from jaxfs.data.readers import read_labelled

IDS = ["007", "7", "1e3", "12", "5", "60"]
CASES = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)).round(2), IDS, ["TP53", "1", "BRCA1"])
CASES.iloc[2, 2] = np.nan
LABELS = pd.DataFrame({"sample": IDS, "kind": list("ababba")})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "de.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "r.txt": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False, na_rep="NA"),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "parquet": lambda frame, path: frame.rename_axis("gene").to_parquet(path),
}


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_transposed_matrix_is_joined_to_its_labels_by_id(suffix, tmp_path):
    WRITERS[suffix](CASES.T, path := tmp_path / f"genes.{suffix}")
    table = read_labelled(path, transpose=True, labels=saved(LABELS[::-1], tmp_path / "labels.csv"))
    pd.testing.assert_frame_equal(table.X, CASES.reset_index(drop=True))
    assert table.y.tolist() == LABELS["kind"].tolist()


@pytest.mark.parametrize("header", ["gene,s1,s2,s3,s4\n", ""])
def test_the_classes_may_be_a_row_of_the_matrix(header, tmp_path):
    (path := tmp_path / "genes.csv").write_text(
        f"{header}class,a,b,a,b\ng1,1,2,3,4\ng2,.5,NA,7,8\nsex,f,f,m,m\n"
    )
    table = read_labelled(path, transpose=True)
    assert table.y.tolist() == list("abab")
    assert table.X.fillna({"g2": 0}).to_dict("list") == {
        "g1": [1, 2, 3, 4],
        "g2": [0.5, 0, 7, 8],
        "sex": list("ffmm"),
    }


def test_other_columns_of_the_labels_serve_as_roles_and_are_features_only_if_kept(tmp_path):
    path = saved(CASES.assign(sample=IDS), tmp_path / "cases.csv")
    labels = LABELS.assign(patient=list("ppqqrr"), age=range(6), stage=2)[
        ["age", "kind", "sample", "patient", "stage"]
    ]
    options = {
        "labels": saved(labels[::-1], tmp_path / "labels.csv"),
        "id_column": "sample",
        "header_line": 1,
    }
    table = read_labelled(path, "kind", keep=["age"], roles={"groups": "patient"}, **options)
    assert list(table.X) == [*CASES, "age"]
    assert (table.X["age"].tolist(), table.roles["groups"].tolist()) == (list(range(6)), list("ppqqrr"))
    assert "Set aside column 'stage', which comes from labels.csv." in table.notices


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS[1:], "'007' only in the table"),
        (pd.concat([LABELS, LABELS[:1].assign(sample="99")]), "'99' only in labels.csv"),
        (pd.concat([LABELS, LABELS[:1]]), "repeats the ids '007'"),
        (LABELS.assign(sample=[*IDS[:5], None]), "row 6 of labels.csv has no id"),
        (LABELS.rename(columns={"kind": "TP53"}), "a column of both"),
    ],
)
def test_mismatched_labels_are_refused(labels, message, tmp_path):
    CASES.T.to_csv(tmp_path / "genes.csv")
    with pytest.raises(ValueError, match=message):
        read_labelled(tmp_path / "genes.csv", transpose=True, labels=saved(labels, tmp_path / "labels.csv"))


def test_the_command_line_takes_both_options(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CASES.T.to_csv("genes.csv")
    command = ["rank", "genes.csv", "--transpose", "--labels=labels.csv", "--measure=t_test", "--json"]
    saved(LABELS, "labels.csv")
    assert cli.main(command) == 0
    assert set(json.loads(capsys.readouterr().out)["scores"]) == set(CASES)
    saved(LABELS[1:], "labels.csv")
    assert cli.main(command) == 2
    assert "pass --id-column if" in capsys.readouterr().err
