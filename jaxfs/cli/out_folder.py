"""``--out``: the folder that gets a command's figures, tables and report."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from jaxfs.cli.output import as_json, notify


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the JSON, the tables as CSV, and an HTML report here"
    )


def prepare_out(options: argparse.Namespace, *parts: str) -> None:
    """Refuse, before any work, a folder where a report of these parts could not be written with no loss."""
    if not _writes_out(options):
        return
    from jaxfs.report.folder import prepare_folder

    paths = [path for name, path in vars(options).items() if isinstance(path, Path) and name != "out"]
    prepare_folder(options.out, parts, spared=paths)


def write_out(options: argparse.Namespace, fields: dict[str, Any], **parts: Any) -> None:
    """``fields`` is what ``--json`` prints, and ``parts`` are the arguments of ``write_report``."""
    if not _writes_out(options):
        return
    from jaxfs.report.findings import Findings
    from jaxfs.report.folder import write_findings

    parts = dict.fromkeys(("result", "assessment", "comparison", "population")) | parts
    findings = Findings(**parts, title=options.file.name if "file" in options else "jaxfs demo")
    summary = as_json(fields) + "\n"
    try:
        page = write_findings(options.out, findings, summary)
    except FileExistsError:  # the file changed during the search, whose outcome must not be lost either
        notify(
            f"A file in {options.out} has changed since the start, so the report gets a folder of its own."
        )
        page = write_findings(tempfile.mkdtemp(prefix="report-", dir=options.out), findings, summary)
    notify(f"Wrote {page}, with the JSON and the tables beside it.")


def _writes_out(options: argparse.Namespace) -> bool:
    from jaxfs.engine.processes import is_first_process

    return options.out is not None and is_first_process()
