"""Lines that stand above, under or in place of a header, in text files and in workbooks."""

import numpy as np
import pandas as pd
import pytest

from jaxfs.data.readers import read_labelled

NAMES = "mass,width,stage"
ROWS = [f"{row}.5,{row % 4},{'ripe' if row % 2 else 'raw'}" for row in range(12)]


@pytest.fixture(params=["commas", "tabs", "workbook"])
def read(request, tmp_path):
    def read(lines, target=None, **options):
        path = tmp_path / "table.xlsx"
        if request.param == "workbook":
            pd.Series(lines).str.split(",", expand=True).to_excel(path, header=False, index=False)
        else:
            text = "\n".join(lines) + "\n"
            path.write_text(text.replace(",", "\t") if request.param == "tabs" else text, "utf-8")
        return read_labelled(path, target, **options)

    return read


def assert_is_table(table):
    assert table.X.to_dict("list") == {"mass": [row + 0.5 for row in range(12)], "width": [0, 1, 2, 3] * 3}
    assert table.y.tolist() == ["raw", "ripe"] * 6


LAYOUTS = {
    "repeated header": [NAMES, *ROWS[:4], NAMES, *ROWS[4:9], f"\ufeff{NAMES}", *ROWS[9:]],
    "header twice at the top": [NAMES, NAMES, *ROWS],
    "types": [NAMES, "<dbl>,<int>,<fct>", *ROWS],
    "units": [NAMES, "kg,mm,", *ROWS],
    "repeated header and units": [NAMES, "[kg],[mm],", *ROWS[:4], NAMES, "[kg],[mm],", *ROWS[4:]],
    "repeated commented header": [f"# {NAMES}", *ROWS[:4], f"# {NAMES}", *ROWS[4:]],
    "one unit": [NAMES, "(kg),-,-", *ROWS],
    "units and questions": [NAMES, "kg,mm,-", "How heavy?,How wide?,How far?", *ROWS],
    "groups above": ["size,size,outcome", NAMES, *ROWS],
    "commented": ["# Fruit", f"# {NAMES}", *ROWS],
    "commented, with units": [f"#{NAMES}", "# [kg],[mm],[-]", "# by the scales", *ROWS],
    "comment as wide as the table": ["# Fruit, weighed, in May", NAMES, *ROWS],
    "comments among the rows": [NAMES, "# May", *ROWS[:5], "# June", *ROWS[5:], "# The end"],
    "settings above": ["scales,2,0.5", "room,3,7.5", NAMES, *ROWS],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_named_target_shows_the_header(read, layout):
    assert_is_table(read(LAYOUTS[layout], "stage"))


@pytest.mark.parametrize(
    "layout", sorted(LAYOUTS.keys() - {"units", "units and questions", "groups above", "settings above"})
)
def test_most_layouts_need_no_name(read, layout):
    assert_is_table(read(LAYOUTS[layout], -1))


@pytest.mark.parametrize("above", [["# mass width stage"], ["# weighed in May", "mass width stage"]])
def test_a_comments_mark_is_no_column_between_spaces(tmp_path, above):
    (path := tmp_path / "t.txt").write_text("\n".join([*above, *ROWS]).replace(",", " "))
    assert_is_table(read_labelled(path, -1))


def test_marks_that_belong_to_names_and_values_stay(read):
    table = read(["# of legs,tag,class", "4,#pet,a", "2,#bird,b", "4,#pet,a"])
    assert list(table.X) == ["# of legs", "tag"]
    assert read(["tag,legs,class", "#pet,4,a", "#bird,2,b", "none,4,a"]).X["legs"].tolist() == [4, 2, 4]


def test_a_repeated_header_is_found_in_a_table_of_words(read):
    part = ["sky,air,play", "sun,hot,no", "rain,hot,yes", "sun,cold,no", "rain,cold,yes"]
    assert read(part * 3, -1).y.tolist() == ["no", "yes"] * 6


def test_a_later_header_in_another_order_is_refused(read):
    with pytest.raises(ValueError, match="row 7 is another header"):
        read([NAMES, *ROWS[:6], "width,mass,stage", *ROWS[6:]], "stage")


def test_oranges_flags_give_the_columns_their_roles(read):
    above = [f"weigher,{NAMES}", "string,c,d,raw ripe", "meta,,,class"]
    table = read([*above, *(f"Ann,{row}" for row in ROWS)])
    assert (list(table.X), table.y.tolist()) == (["mass", "width"], ["raw", "ripe"] * 6)
    assert table.X["width"].tolist() == list("0123") * 3


def test_letters_that_recur_are_data_and_no_types(read):
    assert len(read(["cap,stem,class", "c,t,d", "s,c,c", "c,s,d", "s,t,c"]).y) == 4


@pytest.mark.parametrize("classes", [["hard", "soft"], ["0", "1"]])
@pytest.mark.parametrize("step", [-4.25, 4.25])
def test_a_header_of_wavenumbers_is_no_row(read, step, classes):
    names = [f"{3600 + step * place:.2f}" for place in range(8)]
    spectra = np.random.default_rng(0).random((10, 8)).round(3).astype(str)
    rows = [",".join([*cells, classes[row % 2]]) for row, cells in enumerate(spectra)]
    table = read([",".join([*names, "resin"]), *rows], -1)
    assert (list(table.X), len(table.y)) == (names, 10)


def test_a_header_of_numbers_in_no_order_needs_the_targets_name(read):
    lines = ["7157,672,stage", *ROWS]
    with pytest.raises(ValueError, match="header_line="):
        read(lines, -1)
    assert list(read(lines, "stage").X) == ["7157", "672"]


def test_a_number_that_is_no_position_names_the_target_and_a_class_does_not(read):
    assert list(read(["2019,2021,2020", *ROWS], "2020").X) == ["2019", "2021"]
    with pytest.raises(ValueError, match="'raw' is not a column's name"):
        read(ROWS, "raw")
