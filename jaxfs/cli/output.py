"""Writes to the terminal. Users' text stays text: no control character of theirs gets through."""

import json
import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from jaxfs.text import printable

EXIT_MISTAKE = 2
EXIT_LOST_PROCESS = 3
EXIT_INTERRUPTED = 130


def say(*lines: str) -> None:
    """Print results on standard output."""
    encoding = sys.stdout.encoding or "utf-8"
    _write(
        sys.stdout, (printable(line).encode(encoding, "backslashreplace").decode(encoding) for line in lines)
    )


def say_json(result: dict[str, Any]) -> None:
    _write(sys.stdout, [as_json(result)])


def as_json(result: dict[str, Any]) -> str:
    return json.dumps(_without_nan(result))


def table_lines(table: Any, **formats: str) -> list[str]:
    """A DataFrame of numbers as aligned lines, with four decimals unless a column has a format of its own."""
    columns = [["", *(printable(str(label)) for label in table.index)]]
    for name, values in table.items():
        cells = ("" if math.isnan(value) else format(value, formats.get(name, ".4f")) for value in values)
        columns.append([name.replace("_", " "), *cells])
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for label, *cells in zip(*columns, strict=True)
    ]


def _without_nan(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure becomes null."""
    if isinstance(value, dict):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def notify(*lines: str) -> None:
    """Print notices on standard error."""
    _write(sys.stderr, map(printable, lines))


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    """A reader that leaves early, as ``head`` does, must not cost the run its files."""
    try:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
    except BrokenPipeError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
