"""``--out``: the folder that gets a command's figures, tables and report."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxfs.cli.loading import LoadedData
from jaxfs.cli.output import as_json, notify


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write an HTML report into this folder, with the results as JSON and CSV",
    )


def prepare_out(options: argparse.Namespace, *parts: str) -> None:
    """Before any work, refuse a folder where a report of these parts would overwrite a file of the user's."""
    if not writes_out(options):
        return
    from jaxfs.report.folder import prepare_folder

    paths = [path for name, path in vars(options).items() if isinstance(path, Path) and name != "out"]
    prepare_folder(options.out, parts, protected=paths)


def write_out(options: argparse.Namespace, fields: dict[str, Any], data: LoadedData, **parts: Any) -> None:
    """Write the report. ``fields`` is what ``--json`` prints, and ``parts`` are as for ``write_report``."""
    if not writes_out(options):
        return
    from jaxfs.report.findings import Findings
    from jaxfs.report.folder import write_findings

    title = options.file.name if "file" in options else "jaxfs demo"
    findings = Findings(title, **parts).with_table(data.X, data.y)
    write_folder(options, fields, lambda folder, summary: write_findings(folder, findings, summary))


def write_folder(
    options: argparse.Namespace, fields: dict[str, Any], write: Callable[[Path, str], Path]
) -> None:
    """Call ``write`` with the folder and the JSON of ``fields``, and say where the page that it returns is."""
    summary = as_json(fields) + "\n"
    try:
        page = write(options.out, summary)
    except FileExistsError:  # A file changed during the search. Keep both that file and the result.
        notify(
            f"A file in {options.out} has changed since the start, so the report gets a folder of its own."
        )
        page = write(Path(tempfile.mkdtemp(prefix="report-", dir=options.out)), summary)
    notify(f"Wrote {page}, with the JSON and the tables beside it.")


def writes_out(options: argparse.Namespace) -> bool:
    from jaxfs.engine.processes import is_first_process

    return options.out is not None and is_first_process()
