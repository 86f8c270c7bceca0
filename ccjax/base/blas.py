"""Keeps BLAS to one thread in steps that alternate between NumPy and JAX.

Its idle threads spin, and take the cores from XLA's: with them the loop is up to 1.7 times slower.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock = threading.Lock()
# The limit is the whole process's, so it is lifted only when its last holder has left.
_limit = contextlib.ExitStack()
_n_holders = 0


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """A context, or a decorator, in which BLAS and LAPACK start no threads."""
    global _n_holders
    with _lock:
        if not _n_holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _n_holders += 1
    try:
        yield
    finally:
        with _lock:
            _n_holders -= 1
            if not _n_holders:
                _limit.close()
