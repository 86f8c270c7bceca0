"""Times contenders on a task, each in a fresh process, and prints a Markdown table."""

import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

# Warm runs are repeated until they have taken this long together.
_SECONDS = 3.0
_MOST_REPEATS = 9
# A first run this long is not repeated: it stands for the warm time too.
_LONGEST_REPEATED = 20.0

Clock = Callable[[], float]


class Row(NamedTuple):
    """One comparison. Its functions go to other processes, so none may be a lambda.

    Attributes:
      task: makes the input, off the clock.
      contenders: functions of the task, by name. Ratios are to the first.
      quality: describes a contender's result, given the task and that result.
      imports: modules that are loaded off the clock, so that cold time is compilation and work.
    """

    task: Callable[[], Any]
    contenders: Mapping[str, Callable[[Any], Any]]
    quality: Callable[[Any, Any], str]
    imports: tuple[str, ...] = ()


class Timing(NamedTuple):
    """Seconds of the first run and the median later one, and the process's peak gigabytes."""

    cold: float
    warm: float
    memory: float
    quality: str


def report(rows: Iterable[tuple[str, Row]], clock: Clock = time.perf_counter) -> None:
    print("| Work | Contender | Cold, s | Warm, s | Warm, to the first | Peak GB | Quality |")
    print("|---|---|---|---|---|---|---|")
    for work, row in rows:
        timings = {name: _in_fresh_process(row, name, clock) for name in row.contenders}
        first = next(iter(timings.values()))
        for name, (cold, warm, memory, quality) in timings.items():
            figures = f"{cold:.3g} | {warm:.3g} | {warm / first.warm:,.2f} | {memory:.2f}"
            print(f"| {work} | {name} | {figures} | {quality} |", flush=True)


def _in_fresh_process(row: Row, contender: str, clock: Clock) -> Timing:
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, row, contender, clock).result()


def _measure(row: Row, contender: str, clock: Clock) -> Timing:
    task = row.task()
    for module in row.imports:
        importlib.import_module(module)

    def run() -> tuple[float, Any]:
        start = clock()
        result = row.contenders[contender](task)
        return clock() - start, result

    cold, result = run()
    warm: list[float] = []
    while cold < _LONGEST_REPEATED and sum(warm) < _SECONDS and len(warm) < _MOST_REPEATS:
        warm.append(run()[0])
    unit = 1 if sys.platform == "darwin" else 1024
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return Timing(cold, statistics.median(warm or [cold]), memory, row.quality(task, result))
