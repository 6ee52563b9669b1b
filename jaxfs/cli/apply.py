"""``jaxfs apply``."""

import argparse
from pathlib import Path
from typing import Any

from jaxfs.cli.output import deferring_output_errors, notify, say
from jaxfs.cli.table import LAYOUT_OPTIONS, add_layout_options, as_flags


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "apply",
        help="keep a saved result's columns in another file",
        epilog="example: jaxfs apply found/result.json new_cells.csv --keep patient --out fewer.csv",
    )
    parser.add_argument("result", type=Path, help="the result.json of 'jaxfs select --out'")
    parser.add_argument("file", type=Path, help="a table that has the selected columns")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the new file, which gets the same format"
    )
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="a further column, such as the class or an id",
    )
    add_layout_options(parser)
    parser.set_defaults(run=_apply, library="jaxfs.engine.result_file")


@deferring_output_errors()
def _apply(options: argparse.Namespace) -> int:
    from jaxfs import load_result
    from jaxfs.data.readers import ReadOptions
    from jaxfs.data.readers.copying import copy_columns

    result, file, out = options.result, options.file, options.out
    if out.exists() and any(map(out.samefile, (result, file))):
        raise ValueError(f"--out {options.out} would overwrite an input. Name a new file.")
    selected = load_result(result).selected_names
    try:
        reading = ReadOptions(**{name: getattr(options, name) for name in LAYOUT_OPTIONS})
        notices = copy_columns(file, out, selected, options.keep, reading)
    except ValueError as error:
        raise ValueError(as_flags(str(error))) from error
    notify(*map(as_flags, notices))
    say(
        f"Wrote {options.out} with the selected columns ({len(selected):,}){' and those kept' * bool(options.keep)}."
    )
    return 0
