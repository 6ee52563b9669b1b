"""Keeps the kernels' machine code on disk, where it can never be stale and a fault costs only a compilation.

Numba's own cache watches only the file that defines a function, and not the files of those that it calls. It
also raises if an entry is damaged or there is nowhere to write one, and it has no checksum.
"""

import hashlib
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

from jaxfs._utils.files import write_atomically

_FAULTS = OSError, RuntimeError, zlib.error  # Numba raises RuntimeError if it finds no folder to write in


def _digest_source() -> bytes:
    paths = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).digest()


_IMPORTED_SOURCE = _digest_source()


class CodeCache(NullCache):
    """One function's cache, in the folder that Numba chooses.

    Each signature has a file, which holds a digest of all the kernels' source and then the code. Compressing
    it adds a checksum. If the source changes while this process runs, the cache is left alone, since the
    modules in memory could be of either version.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled function, or ``None`` if it must be compiled."""
        target_context.refresh()
        with suppress(*_FAULTS):
            entry = zlib.decompress(self._path(sig, target_context.codegen()).read_bytes())
            if entry.startswith(_IMPORTED_SOURCE) and _digest_source() == _IMPORTED_SOURCE:
                return self._format.rebuild(target_context, pickle.loads(entry[len(_IMPORTED_SOURCE) :]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(*_FAULTS):
            if self._format.check_cachable(cres) and _digest_source() == _IMPORTED_SOURCE:
                entry = _IMPORTED_SOURCE + dumps(self._format.reduce(cres))
                write_atomically(self._path(sig, cres.codegen), zlib.compress(entry, level=1))

    @cached_property
    def _format(self) -> CompileResultCacheImpl:
        return CompileResultCacheImpl(self._function)

    def _path(self, sig: Any, codegen: Any) -> Path:
        """The name leaves the source out, so that new code replaces the old."""
        target = f"{numba.__version__} {sys.version} {codegen.magic_tuple()} {sig}"
        name = f"{self._function.__module__}.{self._function.__qualname__}"
        key = hashlib.sha256(target.encode()).hexdigest()[:16]
        return Path(self._format.locator.get_cache_path(), f"{name}-{key}.nbz")
