"""Tells the files that a report wrote from the user's own, by the checksums at the end of its page."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from jaxfs._utils.files import checksum, file_checksum

PAGE, RESULT, SUMMARY = "report.html", "result.json", "summary.json"
UNFINISHED = "<!doctype html>\n<title>jaxfs</title>\n<p>This report is unfinished.</p>\n"

_MARK = re.compile(rb"^<!-- ([\w.-]+) sha256 (\w{64}) -->\n", re.MULTILINE)
# Version 0.2 listed the tables alone, so its page and its JSON files are known by their form.
_UNSIGNED_END = re.compile(rb"Made by jaxfs .*\n</body>\n</html>\n(<!-- [\w-]+\.csv sha256 \w{64} -->\n)+\Z")


def signed(page: str, *checksums: Mapping[str, str]) -> bytes:
    """The page, then a line for each checksum that a file may have, and last the checksum of all that."""
    content = page.encode() + b"".join(_mark(*pair) for each in checksums for pair in each.items())
    return content + _mark(PAGE, checksum(content))


def own_files(folder: Path) -> dict[str, str]:
    """The checksum of each file in the folder that is as jaxfs wrote it."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    marks = {(name.decode(), digest.decode()) for name, digest in _MARK.findall(page)}
    listed = {name for name, _ in marks}
    lists_all = PAGE in listed and not page.startswith(UNFINISHED.encode())
    own = {}
    for name in sorted({*listed, PAGE, RESULT, SUMMARY}):
        if not (path := folder / name).is_file():
            continue
        digest = file_checksum(path)
        if name == PAGE:
            is_own = _is_intact(page)
        else:
            is_own = (name, digest) in marks if name in listed or lists_all else _has_own_form(path)
        if is_own:
            own[name] = digest
    return own


def _mark(name: str, digest: str) -> bytes:
    return f"<!-- {name} sha256 {digest} -->\n".encode()


def _is_intact(page: bytes) -> bool:
    content = page[: page.rfind(b"<!-- ")]
    return page == content + _mark(PAGE, checksum(content)) or _UNSIGNED_END.search(page) is not None


def _has_own_form(path: Path) -> bool:
    """Whether a JSON file that no page lists is a saved result or a command's summary."""
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    if not isinstance(document, dict):
        return False
    if path.name == RESULT:
        return document.get("kind") == "jaxfs result"
    return document.keys() >= {"seed", "notices", "n_rows", "n_features"}
