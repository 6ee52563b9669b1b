"""The decorators that compile kernels with Numba.

Python calls ``compiled`` and ``compiled_loop`` functions, which release the GIL and are cached on disk. The
others are for compiled code to call, and are cached as part of their callers. They get no entry point for
Python, which makes them quicker to compile.

``compiled_loop``, ``loop`` and ``inlined`` functions cannot allocate arrays. They set ``_nrt=False``, which
Numba documents with ``register_jitable``, because its atomic reference counts can cost more than a small loop's
own work. An array that one of them returns is not counted, so only another of them may receive it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba.extending import register_jitable

from jaxfs._utils.code_cache import cached_njit

_Decorator = Callable[[Any], Any]

# A function inherits from its caller any of these options that it leaves out, so each decorator sets them all.
_ALLOCATING: dict[str, Any] = {"error_model": "numpy", "_nrt": True, "forceinline": False}
_LOOP: dict[str, Any] = _ALLOCATING | {"_nrt": False}
_INLINED: dict[str, Any] = _LOOP | {"forceinline": True}

compiled: _Decorator = partial(cached_njit, nogil=True, **_ALLOCATING)
compiled_loop: _Decorator = partial(cached_njit, nogil=True, **_LOOP)

allocating: _Decorator = register_jitable(**_ALLOCATING)
loop: _Decorator = register_jitable(**_LOOP)
inlined: _Decorator = register_jitable(**_INLINED)
