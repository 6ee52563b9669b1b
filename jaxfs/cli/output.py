"""Writes to the terminal. Users' text stays text: no control character of theirs gets through."""

import json
import sys
from typing import Any

EXIT_MISTAKE = 2
EXIT_INTERRUPTED = 130


def printable(line: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)


def say(*lines: str) -> None:
    """Print results on standard output."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def say_json(result: dict[str, Any]) -> None:
    print(json.dumps(result))


def notify(*lines: str) -> None:
    """Print notices on standard error."""
    for line in lines:
        print(printable(line), file=sys.stderr)
