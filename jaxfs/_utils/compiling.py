"""Bounds the compiled code that a long-lived process keeps."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, TypeVar

import jax

from jaxfs._utils.forks import check_jax_can_run

# How many compilations of one function are kept. Each holds several megabytes.
_MAX_KEPT = 8

_Result = TypeVar("_Result")


def jit_recent(function: Callable[..., _Result], **options: Any) -> Callable[..., _Result]:
    """Like ``jax.jit``, but keep only the code for the shapes used most recently.

    JAX keeps a function's executables for as long as the function lives. So each shape gets a function of its
    own, whose code is freed when the function leaves the cache.
    """

    @lru_cache(_MAX_KEPT)
    def jitted(structure: Any, shapes: Hashable) -> Callable[..., _Result]:
        def on_leaves(*leaves: Any) -> _Result:
            args, kwargs = jax.tree.unflatten(structure, leaves)
            return function(*args, **kwargs)

        on_leaves.__name__ = function.__name__  # JAX shows this name in logs and profiles.
        return jax.jit(on_leaves, **options)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> _Result:
        check_jax_can_run()
        leaves, structure = jax.tree.flatten((args, kwargs))
        return jitted(structure, tuple([getattr(leaf, "shape", ()) for leaf in leaves]))(*leaves)

    return call
