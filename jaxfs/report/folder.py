"""Writes a report's files into a folder."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from jaxfs._utils.files import FilePath, check_writable, checksum, file_checksum, write_atomically
from jaxfs._utils.text import listed
from jaxfs.analysis.assessment import Assessment
from jaxfs.engine.processes import is_first_process
from jaxfs.engine.result import Result
from jaxfs.report.findings import Findings
from jaxfs.report.ownership import PAGE, RESULT, SUMMARY, UNFINISHED, own_files, signed
from jaxfs.report.page import render
from jaxfs.report.population import PopulationLog

_TABLES = {
    "result": ("selected", "trade-off", "runs", "history"),
    "assessment": ("held-out", "folds", "frequencies"),
    "comparison": ("comparison",),
}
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
        folder: It is made if need be. An earlier report's files are replaced and its other tables removed,
            unless they have been edited. No other file is touched.
        result: A selector's ``result_``.
        assessment: What ``assess`` returned. Without it the page can give no held-out score.
        comparison: What ``compare`` returned.
        population: The log that watched the result's search.
        title: What the data are.

    Raises:
        FileExistsError: A file that jaxfs did not write, or that was edited since, is in the way.
    """
    if not is_first_process():
        return Path(folder).expanduser() / PAGE
    return write_findings(folder, Findings(result, assessment, comparison, population, title))


def write_findings(folder: FilePath, findings: Findings, summary: str | None = None) -> Path:
    """Write a report, with a command's ``summary`` if there is one, and return the page's path."""
    folder, result = _made(folder), findings.result
    files = {f"{name}.csv": _as_csv(table) for name, table in findings.tables.items()}
    files |= {SUMMARY: summary.encode()} if summary else {}
    unlisted = [PAGE, RESULT] if result else [PAGE]  # their checksums are not known yet
    own = _check_own(folder, [*unlisted, *files])
    old = {name: digest for name, digest in own.items() if name not in unlisted}
    new = {name: checksum(content) for name, content in files.items()}
    # Until the last step the page lists both versions of each file, so an interrupted report can be replaced.
    write_atomically(folder / PAGE, signed(UNFINISHED, old, new))
    if result:
        result.save(folder / RESULT)
        new[RESULT] = file_checksum(folder / RESULT)
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in _csv_names(_TABLES):
        if name in old and name not in new:
            (folder / name).unlink()
            del old[name]
    write_atomically(folder / PAGE, signed(render(findings), old | new))
    return folder / PAGE


def prepare_folder(folder: FilePath, parts: Collection[str], spared: Iterable[Path]) -> None:
    """Make the folder, and refuse it if a command's report could not be written there.

    Args:
        parts: Those of ``"result"``, ``"assessment"`` and ``"comparison"`` that the report is to have.
        spared: Files that no report may touch, even if an earlier one wrote them.
    """
    folder, spared = _made(folder), [each.expanduser().resolve() for each in spared]
    for name in PAGE, RESULT, SUMMARY, *_csv_names(_TABLES):
        path = (folder / name).resolve()
        if any(each == path or (each.exists() and path.exists() and each.samefile(path)) for each in spared):
            raise ValueError(f"The report could overwrite {folder / name}. Choose another folder.")
    _check_own(folder, [PAGE, SUMMARY, *[RESULT] * ("result" in parts), *_csv_names(parts)])


def _csv_names(parts: Iterable[str]) -> list[str]:
    return [f"{table}.csv" for part in parts for table in _TABLES[part]]


def _check_own(folder: Path, names: list[str]) -> dict[str, str]:
    """Refuse unless these files can be written with no loss. Returns ``own_files``."""
    for name in names:
        check_writable(folder / name)
    own = own_files(folder)
    if others := [name for name in names if name not in own and (folder / name).exists()]:
        raise FileExistsError(
            f"The report would replace {listed(others, len(others))} in {folder}, which jaxfs did not write, "
            "or not in this form. Choose another folder, or move those files away."
        )
    return own


def _made(folder: FilePath) -> Path:
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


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
