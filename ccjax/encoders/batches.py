"""Running a network over many items, in batches of one shape."""

import collections
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import jax
import numpy as np

from ccjax.base import progress

Result = TypeVar("Result")

# One batch leaves cores idle in its small steps, and the device idle while it is read and stored.
_MOST_AT_ONCE = 4


def map_batches(fn: Callable[[np.ndarray], Result], items: np.ndarray, size: int) -> list[Result]:
    """`fn` of each batch, under a progress bar. The last batch repeats items to keep its shape."""
    # Several devices must all see the batches in the same order.
    at_once = min(os.cpu_count() or 1, _MOST_AT_ONCE) if jax.device_count() == 1 else 1
    running: collections.deque[Future[Result]] = collections.deque()
    results = []
    with ThreadPoolExecutor(at_once) as pool:
        for start in progress.bar("Embedding", range(0, len(items), size), unit="batch"):
            if len(running) == at_once:
                results.append(running.popleft().result())
            running.append(pool.submit(fn, np.resize(items[start : start + size], size)))
    return results + [future.result() for future in running]
