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
        (LABELS.assign(sample=["99", *IDS[1:]]), "'007' only in the table; '99' only in labels.csv"),
        (LABELS[["kind"]][1:], "no ids, so it needs a label for each of the table's 6 rows"),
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


def test_spare_labels_are_skipped_with_their_classes(tmp_path):
    CASES.T.to_csv(path := tmp_path / "genes.csv")
    labels = saved(pd.concat([LABELS[:1].assign(sample="99b", kind="c"), LABELS]), tmp_path / "labels.csv")
    table = read_labelled(path, transpose=True, labels=labels)
    assert (table.y.tolist(), list(table.y.cat.categories)) == (list("ababba"), ["a", "b"])
    assert "'99b'" in table.notices[0]
    with pytest.raises(ValueError, match="Pass transpose=True"):
        read_labelled(path, labels=labels, header_line=1)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("kind\nill\nwell\nill\nwell\nwell\nill\n", ["ill", "well"]),
        ("very ill\nwell\nvery ill\nwell\nwell\nvery ill\n", ["very ill", "well"]),
        ("1\n-1\n1\n-1\n-1\n1\n", [1, -1]),
        ("dose,class\n.1,a\n.2,b\n.3,a\n.4,b\n.5,b\n.6,a\n", ["a", "b"]),
    ],
)
def test_labels_without_ids_are_matched_by_order(text, classes, has_header, tmp_path):
    CASES.to_csv(path := tmp_path / "cases.csv", index=False, header=has_header)
    (labels := tmp_path / "labels.txt").write_text(text)
    table = read_labelled(path, labels=labels)
    np.testing.assert_array_equal(table.X, CASES)
    assert table.y.tolist() == [classes[place] for place in (0, 1, 0, 1, 1, 0)]


def matrix_lines(heading, before="", after=""):
    """The cases as lines of tabs, with these cells before and after each feature's values."""
    rows = CASES.T.to_csv(sep="\t", header=False).splitlines()
    return [heading.format("\t".join(IDS)), *(row.replace("\t", f"\t{before}", 1) + after for row in rows)]


GEO = [
    '!Series_title\t"Mice, in a study"',
    *['!Series_summary\t"' + "So it goes on. " * 30 + '"'] * 600,
    "",
    "\t".join(["!Sample_characteristics_ch1", *(f'"disease state: {kind}"' for kind in "ababba")]),
    "\t".join(["!Sample_characteristics_ch1", *(f'"age: {age}"' for age in range(6))]),
    "!series_matrix_table_begin",
    *matrix_lines('"ID_REF"\t{}'),
    "!series_matrix_table_end",
]
ANNOTATED = {
    "GCT": ["#1.2", "3\t6", *matrix_lines("NAME\tDescription\t{}", "na\t")],
    "featureCounts": [
        '# Program:featureCounts v2; Command:"featureCounts" "-a" "genes.gtf"',
        *matrix_lines("Geneid\tChr\tStart\tEnd\tStrand\tLength\t{}", "1\t10\t90\t+\t81\t"),
    ],
    "BIOM": [
        "# Constructed from biom file",
        *matrix_lines("#OTU ID\t{}\tlineage", after="\tk__Bacteria; p__"),
    ],
    "any words": matrix_lines("probe\tremark\t{}", "a kinase\t"),
    "GEO": [GEO[0], *GEO[601:]],
}


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize("kind", ANNOTATED)
def test_what_describes_the_features_is_no_case(kind, as_workbook, tmp_path):
    (path := tmp_path / "genes.xlsx").write_text("\n".join(ANNOTATED[kind]) + "\n")
    if as_workbook:
        cells = pd.Series(ANNOTATED[kind]).str.replace('"', "").str.split("\t", expand=True)
        cells.to_excel(path, header=False, index=False)
    (labels := tmp_path / "labels.tsv").write_text(
        "#SampleID\tkind\n#q2:types\tcategorical\n" + LABELS[::-1].to_csv(sep="\t", header=False, index=False)
    )
    table = read_labelled(path, transpose=True, labels=labels)
    pd.testing.assert_frame_equal(table.X, CASES.reset_index(drop=True))
    assert table.y.tolist() == list("ababba")


def test_a_geo_series_has_its_own_classes(tmp_path):
    (path := tmp_path / "series.txt").write_text("\n".join(GEO) + "\n")
    with pytest.raises(ValueError, match=r"GEO series matrix.*transpose=True"):
        read_labelled(path, "disease state")
    table = read_labelled(path, "disease state", transpose=True)
    pd.testing.assert_frame_equal(table.X, CASES.reset_index(drop=True))
    assert table.y.tolist() == list("ababba")
    assert read_labelled(path, "disease state", transpose=True, keep="age").X["age"].tolist() == list(
        range(6)
    )


def test_class_codes_keep_their_spelling_far_down_a_matrix(tmp_path):
    genes = "".join(f"g{row},1,2,3\n" for row in range(600))
    (path := tmp_path / "genes.csv").write_text(f"gene,a,b,c\n{genes}class,250.0,250.00,401\n")
    assert read_labelled(path, transpose=True).y.tolist() == ["250.0", "250.00", "401"]
