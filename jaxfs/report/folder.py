"""Writes a report's files into a folder."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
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
    "assessment": ("held-out", "models", "folds", "curve", "frequencies"),
    "comparison": ("comparison",),
    "relevant": ("q-values",),
}
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def write_report(
    folder: FilePath,
    result: Result | None = None,
    assessment: Assessment | None = None,
    *,
    X: Any = None,
    y: Any = None,
    substitutes: pd.DataFrame | None = None,
    comparison: pd.DataFrame | None = None,
    population: PopulationLog | None = None,
    title: str = "Feature selection",
) -> Path:
    """Write an HTML report into a folder, with its tables as CSV files.

    The page, ``report.html``, gives the verdict, what fewer features would cost, the evidence for each feature, and
    a methods paragraph for a paper. It holds its own plots and needs no other file. A result is also saved as
    ``result.json``, which ``load_result`` reads. Give at least one of ``result``, ``assessment`` and
    ``comparison``. Under ``jax.distributed`` only the first process writes.

    Args:
        folder: Where to write. It is created if necessary. An earlier report's files are replaced, and its other
            tables are removed, unless they have been edited. No other file is touched.
        result: A fitted selector's ``result_``.
        assessment: What ``assess`` returned. Without it the page cannot say how the result does on new rows.
        X: The table that the features were selected from. With ``y``, it gives each feature a small plot against
            the target. Those plots show some of the rows' values, and ignore their weights.
        y: Each row's class or number, as given to ``fit``.
        substitutes: What ``substitutes`` returned for the result's selector.
        comparison: What ``compare`` returned.
        population: The ``PopulationLog`` that was a callback of the result's search.
        title: A title for the page, such as the name of the data set.

    Returns:
        The path of ``report.html``.

    Raises:
        ValueError: The result, the assessment and ``X`` do not come from one table.
        FileExistsError: The report would replace a file that jaxfs did not write, or that has been edited since.

    Example:
        >>> import tempfile
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = jaxfs.FeatureSelector("forward", "knn").fit(X, y).result_
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     page = jaxfs.write_report(folder, result, X=X, y=y, title="Iris")
        ...     print(sorted(file.name for file in page.parent.iterdir()))
        ['history.csv', 'report.html', 'result.json', 'runs.csv', 'selected.csv', 'trade-off.csv']
    """
    if not is_first_process():
        return Path(folder).expanduser() / PAGE
    findings = Findings(title, result, assessment, comparison, population, substitutes)
    if result and assessment:
        _check_same_table(result, assessment)
    if (X is None) != (y is None):
        raise ValueError("To plot the features against the target, give both X and y.")
    return write_findings(folder, findings if X is None else findings.with_table(X, y))


def _check_same_table(result: Result, assessment: Assessment) -> None:
    """Refuse to show a held-out score beside features that were chosen on another table."""
    if result.feature_names != assessment.feature_names:
        difference = "columns"
    elif result.provenance and result.provenance.fingerprint not in assessment.fingerprints:
        difference = "rows, target, groups or weights"
    else:
        return
    raise ValueError(
        f"The result and the assessment come from tables that differ in their {difference}. Give fit and assess "
        "the same table, or write a report for each."
    )


def write_findings(folder: FilePath, findings: Findings, summary: str | None = None) -> Path:
    """Write a report, with a command's ``summary`` if there is one, and return the page's path."""
    return write_files(folder, lambda: render(findings), findings.tables, summary, findings.result)


def write_files(
    folder: FilePath,
    render_page: Callable[[], str],
    tables: Mapping[str, pd.DataFrame],
    summary: str | None,
    result: Result | None = None,
) -> Path:
    """Write any kind of report. The page is rendered last, so that a fault in it cannot lose the other files."""
    folder = _make_folder(folder)
    files = {f"{name}.csv": _as_csv(table) for name, table in tables.items()}
    files |= {SUMMARY: summary.encode()} if summary else {}
    unlisted = [PAGE, RESULT] if result else [PAGE]  # Their checksums are not known yet.
    own = _check_replaceable(folder, [*unlisted, *files])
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
    write_atomically(folder / PAGE, signed(render_page(), old | new))
    return folder / PAGE


def prepare_folder(folder: FilePath, parts: Collection[str], protected: Iterable[Path]) -> None:
    """Make the folder, and refuse it if a command's report could not be written there.

    Args:
        parts: Those of ``"result"``, ``"assessment"``, ``"comparison"`` and ``"relevant"`` that the report is to have.
        protected: Files that no report may touch, even if an earlier one wrote them.
    """
    folder, protected = _make_folder(folder), [each.expanduser().resolve() for each in protected]
    for name in PAGE, RESULT, SUMMARY, *_csv_names(_TABLES):
        path = (folder / name).resolve()
        if any(
            each == path or (each.exists() and path.exists() and each.samefile(path)) for each in protected
        ):
            raise ValueError(f"The report could overwrite {folder / name}. Choose another folder.")
    _check_replaceable(folder, [PAGE, SUMMARY, *[RESULT] * ("result" in parts), *_csv_names(parts)])


def _csv_names(parts: Iterable[str]) -> list[str]:
    return [f"{table}.csv" for part in parts for table in _TABLES[part]]


def _check_replaceable(folder: Path, names: list[str]) -> dict[str, str]:
    """Refuse if writing these files would destroy anything of the user's. Otherwise return ``own_files``."""
    for name in names:
        check_writable(folder / name)
    own = own_files(folder)
    if others := [name for name in names if name not in own and (folder / name).exists()]:
        raise FileExistsError(
            f"The report would replace {listed(others, len(others))} in {folder}, which jaxfs did not write, "
            "or not in this form. Choose another folder, or move those files away."
        )
    return own


def _make_folder(folder: FilePath) -> Path:
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def _as_csv(table: pd.DataFrame) -> bytes:
    """The table as UTF-8 with a byte-order mark, without which Excel misreads it."""
    return (
        table.map(_as_cell).to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig", "backslashreplace")
    )


def _as_cell(value: Any) -> Any:
    """A list becomes JSON, and an apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_SIGNS) else value
