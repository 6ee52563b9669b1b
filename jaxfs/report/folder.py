"""Writes a report's files into a folder."""

import hashlib
import json
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from jaxfs.analysis.assessment import Assessment
from jaxfs.engine.processes import is_first_process
from jaxfs.engine.result import Result
from jaxfs.files import FilePath, check_writable, write_atomically
from jaxfs.report.findings import TABLES, Findings
from jaxfs.report.page import render
from jaxfs.report.population import PopulationLog

_PAGE, _RESULT = "report.html", "result.json"
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def write_report(
    folder: FilePath,
    result: Result | None = None,
    assessment: Assessment | None = None,
    *,
    comparison: pd.DataFrame | None = None,
    population: PopulationLog | None = None,
    title: str = "Feature selection",
) -> Path:
    """Write ``report.html``, each table as CSV, and a result as ``result.json``. Returns the page's path.

    Under ``jax.distributed`` only the first process writes.

    Args:
        folder: It is made if need be. Files of those names are replaced. Tables that an earlier report left
            there are removed, unless they have been edited. No other file is touched.
        result: A selector's ``result_``.
        assessment: What ``assess`` returned. Without it the page can give no held-out score.
        comparison: What ``compare`` returned.
        population: The log that watched the result's search.
        title: What the data are.
    """
    if not is_first_process():
        return Path(folder).expanduser() / _PAGE
    findings, folder = Findings(result, assessment, comparison, population, title), _made(folder)
    if result is not None:
        result.save(folder / _RESULT)
    tables = {name: _as_csv(table) for name, table in findings.tables.items()}
    _remove_stale_tables(folder, tables)
    for name, content in tables.items():
        write_atomically(folder / f"{name}.csv", content)
    marks = "".join(_mark(name, content) for name, content in tables.items())
    write_atomically(folder / _PAGE, render(findings) + marks)
    return folder / _PAGE


def prepare_folder(folder: FilePath, further_names: Iterable[str], spared: Iterable[Path]) -> None:
    """Make the folder, and refuse it if a report could not be written there or would replace a spared file."""
    folder, spared = _made(folder), [each.expanduser().resolve() for each in spared]
    for name in _PAGE, _RESULT, *(f"{table}.csv" for table in TABLES), *further_names:
        path = (folder / name).resolve()
        if any(each == path or (each.exists() and path.exists() and each.samefile(path)) for each in spared):
            raise ValueError(f"The report could overwrite {folder / name}. Choose another folder.")
        check_writable(folder / name)


def _made(folder: FilePath) -> Path:
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def _mark(name: str, content: bytes) -> str:
    """A line for the end of the page, by which a later report knows this one's table."""
    return f"<!-- {name}.csv sha256 {hashlib.sha256(content).hexdigest()} -->\n"


def _remove_stale_tables(folder: Path, fresh: Container[str]) -> None:
    page = (folder / _PAGE).read_bytes() if (folder / _PAGE).is_file() else b""
    for name in TABLES:
        path, listed = folder / f"{name}.csv", f"<!-- {name}.csv ".encode() in page
        if (
            listed
            and name not in fresh
            and path.is_file()
            and _mark(name, path.read_bytes()).encode() in page
        ):
            path.unlink()


def _as_csv(table: pd.DataFrame) -> bytes:
    """With a byte-order mark, or Excel misreads UTF-8."""
    return (
        table.map(_as_cell).to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig", "backslashreplace")
    )


def _as_cell(value: Any) -> Any:
    """A list becomes JSON, and an apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_SIGNS) else value
