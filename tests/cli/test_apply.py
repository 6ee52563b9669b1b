import gzip
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import jaxfs
from jaxfs.cli import main as cli
from jaxfs.data.readers import ReadOptions, read_frame
from jaxfs.data.readers.copying import copy_columns


@pytest.fixture(scope="module")
def result():
    X = pd.DataFrame({"dose": range(8), "noise": 0.5, "größe": [0, 1] * 4})
    selector = jaxfs.FeatureSelector("forward", "distance", include=["dose", "größe"], max_features=2)
    return selector.fit(X, [0, 1] * 4).result_


@pytest.fixture(autouse=True)
def folder(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result.save("result.json")


def apply(file, out, *options):
    return cli.main(["apply", "result.json", file, "--out", out, *options])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_cells_keep_their_spelling_dialect_and_encoding(encoding):
    rows = ["id;größe;noise;dose", "007;1,50;3;n/a", '008;12345678901234567890;4;" a;b "', "009;;5;1E-3"]
    Path("new.csv").write_text("\n".join(["Second batch", "", *rows, "Total;1;12;1"]), encoding)
    assert apply("new.csv", "few.csv.gz", "--keep=id", "--header-line=3", f"--encoding={encoding}") == 0
    expected = 'id;größe;dose\n007;1,50;n/a\n008;12345678901234567890;" a;b "\n009;;1E-3\n'
    assert gzip.decompress(Path("few.csv.gz").read_bytes()) == expected.encode(encoding)


def test_a_transposed_file_keeps_its_rows():
    Path("new.tsv").write_text("gene\ts1\ts2\nnoise\t1\t2\ngröße\t1.0\t2.00\ndose\tNA\t4\n", "utf-8")
    assert apply("new.tsv", "few.tsv", "--transpose") == 0
    assert Path("few.tsv").read_text("utf-8") == "gene\ts1\ts2\ngröße\t1.0\t2.00\ndose\tNA\t4\n"


def test_parquet_and_workbooks_keep_their_types():
    table = pd.DataFrame({"größe": ["=1+1", "007"], "noise": 1.5, "dose": pd.array([2**40, None], "Int64")})
    table.to_parquet("new.parquet")
    assert apply("new.parquet", "few.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("few.parquet"), table.drop(columns="noise"))
    book = openpyxl.Workbook()
    for row in list(table), ["=1+1", 1.5, 2**40], ["007", 1.5, None]:
        book.active.append(row)
    book.active["A2"].data_type = "s"
    book.save("new.xlsx")
    assert apply("new.xlsx", "few.xlsx") == 0
    cells = list(openpyxl.load_workbook("few.xlsx", data_only=True).active.values)
    assert cells == [("größe", "dose"), ("=1+1", 2**40), ("007", None)]


def test_every_sample_file_reads_the_same_after_copying(beside_data):
    paths = [path for path in beside_data("inputs").iterdir() if path.suffix != ".md"]
    for path in paths:
        whole = read_frame(path)
        names = list(whole)[:: max(2, whole.shape[1] // 5)]
        copy_columns(path, Path("copy"), names, [-1], ReadOptions())
        copied = read_frame("copy", header_line=1)
        pd.testing.assert_frame_equal(
            copied, whole[list(dict.fromkeys([*names, whole.columns[-1]]))], obj=path.name
        )
    assert paths


@pytest.mark.parametrize(
    ("text", "out", "message"),
    [
        ("größe,dose\n1,2\n", "new.csv", "overwrite an input"),
        ("größe,dose\n1,2\n", "link.csv", "overwrite an input"),
        ("größe,dose\n1,2\n", "result.json", "overwrite an input"),
        ("größe,dose\n1,2\n", "few.xlsx", "misleading name"),
        ("größe,dose\n1,2\n", "absent/few.csv", "folder does not exist"),
        ("größe,Dosis\n1,2\n", "old.csv", "lacks the selected columns 'dose'"),
        ("größe,dose\n1,2\n3,4\n5\n", "old.csv", "line 4"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(text, out, message, capsys):
    Path("new.csv").write_text(text, "utf-8")
    Path("old.csv").write_text("precious")
    Path("link.csv").symlink_to("new.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert apply("new.csv", out) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
