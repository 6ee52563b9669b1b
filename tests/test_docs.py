"""The manual's examples run."""

import doctest
import importlib
import re
from pathlib import Path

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
def test_a_pages_examples_run_in_order(page, run_examples):
    run_examples(examples_in(page))


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    """Those that GitHub makes of the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_architecture_page_names_real_files_and_maps_the_whole_neighbour_kernel():
    package, kernel = ROOT / "jaxfs", ROOT / "jaxfs/kernels/neighbours"
    named = set(re.findall(r"`([\w/]+\.pyi?)`", (ROOT / "docs/architecture.md").read_text()))
    assert not [name for name in named if not any((base / name).exists() for base in (ROOT, package, kernel))]
    assert {path.name for path in kernel.glob("[a-z]*.py")} <= named
