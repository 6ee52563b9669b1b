"""Caches a command's compiled code for later commands. If the cache is unusable they still work, only slower."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

_JAX_FAULT = re.compile("Error (reading|writing) persistent compilation cache entry")


def keep_compiled_code() -> Path | None:
    """Point JAX and Numba at a cache that only this user can write, since anyone else could plant code there.

    Returns:
        The folder of JAX's cache, or ``None`` if it cannot be made or the user has chosen another.
    """
    try:
        folder = platformdirs.user_cache_path("jaxfs") / "compiled"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except (OSError, RuntimeError):  # A RuntimeError means that the user has no home folder.
        return None
    os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    own = folder / "jax"
    return own if os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(own)) == str(own) else None


def handle_cache_fault(folder: Path, warning: str) -> bool:
    """Return whether this is JAX's warning about its cache, which the user need not see.

    If an entry could not be read, also empty the cache, since JAX would never replace that entry.
    """
    fault = _JAX_FAULT.match(warning)
    if fault and fault[1] == "reading":
        with suppress(OSError):
            for entry in folder.iterdir():
                entry.unlink(missing_ok=True)
    return bool(fault)
