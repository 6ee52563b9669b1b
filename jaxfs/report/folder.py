"""Writes a report's files into a folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from jaxfs.analysis.assessment import Assessment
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

    Args:
        folder: It is made if need be. Files of those names are replaced, and no other is touched.
        result: A selector's ``result_``.
        assessment: What ``assess`` returned. Without it the page can give no held-out score.
        comparison: What ``compare`` returned.
        population: The log that watched the result's search.
        title: What the data are.
    """
    findings, folder = Findings(result, assessment, comparison, population, title), _made(folder)
    if result is not None:
        result.save(folder / _RESULT)
    for name, table in findings.tables.items():
        # Without a byte-order mark Excel misreads UTF-8.
        text = table.map(_as_cell).to_csv(index=False, lineterminator="\r\n")
        write_atomically(folder / f"{name}.csv", text.encode("utf-8-sig", "backslashreplace"))
    write_atomically(folder / _PAGE, render(findings))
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


def _as_cell(value: Any) -> Any:
    """A list becomes JSON, and an apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_SIGNS) else value
