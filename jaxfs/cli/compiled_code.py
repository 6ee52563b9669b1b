"""Keeps a command's compiled code for later commands. Without the cache they still work, only slower."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

_JAX_FAULT = re.compile("Error (reading|writing) persistent compilation cache entry")


def keep_compiled_code() -> Path | None:
    """Cache it in a folder that only this user can write, since whoever can could run code as them.

    Returns:
        The folder of JAX's code, unless there is none or the user has named their own.
    """
    try:
        folder = platformdirs.user_cache_path("jaxfs") / "compiled"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except (OSError, RuntimeError):  # the latter if the user has no home folder
        return None
    os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    own = folder / "jax"
    return own if os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(own)) == str(own) else None


def handle_cache_fault(folder: Path, warning: str) -> bool:
    """Whether this is JAX's warning about its cache, which the user need not see.

    JAX never replaces an entry that it cannot read, so the cache is then emptied.
    """
    fault = _JAX_FAULT.match(warning)
    if fault and fault[1] == "reading":
        with suppress(OSError):
            for entry in folder.iterdir():
                entry.unlink(missing_ok=True)
    return bool(fault)
