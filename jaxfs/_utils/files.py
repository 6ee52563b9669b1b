"""Writes files atomically, and checks their checksums and formats."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_file(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a stream that replaces the file if the block ends without an error, and not before."""
    target, temporary = _create_temporary(path)
    try:
        with temporary.open("wb") as stream:
            with suppress(OSError):  # The file may not exist yet, or the drive may have no permissions.
                shutil.copymode(target, temporary)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Replace the file with this content. Text is written as UTF-8."""
    with atomic_file(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def check_writable(path: FilePath) -> None:
    """Raise now what writing the file would raise later, and change nothing."""
    _create_temporary(path)[1].unlink()


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def check_format(document: Any, kind: str, newest: int, path: FilePath) -> None:
    """Refuse a document of another kind, or from a later jaxfs."""
    if (
        not isinstance(document, dict)
        or document.get("kind") != kind
        or type(document.get("format")) is not int
    ):
        raise ValueError(f"{path} is not a {kind}.")
    if document["format"] != newest:
        raise ValueError(
            f"{path} is a {kind} of format {document['format']}, but this jaxfs reads format {newest}. "
            "Upgrade jaxfs."
        )


def _create_temporary(path: FilePath) -> tuple[Path, Path]:
    """Return the file's real path, and the path of a new empty file beside it."""
    # Resolve links, so that the file behind a link is replaced and the link is kept.
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    temporary = target.with_name(f".jaxfs-{secrets.token_hex(6)}.part")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        reason = error.strerror if target.parent.is_dir() else "its folder does not exist"
        raise type(error)(f"Cannot write {path}: {reason}.") from error
    return target, temporary
