import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxfs
from jaxfs.cli import main as cli
from jaxfs.cli.apply import _origin
from jaxfs.data.readers import ReadOptions, read_frame
from jaxfs.data.readers.copying import copy_columns
from jaxfs.data.readers.matching import Origin


@pytest.fixture(scope="module")
def result():
    X = pd.DataFrame({"dose": range(8), "noise": 0.5, "größe": [0, 1] * 4})
    selector = jaxfs.FeatureSelector("forward", "distance", include=["dose", "größe"], max_features=2)
    return selector.fit(X, [0, 1] * 4).result_


@pytest.fixture(autouse=True)
def folder(result, tmp_path, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: cache)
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
        ("größe,dose\n1,2\n", "old.csv", "would replace old.csv, which jaxfs did not write"),
        ("1,5,3\n4,5,6\n", "few.csv", "lacks the selected columns"),
        ("größe,dose,dose\n1,2,3\n", "few.csv", "'dose' are known only by their places"),
        ("+1 1:2 3:1\n-1 2:1\n", "few.csv", "keeps its format, LIBSVM"),
        ("+1 1:2 3:1\n-1 2:1\n", "few.svm", "called x1, x2 and so on, so it has no 'dose'"),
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


def test_its_own_copy_is_replaced_until_it_is_edited():
    for dose in "12":
        Path("new.csv").write_text(f"größe,dose\n0,{dose}\n", "utf-8")
        assert apply("new.csv", "few.csv") == 0
    assert Path("few.csv").read_text("utf-8") == "größe,dose\n0,2\n"
    Path("same.csv").write_bytes(Path("few.csv").read_bytes())
    assert apply("new.csv", "same.csv") == 0
    Path("few.csv").write_text("edited")
    assert apply("new.csv", "few.csv") == 2
    assert Path("few.csv").read_text() == "edited"


def test_long_numbers_keep_every_digit():
    numbers = [2**63 - 1, -(2**53) - 1]
    table = pd.DataFrame({"größe": pd.array([*numbers, None], "Int64"), "dose": 0.1 + 0.2})
    table.to_parquet("new.parquet")
    table.to_csv("new.csv", index=False)
    book = openpyxl.Workbook()
    for row in list(table), *([str(number), str(0.1 + 0.2)] for number in numbers):
        book.active.append(row)
    for cell in "A2", "A3", "B2", "B3":
        book.active[cell].data_type = "n"
    book.save("new.xlsx")
    for suffix in "parquet", "csv", "xlsx":
        assert apply(f"new.{suffix}", f"few.{suffix}") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("few.parquet"), table, check_exact=True)
    assert Path("few.csv").read_text("utf-8") == Path("new.csv").read_text("utf-8")
    assert list(openpyxl.load_workbook("few.xlsx").active.values)[1:] == [(n, 0.1 + 0.2) for n in numbers]


@pytest.mark.parametrize(("formula", "status"), [("B2", 0), ("C2", 2)])
def test_merged_cells_are_filled_and_only_a_copied_formula_needs_a_value(formula, status, capsys):
    book = openpyxl.Workbook()
    for row in ["größe", "noise", "dose"], [7, 1, 2], [None, 3, 4]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active[formula] = "=1+1"
    book.save("new.xlsx")
    assert apply("new.xlsx", "few.xlsx") == status
    if status:
        assert "Cell C2 holds a formula with no stored value" in capsys.readouterr().err
    else:
        assert list(openpyxl.load_workbook("few.xlsx").active.values)[1:] == [(7, 2), (7, 4)]


COLUMNS = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, 30)).round(3), strict=True))
COLUMNS |= {"y": np.where(COLUMNS["b"] > 0, "p", "q"), "i": [f"s{n}" for n in range(30)], "_": [""] * 30}


def save(name, layout):
    """A layout lists the columns by their letters, and then any header."""
    letters, _, header = layout.partition(" ")
    rows = zip(*(COLUMNS[letter] for letter in letters), strict=True)
    Path(name).write_text(
        "".join([header and f"{header}\n", *(",".join(map(str, row)) + "\n" for row in rows)])
    )


@pytest.mark.parametrize(
    ("old", "copied", "refused"),
    [
        (
            "yabcd",
            ["yabcd", "abcd", "_abcd", "yabcd_", "dbca x4,x2,x3,x1", "iyabcd --keep=0 --keep=1", "b x2"],
            ["abc", "iyabcd", "abcd_", "abcd x0,x1,x2,x3", "abcd a,b,c,d", "abcdi --keep=-1"],
        ),
        ("abcdy", ["abcdy", "abcd", "abcd_", "abcdy --keep=-1"], ["abcd x1,x2,x3,x4", "iabcdy"]),
        ("iabcdy", ["iabcdy", "abcd", "iabcd --keep=0"], ["iabcd", "abcdy"]),
        ("abcdy x1,x2,x3,x4,y", ["yb y,x2"], ["abcdy", "abcd"]),
        ("yabc y,m,m,n", ["yabc y,m,m,n", "cab n,m,m"], ["ac m,n", "dab m,m,m"]),
        ("ybac y,m,m,n", ["bac m,m,n"], ["ac m,n"]),
        ("yabc y,a,,c", ["yabc y,a,,c"], ["abc a,,c", "acd a,c,"]),
    ],
)
def test_names_made_up_from_positions_find_the_right_column_or_none(old, copied, refused, monkeypatch):
    monkeypatch.setattr("jaxfs.report.folder.render", lambda findings: "")
    save("old.csv", old)
    quick = "--search=forward", "--evaluator=naive_bayes", "--no-assess", "--max-features=1", "--seed=0"
    assert cli.main(["select", "old.csv", f"--target={old.index('y')}", *quick, "--out=."]) == 0
    (name,) = jaxfs.load_result("result.json").selected
    for case in *copied, *refused:
        layout, *options = case.replace(" --", "\n--").splitlines()
        save("new.csv", layout)
        assert apply("new.csv", "few.csv", *options) == (2 if case in refused else 0), case
        if case in copied:
            np.testing.assert_array_equal(pd.read_csv("few.csv")[name], COLUMNS["b"], case)


def test_the_notices_that_describe_the_original_file_keep_their_released_wording(monkeypatch):
    """Saved results hold these facts nowhere else, so ``apply`` must read old and new notices alike."""
    monkeypatch.setattr("jaxfs.report.folder.render", lambda findings: "")
    save("old.csv", "iabcdy")
    quick = "--search=forward", "--evaluator=naive_bayes", "--no-assess", "--max-features=1"
    assert cli.main(["select", "old.csv", "--target=5", *quick, "--out=."]) == 0
    result = jaxfs.load_result("result.json")
    assert "The file has no header, so the columns are named x0, x1 and so on." in result.notices
    assert any(notice.startswith("Set aside column 'x0', which ") for notice in result.notices)
    assert _origin(result) == Origin(("x1", "x2", "x3", "x4"), n_columns=6, has_header=False)


def test_a_result_from_an_array_needs_the_features_alone():
    X = np.column_stack([COLUMNS[letter] for letter in "abcd"])
    jaxfs.FeatureSelector("forward", "distance", max_features=1).fit(X, COLUMNS["y"]).result_.save(
        "result.json"
    )
    save("new.csv", "yabcd")
    assert apply("new.csv", "few.csv") == 2
    assert apply("new.csv", "few.csv", "--keep=first") == 0
    assert pd.read_csv("few.csv").to_dict("list") == {"x0": list(COLUMNS["y"]), "x1": list(COLUMNS["b"])}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("spell", [float, int, "{}.00".format], ids=["float", "int", "padded"])
def test_wavelengths_are_found_without_a_class_column_however_they_are_spelt(suffix, spell):
    X = pd.DataFrame({f"{1100 + 2 * n}.0": COLUMNS[letter] for n, letter in enumerate("abcd")})
    selector = jaxfs.FeatureSelector("forward", "distance", max_features=1)
    selector.fit(X, COLUMNS["y"]).result_.save("result.json")
    new = X.set_axis([spell(1100 + 2 * n) for n in range(4)], axis=1)
    write, read = (new.to_csv, pd.read_csv) if suffix == "csv" else (new.to_excel, pd.read_excel)
    write(f"new.{suffix}", index=False)
    assert apply(f"new.{suffix}", f"few.{suffix}") == 0
    assert read(f"few.{suffix}").to_dict("list") == {"1102.0": list(COLUMNS["b"])}


def test_codes_that_are_one_number_are_not_taken_for_each_other():
    Path("new.csv").write_text("id,250,250.00\na,1,2\nb,3,4\n")
    with pytest.raises(ValueError, match="lacks the selected columns"):
        copy_columns(
            Path("new.csv"), Path("few.csv"), ["250.0"], [], ReadOptions(header_line=1), Origin(["250.0"])
        )


def test_a_transposed_selection_says_so_and_copies_sample_characteristics(monkeypatch, capsys):
    monkeypatch.setattr("jaxfs.report.folder.render", lambda findings: "")

    def line(name, cells, prefix=""):
        return "\t".join([name, *(f"{prefix}{cell}" for cell in cells)]) + "\n"

    matrix = line("ID_REF", COLUMNS["i"]) + line("g1", COLUMNS["a"]) + line("g2", COLUMNS["c"])
    Path("series.txt").write_text(
        line("!Sample_characteristics_ch1", COLUMNS["y"], "state: ")
        + line("!Sample_characteristics_ch1", COLUMNS["b"], "age: ")
        + f"!series_matrix_table_begin\n{matrix}!series_matrix_table_end\n"
    )
    quick = "--search=forward", "--evaluator=naive_bayes", "--no-assess", "--max-features=1", "--out=."
    assert cli.main(["select", "series.txt", "--transpose", "--target=state", "--keep=age", *quick]) == 0
    assert apply("series.txt", "few.tsv", "--transpose", "--keep=state") == 0
    expected = line("ID_REF", COLUMNS["i"]) + line("state", COLUMNS["y"]) + line("age", COLUMNS["b"])
    assert Path("few.tsv").read_text() == expected
    for file in "series.txt", "few.tsv":
        capsys.readouterr()
        assert apply(file, "other.tsv") == 2
        assert "--transpose" in capsys.readouterr().err
