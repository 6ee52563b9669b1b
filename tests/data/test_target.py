"""Classes that are spelt like a gap, and columns that repeat the target."""

import numpy as np
import pandas as pd
import pytest

from jaxfs.cli import main as cli
from jaxfs.data.readers import read_labelled

SIZES = np.arange(60) + 0.5


@pytest.fixture(params=["text", "workbook", "transposed", "labels"])
def read(request, tmp_path):
    """Saves the classes beside a column of numbers, in each way that a target can come."""

    def read(classes, sizes=SIZES, **options):
        table = pd.DataFrame({"size": sizes, "kind": np.resize(classes, 60)}).rename("case {}".format)
        path = tmp_path / "table.xlsx"
        if request.param == "workbook":
            table.to_excel(path, index=False)
        elif request.param == "transposed":
            table.T.to_csv(path)
            options["transpose"] = True
        elif request.param == "labels":
            table[[]].assign(mass=SIZES).to_csv(path)
            table[::-1].to_csv(options.setdefault("labels", tmp_path / "labels.csv"))
        else:
            table.to_csv(path, index=False)
        return read_labelled(path, "kind", **options)

    return read


@pytest.mark.parametrize("classes", [["EU", "NA", "AS"], ["mass", "None", "nodule"]], ids=["NA", "None"])
def test_a_plain_class_is_kept(read, classes):
    assert read(classes).y.tolist() == classes * 20


@pytest.mark.parametrize(
    "classes",
    [["AD", "NA", "CN"], ["effect", "null", "harm"], ["yes", "NULL", "yes"], ["1", "None", "2"]],
    ids=str,
)
def test_a_doubtful_class_is_the_users_choice(read, classes):
    with pytest.raises(ValueError, match=f"'kind' is '{classes[1]}' in 20 of 60 rows.*not_missing="):
        read(classes)
    assert read(classes, not_missing=classes[1]).y.tolist() == classes * 20
    assert read(classes, missing=classes[1]).y.astype(str).tolist() == classes[::2] * 20


def test_a_gap_is_dropped_if_it_is_rare_or_the_numbers_spell_theirs_so(read):
    assert read(["NA", "NA", *["ill", "well"] * 29]).y.tolist() == ["ill", "well"] * 29
    assert read(["NA", *["ALL", "AML"] * 30]).y.nunique() == 2
    assert read(["NA", "rare", *["ill", "well"] * 29]).y.nunique() == 3
    gappy = ["NA", *SIZES[1:]]
    assert read(["ill", "NA", "well"], gappy).y.tolist() == ["ill", "well"] * 20
    assert read(["0", "NA", "1"]).y.tolist() == [0, 1] * 20
    with pytest.raises(ValueError, match="may be a class"):
        read(["EU", "NA", "AS"], gappy)


def test_a_word_that_is_not_missing_stays_in_features_but_not_among_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text("site,size,class\nN/A,1.5,a\nEU,N/A,b\n,2.5,N/A\nEU,3.5,b\n")
    X, y, *_ = read_labelled(path, not_missing="N/A")
    assert (X["site"].cat.codes.tolist(), y.tolist()) == ([1, 0, -1, 0], ["a", "b", "N/A", "b"])
    np.testing.assert_array_equal(X["size"], [1.5, np.nan, 2.5, 3.5])


def test_the_command_names_its_own_option(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text("size,class\n1,null\n2,effect\n3,null\n4,effect\n")
    assert cli.main(["rank", str(path)]) == 2
    assert "--not-missing 'null'" in capsys.readouterr().err
    assert cli.main(["rank", str(path), "--not-missing", "null"]) == 0


def table_of(tmp_path, header, second, transpose=False):
    cells = pd.DataFrame(list(zip("abbaab", SIZES, second, strict=False)), columns=header)
    (cells.T if transpose else cells).to_csv(tmp_path / "t.csv", index=transpose)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name", ["ill", " ill ", "Ill", "ill.1", "ill_y"])
@pytest.mark.parametrize("second", ["abbaab", "011001"])
def test_a_repeat_of_the_target_is_no_feature(tmp_path, name, second, transpose):
    table = read_labelled(
        table_of(tmp_path, ["ill", "size", name], second, transpose), "ill", transpose=transpose
    )
    assert (list(table.X), table.y.tolist()) == (["size"], list("abbaab"))
    assert "which repeats 'ill'" in table.notices[-1]


def test_two_targets_that_differ_are_the_users_choice(tmp_path):
    path = table_of(tmp_path, ["class", "size", "class"], "abbaaa")
    for target in None, "class":
        with pytest.raises(ValueError, match="Two columns are called 'class'"):
            read_labelled(path, target)
    for target, expected in (0, "abbaab"), (2, "abbaaa"), ("class.1", "abbaaa"):
        table = read_labelled(path, target)
        assert (list(table.X), table.y.tolist()) == (["size"], list(expected))


def test_a_like_name_with_other_values_is_a_feature(tmp_path):
    assert list(read_labelled(table_of(tmp_path, ["Q1", "size", "Q1.1"], "abbaaa"), "Q1").X) == [
        "size",
        "Q1.1",
    ]


def test_a_repeat_of_the_groups_is_no_feature(tmp_path):
    (path := tmp_path / "t.csv").write_text("site,size,site,class\n1,1.5,1,a\n2,2.5,2,b\n3,0.5,3,a\n")
    assert list(read_labelled(path, roles={"groups": "site"}).X) == ["size"]


@pytest.mark.parametrize(
    "classes",
    [["250.0", "250.00", "401", "0401"], ["1.1", "1.10"], ["<5", "5", ">5"], [str(2**53), str(2**53 + 1)]],
    ids=str,
)
def test_class_codes_stay_apart(read, classes):
    assert read(classes).y.tolist() == np.resize(classes, 60).tolist()


def test_two_exports_of_the_same_classes_are_one(read):
    assert read(["1", "0", "1.0", "0.0"]).y.tolist() == [1, 0] * 30


@pytest.mark.parametrize("classes", [["250", "250.0", "401"], ["01", "1", "2"]], ids=str)
def test_codes_that_an_export_may_have_changed_are_the_users_choice(read, classes):
    with pytest.raises(ValueError, match=r"one class or different codes.*nominal=\['kind'\]"):
        read(classes)
    assert read(classes, nominal="kind").y.tolist() == classes * 20


@pytest.mark.parametrize(
    ("header", "classes", "kept"),
    [
        ("FID IID PHENOTYPE", [1, 2, -9, 0], [1, 2]),
        ("#FID IID status", [0, 1, -9], [0, 1]),
        ("site name phenotype", [0, 1, 2, -9], [0, 1, 2]),
        ("site name status", [0, 1, -9], [0, 1, -9]),
    ],
)
def test_plinks_unknown_phenotypes_are_gaps(tmp_path, header, classes, kept):
    rows = "".join(f"F{row} P{row} {code} {row % 3}\n" for row, code in enumerate(classes * 5))
    (path := tmp_path / "study.raw").write_text(f"{header} rs1_A\n{rows}")
    table = read_labelled(path, header.split()[-1])
    assert table.y.tolist() == kept * 5
    assert "-9" in table.notices[0]
    assert read_labelled(path, 2, not_missing=["-9", "0"]).y.tolist() == classes * 5
