"""Points and commas that may mark either decimals or thousands."""

import numpy as np
import pandas as pd
import pytest

from jaxfs.data.readers import read_frame


@pytest.fixture
def read(tmp_path):
    def read(cells, separator=";", **options):
        rows = [f"{cell}{separator}{'ab'[row % 2]}\n" for row, cell in enumerate(cells)]
        (path := tmp_path / "table").write_text("".join([f"p{separator}class\n", *rows]), "utf-8")
        return read_frame(path, **options)["p"].tolist()

    return read


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.200 €", "950 €", "2.050 €"], [1200, 950, 2050]),
        (["1.200", "950", "2.050"], [1200, 950, 2050]),
        (["1.234", "950", "2.051"], [1234, 950, 2051]),
        (["450.000", "-950", "120.500"], [450_000, -950, 120_500]),
        (["€1.200", "€2.051"], [1200, 2051]),
        (["1.200 kg", "85 kg"], [1200, 85]),
    ],
    ids=str,
)
def test_a_point_that_may_mark_thousands_is_asked_about(read, separator, cells, values):
    with pytest.raises(ValueError, match=f"point in '{cells[0]}'.*decimal="):
        read(cells, separator)
    assert read(cells, separator, decimal=",") == values
    assert read(cells, separator, decimal=".")[0] == values[0] / 1000


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.200", "950"], ",", [1.2, 950]),
        (["1.200", "950", "0.125"], ";", [1.2, 950, 0.125]),
        (["1.234", "2", "3.456"], ";", [1.234, 2, 3.456]),
        (["1.200", "0", "-999"], "\t", [1.2, 0, -999]),
        (["1.200 €", "9,50 €"], ";", [1200, 9.5]),
        (["1.200.000 €", "1.200 €"], ";", [1_200_000, 1200]),
        (["$1,200", "$950"], "\t", [1200, 950]),
    ],
    ids=str,
)
def test_a_file_that_shows_its_mark_needs_no_option(read, cells, separator, values):
    assert read(cells, separator) == values


@pytest.mark.parametrize("spell", [str, "{:.3f}".format, "{:g}".format])
def test_measurements_with_three_decimals_need_no_option(read, spell):
    rng = np.random.default_rng(0)
    for n_rows in 3, 10, 300:
        values = rng.uniform(1, 999, n_rows).round(3).tolist()
        assert read(map(spell, values)) == values


def test_a_comma_before_a_unit_is_asked_about(read):
    with pytest.raises(ValueError, match="comma in '1,234 kg'"):
        read(["1,234 kg", "2,500 kg"])


def test_text_in_a_workbook_is_asked_about_too(tmp_path):
    pd.DataFrame({"p": ["1.200", 950], "class": ["a", "b"]}).to_excel(
        path := tmp_path / "t.xlsx", index=False
    )
    with pytest.raises(ValueError, match="point in"):
        read_frame(path)
