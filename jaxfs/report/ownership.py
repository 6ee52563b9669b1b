"""Tells a report's files from the user's own, by the checksums that are listed at the end of its page."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from jaxfs._utils.files import checksum, file_checksum

PAGE, RESULT, SUMMARY = "report.html", "result.json", "summary.json"
UNFINISHED = "<!doctype html>\n<title>jaxfs</title>\n<p>This report is unfinished.</p>\n"

_CHECKSUM_LINE = re.compile(rb"^<!-- ([\w.-]+) sha256 (\w{64}) -->\n", re.MULTILINE)
# Version 0.2 listed checksums only for the tables, so its page and JSON files are recognised by their content.
_UNSIGNED_END = re.compile(rb"Made by jaxfs .*\n</body>\n</html>\n(<!-- [\w-]+\.csv sha256 \w{64} -->\n)+\Z")


def signed(page: str, *checksums: Mapping[str, str]) -> bytes:
    """The page, followed by a comment for each file's checksum, and then by the checksum of all that."""
    content = page.encode() + b"".join(_checksum_line(*pair) for each in checksums for pair in each.items())
    return content + _checksum_line(PAGE, checksum(content))


def own_files(folder: Path) -> dict[str, str]:
    """The checksums, by name, of the folder's files that jaxfs wrote and that have not changed since."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    recorded = {(name.decode(), digest.decode()) for name, digest in _CHECKSUM_LINE.findall(page)}
    listed = {name for name, _ in recorded}
    lists_all = PAGE in listed and not page.startswith(UNFINISHED.encode())
    own = {}
    for name in sorted({*listed, PAGE, RESULT, SUMMARY}):
        if not (path := folder / name).is_file():
            continue
        digest = file_checksum(path)
        if name == PAGE:
            is_own = _is_intact(page)
        else:
            is_own = (name, digest) in recorded if name in listed or lists_all else _looks_like_ours(path)
        if is_own:
            own[name] = digest
    return own


def _checksum_line(name: str, digest: str) -> bytes:
    return f"<!-- {name} sha256 {digest} -->\n".encode()


def _is_intact(page: bytes) -> bool:
    content = page[: page.rfind(b"<!-- ")]
    return page == content + _checksum_line(PAGE, checksum(content)) or _UNSIGNED_END.search(page) is not None


def _looks_like_ours(path: Path) -> bool:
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
