"""The manual's examples run and print what it shows, and its links and names are real."""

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
def test_a_pages_examples_run_in_order(page, run_examples, capsys):
    """A text block that directly follows an example shows what it prints."""
    run_examples(examples_in(page))
    printed = " ".join(capsys.readouterr().out.split())
    for shown in re.findall(r"```python\n[^`]*```\n\n```text\n(.*?)```", page.read_text(), re.DOTALL):
        assert " ".join(shown.split()) in printed


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    """The anchors that GitHub makes of the page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_api_reference_lists_every_public_name_once():
    listed = re.findall(r"^::: jaxfs\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(jaxfs.__all__)


def test_the_architecture_page_names_real_files():
    """The page may give any tail of a file's path."""
    named = re.findall(r"`([\w/]+\.pyi?)`", (ROOT / "docs/architecture.md").read_text())
    files = [path for folder in ("jaxfs", "tests", "experiments") for path in (ROOT / folder).rglob("*.py*")]
    assert named
    assert not [name for name in named if not any(path.match(name) for path in files)]
