"""``--out FILE``: a file that replaces nothing but jaxfs's own earlier output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs

from jaxfs._utils.files import atomic_file, checksum, file_checksum, write_atomically


@contextmanager
def out_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file as ``atomic_file`` does, but refuse at the end if that would replace a file of the user's.

    A table has nowhere to say who wrote it, so the checksum of the last output at each path is kept in the cache.
    """
    record = platformdirs.user_cache_path("jaxfs") / "written" / checksum(os.fsencode(os.path.realpath(path)))
    with atomic_file(path) as stream:
        yield stream
        stream.flush()
        written = file_checksum(Path(stream.name))
        replaceable = [written, checksum(b"")]
        with suppress(OSError, ValueError):
            replaceable.append(record.read_text())
        if path.exists() and file_checksum(path) not in replaceable:
            raise FileExistsError(
                f"--out would replace {path}, which jaxfs did not write, or not in this form. "
                "Name a new file, or move that one away."
            )
    with suppress(OSError):  # Without the record, the next command merely asks for a new name.
        record.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(record, written)
