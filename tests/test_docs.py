"""The manual's examples run."""

import doctest
import importlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "jaxfs").rglob("*.py")
    if ">>> " in path.read_text()
)


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    outcome = doctest.testmod(importlib.import_module(name), extraglobs={"jaxfs": jaxfs})
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, request):
    """Pages may take for granted `jaxfs`, a table `X, y`, and the same table as cells.csv."""
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    if "load_dataset" in code:
        request.getfixturevalue("data_folder")
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 10)), columns=["age", *(f"marker {index}" for index in range(9))])
    y = pd.Series(np.where(X["age"] + X["marker 0"] > 0, "ill", "well"), name="diagnosis")
    X.join(y).to_csv(tmp_path / "cells.csv", index=False)
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example", "jaxfs": jaxfs, "X": X, "y": y})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]
