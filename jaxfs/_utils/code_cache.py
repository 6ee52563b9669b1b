"""Makes Numba's disk cache safe to rely on: it is never stale, and a fault costs only a compilation.

By itself, ``cache=True`` watches the file that defines a function, but not the files of its callees and
constants. It also runs damaged machine code, and raises if it cannot write.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any, cast

import numba
from numba.extending import overload

from jaxfs._utils.files import write_atomically


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:16]


def _digest_source() -> str:
    """Digest the whole package, since a kernel may use a constant from any module."""
    return _digest(Path(__file__).parents[1].rglob("[!.]*.py"))


_SOURCE_DIGEST = _digest_source()
_lock = Lock()


def cached_njit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function as ``numba.njit(cache=True)`` does, but without the faults of that cache."""
    uncached = numba.njit(function, **options)
    open_cache = cache(lambda: _open_cache(function, options))

    @cache
    def get_dispatcher() -> Any:
        with _lock:  # Several threads may make the first call at once. Later calls take no lock.
            return open_cache()

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        dispatcher = get_dispatcher()
        if dispatcher is None or uncached.overloads:
            return uncached(*args, **kwargs)
        n_known = len(dispatcher.overloads)
        try:
            return dispatcher(*args, **kwargs)
        except OSError:  # Only the cache can raise this, and it does so before the kernel runs.
            return uncached(*args, **kwargs)
        finally:
            if len(dispatcher.overloads) > n_known and dispatcher.stats.cache_misses:
                _write_checksum(dispatcher)

    # Numba names the cache's files after the function, so this keys them on the source.
    function.__qualname__ = f"v{_SOURCE_DIGEST}.{function.__qualname__}"
    # This lets other kernels call the wrapper.
    overload(call, jit_options=cast(Any, options), strict=False)(lambda *args, **kwargs: function)
    return call


def _open_cache(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Remove outdated and damaged files, and return a caching dispatcher, or ``None`` if there can be none."""
    with suppress(OSError, RuntimeError):  # Numba raises RuntimeError if it finds no folder to write in.
        if _digest_source() != _SOURCE_DIGEST:
            return None  # The source changed while this process ran, so its modules may be of either version.
        dispatcher = numba.njit(function, cache=True, **options)
        checksum_file, files = _cache_files(dispatcher)
        unusable = [path for path in checksum_file.parent.glob("*.nb*") if _SOURCE_DIGEST not in path.name]
        if not checksum_file.exists() or checksum_file.read_bytes() != _digest(files).encode():
            unusable += files
        for path in unusable:
            path.unlink(missing_ok=True)
        return dispatcher
    return None


def _write_checksum(dispatcher: Any) -> None:
    with _lock, suppress(OSError):
        checksum_file, files = _cache_files(dispatcher)
        write_atomically(checksum_file, _digest(files))


def _cache_files(dispatcher: Any) -> tuple[Path, list[Path]]:
    """Return the file for a function's checksum, and the index and code files that the checksum covers."""
    folder, function = Path(dispatcher.stats.cache_path), dispatcher.py_func
    name = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}"
    return folder / f"{name}.nbsum", list(folder.glob(f"{name}-*.nb[ic]"))
