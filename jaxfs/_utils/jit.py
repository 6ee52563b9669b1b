"""The ways in which kernels are compiled by Numba.

Numba optimises every function and makes its machine code, then does both again within each caller, and within
each caller's caller. Functions that Python never calls therefore skip both steps here, and their entry point
takes them once. That needs two of Numba's private hooks, which ``tests/kernels/test_jit.py`` exercises.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from jaxfs._utils.code_cache import CodeCache


class _LinkedOnly(JITCodeLibrary):
    """LLVM code that is simplified, but never vectorised or run by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Translator(Compiler):
    def compile_extra(self, func: Any) -> Any:
        state = self.state
        state.library = _LinkedOnly(state.targetctx.codegen(), func.__qualname__)
        state.flags.no_compile = True
        result = super().compile_extra(func)
        # Numba files a function under its entry point, which must be a distinct built-in. This one only raises.
        key: Any = {}.popitem
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


_Decorator = Callable[[Any], Any]
_jit: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
_internal = partial(_jit, no_cpython_wrapper=True, pipeline_class=_Translator)


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = _jit(function, nogil=True, **options)
    dispatcher._cache = CodeCache(function)  # where cache=True would put Numba's own
    return dispatcher


# Python calls these.
compiled: _Decorator = _cached
compiled_loop: _Decorator = partial(_cached, _nrt=False)

# Only compiled code calls these.
allocating: _Decorator = _internal(_nrt=True, forceinline=False)
# Loops allocate nothing, and skip reference counting, whose atomic operations would cost more than they do.
# Arrays that one returns are uncounted, so only another loop may receive them.
loop: _Decorator = _internal(_nrt=False, forceinline=False)
# A loop that is copied into its callers.
inlined: _Decorator = _internal(_nrt=False, forceinline=True)
