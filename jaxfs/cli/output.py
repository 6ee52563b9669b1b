"""Writes to the terminal. Control characters in the user's data are escaped, so they cannot act on it."""

import argparse
import json
import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from jaxfs._utils.text import printable, score_text, typical_score

EXIT_MISTAKE = 2
EXIT_LOST_PROCESS = 3
EXIT_INTERRUPTED = 130

_failures: ContextVar[list[str]] = ContextVar("output_failures")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the output as one JSON object")


@contextmanager
def deferring_output_errors() -> Iterator[None]:
    """Let a command finish and write its files even if it cannot print. The ``OSError`` is raised afterwards."""
    failures: list[str] = []
    with ExitStack() as stack:
        stack.callback(_failures.reset, _failures.set(failures))
        for name, stream, redirect in (
            ("output", sys.stdout, redirect_stdout),
            ("error", sys.stderr, redirect_stderr),
        ):
            if stream is None or stream.closed:
                failures.append(f"Cannot write to standard {name}: it is closed.")
                stack.enter_context(
                    redirect(stack.enter_context(Path(os.devnull).open("w", encoding="utf-8")))
                )
        yield
    if failures:
        raise OSError(failures[0])


def say(*lines: str) -> None:
    """Print results on standard output."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    _write(
        "output",
        sys.stdout,
        (printable(line).encode(encoding, "backslashreplace").decode(encoding) for line in lines),
    )


def say_json(result: dict[str, Any]) -> None:
    _write("output", sys.stdout, [as_json(result)])


def as_json(result: dict[str, Any]) -> str:
    return json.dumps(_without_nan(result))


def table_lines(table: Any, scores: str | float = "score", **formats: str) -> list[str]:
    """A DataFrame of numbers as aligned lines, with the decimals of ``scores`` (a column or a number), or a format."""
    beside = typical_score(table[scores]) if isinstance(scores, str) else scores
    columns = [["", *(printable(str(label)) for label in table.index)]]
    for name, values in table.items():
        as_text = f"{{:{formats[name]}}}".format if name in formats else partial(score_text, beside=beside)
        cells = ("" if math.isnan(value) else as_text(value) for value in values)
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
    """Print notices on standard error. A failure is ignored, since there is nowhere left to report it."""
    with suppress(OSError):
        _write("error", sys.stderr, map(printable, lines))


def _write(name: str, stream: TextIO | None, lines: Iterable[str]) -> None:
    if stream is None or stream.closed:
        raise OSError(f"Cannot write to standard {name}: it is closed.")
    try:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
    except OSError as error:
        # Otherwise a progress bar, or Python's flush at exit, would fail on the stream again.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        # A reader that closes the pipe early, as ``head`` does, has all that it wants.
        if isinstance(error, BrokenPipeError):
            return
        message = f"Cannot write to standard {name}: {error.strerror}."
        if (failures := _failures.get(None)) is None:
            raise OSError(message) from error
        failures.append(message)
