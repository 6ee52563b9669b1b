"""``--out``: the folder that gets a command's figures, tables and report."""

import argparse
from pathlib import Path
from typing import Any

from jaxfs.cli.output import as_json, notify
from jaxfs.files import write_atomically

_SUMMARY = "summary.json"


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the JSON, the tables as CSV, and an HTML report here"
    )


def prepare_out(options: argparse.Namespace) -> None:
    """Refuse, before any work, a folder that is unwritable or would lose a file that another option names."""
    if not _writes_out(options):
        return
    from jaxfs.report.folder import prepare_folder

    paths = [path for name, path in vars(options).items() if isinstance(path, Path) and name != "out"]
    prepare_folder(options.out, [_SUMMARY], spared=paths)


def write_out(options: argparse.Namespace, fields: dict[str, Any], **findings: Any) -> None:
    """``fields`` is what ``--json`` prints, and ``findings`` are the arguments of ``write_report``."""
    if not _writes_out(options):
        return
    from jaxfs import write_report

    title = options.file.name if "file" in options else "jaxfs demo"
    page = write_report(options.out, **findings, title=title)
    write_atomically(page.with_name(_SUMMARY), as_json(fields) + "\n")
    notify(f"Wrote {page}, with the JSON and the tables beside it.")


def _writes_out(options: argparse.Namespace) -> bool:
    from jaxfs.engine.processes import is_first_process

    return options.out is not None and is_first_process()
