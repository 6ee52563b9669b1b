"""Turns whatever a bad file raises into a ``ValueError`` that says what is wrong."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxfs._utils.text import printable


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Add the file's name to any error that its content causes."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path.name}: The text does not fit its encoding. Pass another encoding=."
        ) from error
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path.name}: The file is damaged or cut short ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Wrap a call to another library's parser, and turn any error into a ``ValueError`` that names the format."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = printable(str(error).strip().partition("\n")[0].rpartition("'<Buffer>': ")[2])
        raise ValueError(
            f"The file is damaged, or is {kind} of a kind that cannot be read ({reason})."
        ) from error
