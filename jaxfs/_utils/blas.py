"""Holds BLAS to one thread. With more, its sums depend on their number, and small products crawl on busy cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds
_turn = RLock()  # the limit is the whole process's, so overlapping holders would restore each other's


@contextmanager
def serial_blas() -> Iterator[None]:
    with _turn, _libraries().limit(limits=1, user_api="blas"):
        yield
