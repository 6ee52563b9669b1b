"""Bounds the compiled code that a long-lived process keeps."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from itertools import count
from typing import Any, TypeVar

import jax

from jaxfs._utils.forks import check_jax_can_run

_MAX_KEPT = 8  # compilations of one function; each holds several megabytes
# JAX also keeps a trace of each of its own functions for every shape: about a megabyte a compilation, with no
# limit, and freed only along with all its caches.
_DROPS_PER_CLEARING = 128

_drops = count(1)

_Result = TypeVar("_Result")


def jit_recent(function: Callable[..., _Result], **options: Any) -> Callable[..., _Result]:
    """``jax.jit``, keeping only the code for the shapes used most recently.

    JAX keeps a function's executables for as long as the function lives. So each shape gets a function of its
    own, which takes its code with it when it is dropped.
    """

    @lru_cache(_MAX_KEPT)
    def jitted(structure: Any, shapes: Hashable) -> Callable[..., _Result]:
        if jitted.cache_info().currsize == _MAX_KEPT and next(_drops) % _DROPS_PER_CLEARING == 0:
            jax.clear_caches()

        def on_leaves(*leaves: Any) -> _Result:
            args, kwargs = jax.tree.unflatten(structure, leaves)
            return function(*args, **kwargs)

        on_leaves.__name__ = function.__name__  # for logs and profiles
        return jax.jit(on_leaves, **options)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> _Result:
        check_jax_can_run()
        leaves, structure = jax.tree.flatten((args, kwargs))
        return jitted(structure, tuple([getattr(leaf, "shape", ()) for leaf in leaves]))(*leaves)

    return call
