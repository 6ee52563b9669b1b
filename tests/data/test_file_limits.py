"""Every reader refuses a table past the limits before it holds much of it."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from jaxfs.data import limits
from jaxfs.data.readers import read_frame, text_size

MEMORY = 4 * 10**6  # enough for 100,000 cells


def attributes(count):
    return "@relation r\n" + "".join(f"@attribute w{index} real\n" for index in range(count)) + "@data\n"


def zeros(n_rows, n_columns):
    return pd.DataFrame(np.zeros((n_rows, n_columns), np.int8)).add_prefix("c")


def diagonal_workbook(path):
    import openpyxl

    book = openpyxl.Workbook()
    for index in range(1, 2000):
        book.active.cell(index, index, 1)
    book.save(path)


TEXTS = {
    "commas": lambda: ("0," * 99 + "1\n") * 30_000,
    "spaces": lambda: ("0   " * 99 + "1\r") * 30_000,
    "one column": lambda: "1\n" * 3_000_000,
    "one line": lambda: "0," * 3_000_000,
    "long cells": lambda: ("é" * 1000 + ",1\n") * 5_000,
    "dense ARFF": lambda: attributes(100) + ("0," * 99 + "1\n") * 30_000,
    "sparse ARFF": lambda: attributes(1000) + "{1 1,2 1,3 1}\n" * 30_000,
    "LIBSVM": lambda: "1 1:1 2000:1\n" * 3000,
}
WRITERS = {
    "MATLAB": lambda path: io.savemat(path, {"X": np.zeros((3000, 1000))}, False),
    "sparse MATLAB": lambda path: io.savemat(path, {"X": sparse.eye(3000, format="csc")}, False),
    "Stata": lambda path: zeros(50_000, 20).to_stata(path, write_index=False),
    "tagged Stata": lambda path: zeros(50_000, 20).to_stata(path, write_index=False, version=118),
    "Parquet": lambda path: zeros(300_000, 10).to_parquet(path),
    "workbook": diagonal_workbook,
}


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: MEMORY)


@pytest.mark.parametrize("kind", [*TEXTS, *WRITERS])
def test_a_table_past_the_limits_is_refused_before_memory_fills(tmp_path, kind):
    path = tmp_path / "table"
    WRITERS[kind](path) if kind in WRITERS else path.write_bytes(TEXTS[kind]().encode())

    def refuse(**options):
        with pytest.raises(
            ValueError, match=r"at least .* needs more than .* Save a file with fewer columns"
        ):
            read_frame(path, **options)

    refuse(encoding="utf-8")  # imports
    path.write_bytes(gzip.compress(path.read_bytes(), 1))
    tracemalloc.start()
    refuse()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MEMORY


@pytest.mark.parametrize(
    "row", ["1,2,3,4\n", "1;2,5;3,5;4,5\r\n", "1    2    3    4\n", "1,a few more words,3,4\n"]
)
def test_a_table_just_within_the_limits_is_read(tmp_path, row):
    (path := tmp_path / "table").write_bytes((row * 24_000).encode())
    assert read_frame(path, header_line=0).shape == (24_000, 4)


@pytest.mark.parametrize(
    ("cell", "message"), [("0,", "over 100,000 columns"), ("00", "Line 100,001 is over")]
)
def test_an_endless_line_is_refused(tmp_path, monkeypatch, cell, message):
    monkeypatch.setattr(limits, "machine_memory", lambda: 10**12)
    monkeypatch.setattr(limits, "MAX_FEATURES", 100_000)
    monkeypatch.setattr(text_size, "_MAX_LINE_BYTES", 10**6)
    (path := tmp_path / "table").write_text("a,b\n" * 100_000 + cell * 10**6)
    with pytest.raises(ValueError, match=message):
        read_frame(path)
