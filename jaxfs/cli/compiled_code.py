"""Keeps a command's compiled code for later commands. Without the cache they still work, only slower."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

_JAX_VARIABLE = "JAX_COMPILATION_CACHE_DIR"
_JAX_FAULT = re.compile("Error (reading|writing) persistent compilation cache entry")


def keep_compiled_code() -> None:
    """Cache it in a folder that only this user can write, since whoever can could run code as them."""
    with suppress(OSError):
        folder = _folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
        os.environ.setdefault(_JAX_VARIABLE, str(folder / "jax"))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def handle_cache_fault(warning: str) -> bool:
    """Whether this is JAX's warning about our own cache, which the user need not see.

    JAX never replaces an entry that it cannot read, so the cache is then emptied.
    """
    fault = _JAX_FAULT.match(warning)
    if not fault or os.environ.get(_JAX_VARIABLE) != str(folder := _folder() / "jax"):
        return False
    if fault[1] == "reading":
        for entry in folder.glob("*"):
            with suppress(OSError):
                entry.unlink()
    return True


def _folder() -> Path:
    return platformdirs.user_cache_path("jaxfs") / "compiled"
