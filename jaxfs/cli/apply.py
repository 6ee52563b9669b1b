"""``jaxfs apply``."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxfs.cli.loading import LAYOUT_OPTIONS, add_layout_options, as_flags
from jaxfs.cli.out_file import out_file
from jaxfs.cli.output import deferring_output_errors, notify, say

if TYPE_CHECKING:
    from jaxfs import Result
    from jaxfs.data.readers.matching import Origin

# A saved result says only in its notices whether its file had a header, and which columns the reader set aside.
# Released versions saved results in this wording, so these patterns must go on matching it.
_NO_HEADER = "has no header"
_SET_ASIDE = re.compile(r"Set aside column (['\"])(.*)\1, which ")

# These are the errors that come of reading a transposed file without --transpose.
_LAYOUT_FAULT = re.compile(r"selected columns|header|keep=")


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "apply",
        help="copy the selected columns of another file into a new one",
        description="Copy the columns that 'jaxfs select' chose from a table into a new file, with their "
        "values unchanged.",
        epilog="example: jaxfs apply found/result.json new_cells.csv --keep patient --out fewer.csv",
    )
    parser.add_argument("result", type=Path, help="the result.json that 'jaxfs select --out DIR' wrote")
    parser.add_argument("file", type=Path, help="a table that has the selected columns")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the file to write, in the same format as the table",
    )
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="another column to copy, such as the target or an id (repeatable)",
    )
    add_layout_options(parser)
    parser.set_defaults(run=_apply, library="jaxfs.engine.result")


@deferring_output_errors()
def _apply(options: argparse.Namespace) -> int:
    from jaxfs import load_result
    from jaxfs.data.readers import ReadOptions
    from jaxfs.data.readers.copying import copy_columns
    from jaxfs.data.spelling import is_word

    file, out = options.file, options.out
    if out.exists() and any(map(out.samefile, (options.result, file))):
        raise ValueError(f"--out {options.out} would overwrite an input. Name a new file.")
    result = load_result(options.result)
    selected = result.selected_names
    try:
        # The reader finds the header by looking for the target's name. A selected column's name serves as well.
        word = next(filter(is_word, selected), None)
        reading = ReadOptions(target=word, **{name: getattr(options, name) for name in LAYOUT_OPTIONS})
        notices = copy_columns(file, out, selected, options.keep, reading, _origin(result), out_file)
    except ValueError as error:
        message = as_flags(str(error))
        was_transposed = result.provenance and result.provenance.reading.get("transpose")
        if was_transposed and not options.transpose and _LAYOUT_FAULT.search(str(error)):
            message = (
                "The result was selected with --transpose. Pass it here too if the file has a row for each "
                f"feature. Read without it, {message}"
            )
        raise ValueError(message) from error
    notify(*map(as_flags, notices))
    say(
        f"Wrote {options.out} with the selected columns ({len(selected):,}){' and those kept' * bool(options.keep)}."
    )
    return 0


def _origin(result: "Result") -> "Origin":
    """What the result records about the file that it was selected on."""
    from jaxfs.data.readers.matching import Origin

    features, reading = result.feature_names, result.provenance and result.provenance.reading
    if not reading:
        return Origin(features)
    has_header = not any(_NO_HEADER in notice for notice in result.notices)
    if "labels" in reading:  # The columns came from two files, so the first one's width is unknown.
        return Origin(features, has_header=has_header)
    set_aside = {found[2] for found in map(_SET_ASIDE.match, result.notices) if found}.difference(features)
    roles = {reading[role] for role in ("groups", "weights", "time") if role in reading}
    return Origin(features, len(features) + 1 + len(roles) + len(set_aside), has_header)
