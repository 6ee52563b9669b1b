"""Cells that could be misread without a word."""

import numpy as np
import pandas as pd
import pytest

from jaxfs.data.readers import read_frame, read_labelled


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text)
        return read_labelled(tmp_path / "table.csv", **options)

    return read


def table_of(cells):
    return "size,note,class\n" + "".join(
        f"{row}.5,{cell},{'ab'[row % 2]}\n" for row, cell in enumerate(cells)
    )


def test_rows_between_ditto_marks_are_reported(read):
    (notice,) = read(table_of(["red", '"', "red", '"', "blue", "red"])).notices
    assert "column 'note', data row 2, spans lines" in notice


def test_a_remark_of_two_lines_is_not(read):
    assert read(table_of(["red", '"red,\nor pink"', "red", "blue"])).notices == ()


@pytest.mark.parametrize(
    "cells", [["1/13/24", "1/14/24"], ["13-Jan-24", "14-Jan-24"], ["2024-01-13", "2024-01-14", "soon"]]
)
def test_dates_that_stay_text_are_reported(read, cells):
    table = read(table_of(cells * 3))
    assert table.X["note"].tolist() == cells * 3
    assert "'note' looks like dates" in table.notices[0]


def test_an_unknown_date_is_missing(read):
    table = read(table_of(["1970-01-03", "unknown", "1970-01-05", "-"]))
    np.testing.assert_array_equal(table.X["note"], [2, np.nan, 4, np.nan])


def test_a_missing_code_is_matched_as_a_number(read):
    table = read(table_of(["1", "-999.0", "-", "4"]), missing=["-999"])
    np.testing.assert_array_equal(table.X["note"], [1, np.nan, np.nan, 4])


def test_a_missing_code_holds_in_a_transposed_workbook(tmp_path):
    rows = [["gene", "s1", "s2", "s3"], ["A", 1, -999, 3], ["class", "x", "y", "x"]]
    pd.DataFrame(rows).to_excel(tmp_path / "genes.xlsx", header=False, index=False)
    table = read_labelled(tmp_path / "genes.xlsx", transpose=True, missing=["-999"])
    np.testing.assert_array_equal(table.X["A"], [1, np.nan, 3])


def test_thousands_marks_hold_in_a_transposed_file(read):
    table = read("gene;s1;s2;s3\nA;1,5;2,5;3\nB;1.000;2.500;3\nclass;x;y;x\n", transpose=True)
    assert table.X.to_dict("list") == {"A": [1.5, 2.5, 3], "B": [1000, 2500, 3]}


def test_a_gene_may_be_called_nan(read):
    table = read("gene,s1,s2\nnan,1,2\n,,\nNA,3,4\n007,5,6\nclass,x,y\n", transpose=True)
    assert table.X.to_dict("list") == {"nan": [1, 2], "NA": [3, 4], "007": [5, 6]}


def test_short_utf_8_with_many_accents_is_not_taken_for_a_code_page(tmp_path):
    rows = "".join(f"{row * 0.37 % 1:.2f},{['Nië Mâmü-Riçfémî', 'York'][row % 2]}\n" for row in range(40))
    (tmp_path / "sites.csv").write_text(f"level,site\n{rows}", encoding="utf-8")
    assert set(read_frame(tmp_path / "sites.csv")["site"]) == {"Nië Mâmü-Riçfémî", "York"}
